import { isatty } from "node:tty";
import type { OptionValues } from "commander";
import type { Command } from "../../core/command.ts";
import type { Host, Remote } from "../../core/host.ts";
import { type Origin, requestOf, type Values } from "../../core/request.ts";
import { SessionQueue } from "../../core/session-queue.ts";
import { unrenderedFrame } from "../../core/undelivered.ts";
import { type Emit, Emitter } from "../../output/emitter.ts";
import { type Format, isRowFormat, loadRenderer, type RowFormat } from "../../output/formats.ts";
import { Log } from "../../output/log.ts";
import { wantsColour } from "../../output/terminal.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { MAX_SETTING } from "../../protocol/limits.ts";
import type { Options } from "../../protocol/options.ts";
import { localOrigin } from "../origin.ts";
import { loadViews } from "../views.ts";
import { connectionFlagsOf } from "./connection-options.ts";
import { resolvedValues } from "./flags.ts";
import { requestOptionsOf } from "./options.ts";
import { withParamFiles } from "./params.ts";
import { Shutdown } from "./shutdown.ts";
import { ProcessStdio } from "./stdio.ts";

const STDIN = 0;

/** A format for rows has no way to say that some were left out. */
const WHOLE: Partial<Options> = {
  inline_max_rows: MAX_SETTING,
  inline_max_bytes: MAX_SETTING,
  stream_rows: false,
  brief: false,
};

/** One run of the command line: what every command shares. */
export class Cli implements Host {
  readonly origin: Origin;
  readonly shutdown = new Shutdown();
  readonly stdout = new Emitter(process.stdout, () => this.shutdown.begin(1));
  /** Where frames go. */
  emitter = this.stdout;
  rowFormat: RowFormat | undefined;
  readonly log = new Log(this.emitter);
  connection: ConnectionFlags = {};
  /** Each `--profile` that was given. */
  readonly profiles: string[] = [];
  defaults: Partial<Options> = {};
  remote: Remote | undefined;
  #queue: SessionQueue | undefined;

  constructor(readOnly: boolean) {
    const terminal: Origin["caller"]["terminal"] = async (talk) =>
      (await import("./terminal.ts")).withTerminal(this.shutdown.signal, talk);
    this.origin = localOrigin({
      frontEnd: "cli",
      readOnly,
      terminal: process.stderr.isTTY && isatty(STDIN) ? terminal : undefined,
    });
  }

  /** Takes on the options that all commands share. */
  async configure(values: OptionValues): Promise<void> {
    await this.useFormat(values.output);
    this.connection = connectionFlagsOf(values);
    if (
      this.origin.caller.readOnly &&
      (this.connection.password_command !== undefined || process.env.AFPSQL_PASSWORD_COMMAND)
    ) {
      throw new Failure("invalid_request", "afpsql-readonly runs no program that its caller names", {
        hint: "Put password_command in a profile, in place of --password-command or AFPSQL_PASSWORD_COMMAND.",
      });
    }
    if (values.server !== undefined || process.env.AFPSQL_SERVER) {
      const { remoteFor } = await import("../remote/remote.ts");
      this.remote = remoteFor({ server: values.server }, this.connection, process.env);
    }
    this.defaults = { ...requestOptionsOf(values), ...(this.rowFormat && WHOLE) };
    await this.log.enable(values.log ?? []);
    this.log.write("startup", { version: AFPSQL_VERSION, mode: values.mode, options: this.defaults });
  }

  /** Sends frames to stderr, for a command whose stdout carries data or another protocol. */
  reserveStdout(): void {
    if (this.emitter !== this.stdout) return;
    this.emitter = new Emitter(process.stderr);
    this.emitter.render = this.stdout.render;
    this.log.emitter = this.emitter;
  }

  /** For a server, whose replies are frames. */
  refuseRowFormat(where: string): void {
    if (this.rowFormat) throw new Failure("invalid_request", `--output ${this.rowFormat} can't be used with ${where}`);
  }

  async useFormat(format: Format): Promise<void> {
    if (isRowFormat(format)) {
      this.rowFormat = format;
      this.reserveStdout();
    }
    const stream = this.rowFormat ? process.stderr : process.stdout;
    const screen = { isTerminal: stream.isTTY, colour: wantsColour(stream, process.env) };
    this.emitter.render = await loadRenderer(format, screen, loadViews);
  }

  get queue(): SessionQueue {
    this.#queue ??= new SessionQueue("default", this.connection, {
      origin: this.origin,
      log: this.log,
      isOneShot: true,
      remote: this.remote,
    });
    return this.#queue;
  }

  /**
   * Runs a command on the inputs as they were typed, and prints its frames. An error among them sets the exit status.
   * Where the reply has the field `plain`, that text is printed in its place.
   */
  async run(command: Command, typed: Values, plain?: string): Promise<void> {
    const given = await resolvedValues(command.inputs ?? {}, await withParamFiles(typed, this.origin.caller));
    const isWatched = process.stderr.isTTY && process.env.TERM !== "dumb" && !command.interactive;
    const progress = isWatched ? new (await import("../../output/progress.ts")).Progress() : undefined;
    const onTaken = (): void => {
      this.reserveStdout();
      responder = this.emitter.open({}, request.inputs, noted);
    };
    const stdio = new ProcessStdio({ output: this.stdout, format: this.rowFormat, progress, onTaken });
    await stdio.load();
    const request = requestOf({ ...this.origin, caller: { ...this.origin.caller, stdio } }, command, given);
    let responder = this.emitter.open({}, request.inputs, noted);
    // The rows went to a file, which leaves stdout free for the reply.
    const forExport = this.stdout.open();
    const emit: Emit = (early, source) => {
      const said = stdio.remainderOf(early);
      if (!said) return undefined;
      progress?.note(said);
      return responder.emit(noted(said), source);
    };
    const frame = await this.queue.run(request, { defaults: this.defaults, signal: this.shutdown.signal, emit });
    progress?.stop();
    stdio.close();
    const text = plain && (frame as Values)[plain];
    if (typeof text === "string") process.stdout.write(text);
    else if (frame.code !== "done") {
      const said = stdio.remainderOf(frame);
      if (!said) return;
      const { prepare, finish } = said.code === "export" ? forExport : responder;
      const failure = prepare(said);
      await finish(noted(failure ? unrenderedFrame(failure, said, { command, options: this.defaults }) : said));
    } else if (frame.recovered) process.exitCode = 0;
  }

  /** Prints a frame that no request produced. */
  async print(frame: Frame): Promise<void> {
    await this.emitter.open().finish(noted(frame));
  }

  async close(): Promise<void> {
    await this.#queue?.close();
    this.remote?.close();
  }
}

/** Lets an error frame, or one that has `failed`, set the exit status. */
export function noted(frame: Frame): Frame {
  if (frame.code === "error" && frame.error_code === "invalid_request") process.exitCode ||= 2;
  else if (frame.code === "error" || frame.code === "sql_error") process.exitCode ||= 1;
  else if ("failed" in frame && frame.failed === true) process.exitCode ||= 1;
  return frame;
}
