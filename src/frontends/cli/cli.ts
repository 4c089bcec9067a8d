import { isatty } from "node:tty";
import type { OptionValues } from "commander";
import { type Call, type Host, SessionQueue } from "../../core/session-queue.ts";
import type { Request } from "../../core/sql-inputs.ts";
import { type Emit, Emitter } from "../../output/emitter.ts";
import { type Format, loadRenderer } from "../../output/formats.ts";
import { Log } from "../../output/log.ts";
import { wantsColour } from "../../output/terminal.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Options } from "../../protocol/options.ts";
import { connectionFlagsOf } from "./connection-options.ts";
import { requestOptionsOf } from "./options.ts";
import { Shutdown } from "./shutdown.ts";

const STDERR = 2;

/** One run of the command line: what every command shares. */
export class Cli implements Host {
  readonly env = process.env;
  readonly shutdown = new Shutdown();
  emitter = new Emitter(process.stdout, () => this.shutdown.begin(1));
  readonly log = new Log(this.emitter);
  connection: ConnectionFlags = {};
  defaults: Partial<Options> = {};
  #queue: SessionQueue | undefined;

  constructor(readonly readOnly: boolean) {}

  /** Takes on the options that all commands share. */
  async configure(values: OptionValues): Promise<void> {
    await this.useFormat(values.output);
    this.connection = connectionFlagsOf(values);
    if (this.readOnly && (this.connection.password_command !== undefined || this.env.AFPSQL_PASSWORD_COMMAND)) {
      throw new Failure("invalid_request", "afpsql-readonly runs no program that its caller names", {
        hint: "Put password_command in a profile, in place of --password-command or AFPSQL_PASSWORD_COMMAND.",
      });
    }
    this.defaults = requestOptionsOf(values);
    await this.log.enable(values.log ?? []);
    this.log.write("startup", { version: AFPSQL_VERSION, mode: values.mode, options: this.defaults });
  }

  /** Sends frames to stderr, for a command whose stdout carries another protocol. */
  reserveStdout(): void {
    this.emitter = new Emitter(process.stderr);
    this.log.emitter = this.emitter;
  }

  async useFormat(format: Format): Promise<void> {
    const { stdout } = process;
    this.emitter.render = await loadRenderer(format, {
      isTerminal: stdout.isTTY,
      colour: wantsColour(stdout, this.env),
    });
  }

  get queue(): SessionQueue {
    const { env, readOnly, log } = this;
    this.#queue ??= new SessionQueue("default", this.connection, { env, readOnly, log, isOneShot: true });
    return this.#queue;
  }

  /** Runs a request and returns its terminal frame unprinted. */
  ask(request: Request, call: Call = {}): Promise<Frame> {
    return this.queue.run(request, { defaults: this.defaults, signal: this.shutdown.signal, ...call });
  }

  /** Runs a request and prints its frames. An error among them sets the exit status. */
  async send(request: Request): Promise<Frame> {
    const responder = this.emitter.open({}, request, noted);
    const isWatched = isatty(STDERR) && this.env.TERM !== "dumb";
    const progress = isWatched ? new (await import("../../output/progress.ts")).Progress() : undefined;
    const emit: Emit = (early) => {
      progress?.note(early);
      return responder.emit(noted(early));
    };
    const frame = await this.ask(request, { emit });
    progress?.stop();
    await responder.finish(noted(frame));
    return frame;
  }

  /** Prints a frame that no request produced. */
  async print(frame: Frame): Promise<void> {
    await this.emitter.open().finish(noted(frame));
  }

  async close(): Promise<void> {
    await this.#queue?.close();
  }
}

/** Lets an error frame set the exit status. */
export function noted(frame: Frame): Frame {
  if (frame.code === "error" && frame.error_code === "invalid_request") process.exitCode ||= 2;
  else if (frame.code === "error" || frame.code === "sql_error") process.exitCode ||= 1;
  return frame;
}
