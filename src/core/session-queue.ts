import { resolveDestination } from "../connect/destination.ts";
import type { Destination } from "../connect/target.ts";
import { Session } from "../db/session.ts";
import { dispatch } from "../features/query/dispatch.ts";
import type { Emit } from "../output/emitter.ts";
import type { Log } from "../output/log.ts";
import type { ConnectionFlags } from "../protocol/connection-flags.ts";
import { asKnownError, cancelled, errorFrame } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import { DEFAULT_OPTIONS, type Options, overlay } from "../protocol/options.ts";
import { accessOf } from "./access.ts";
import type { Context } from "./context.ts";
import type { Request } from "./sql-inputs.ts";

/** What a front end fixes for all of its queues. */
export interface Host {
  readonly env: NodeJS.ProcessEnv;
  /** Refuses every write permission, as afpsql-readonly does. */
  readonly readOnly?: boolean;
  /** The process ends after one command. */
  readonly isOneShot?: boolean;
  readonly log?: Log;
  /** The front end's own defaults, which a profile's limits override. */
  readonly builtIn?: Partial<Options>;
}

export interface Call {
  /** Identifies the request in log frames. */
  readonly id?: string;
  /** The front end's options, under those of the request. */
  readonly defaults?: Partial<Options>;
  readonly signal?: AbortSignal;
  /** Takes the frames that come before the terminal one. */
  readonly emit?: Emit;
  /** Asked when the request's turn comes. A returned promise holds it back, so that replies don't pile up unread. */
  readonly room?: () => Promise<void> | undefined;
}

type Opened = Pick<Context, "session" | "readSession" | "destination" | "profileCeiling">;

/** A named session and its queue: every front end sends its requests through one, and they run in order. */
export class SessionQueue {
  #flags: ConnectionFlags;
  #opened: Opened | undefined;
  #tail: Promise<unknown> = Promise.resolve();
  /** A transaction that was lost before there was a Session to remember it. */
  #lostTransaction: string | undefined;

  constructor(
    readonly name: string,
    flags: ConnectionFlags,
    readonly host: Host,
  ) {
    this.#flags = flags;
  }

  /** Resolves with the terminal frame, and never rejects. */
  run(request: Request, call: Call = {}): Promise<Frame> {
    return this.perform(request, call, (context) => dispatch(request, context));
  }

  /** As `run`, with `execute` in place of the request's executor. */
  perform(request: Request, call: Call, execute: (context: Context) => Promise<Frame>): Promise<Frame> {
    return new Promise((resolve) => {
      // Only a queued request can be cancelled here. Once it has started, the server's answer decides.
      const cancel = (): void => resolve(this.#logged(errorFrame(cancelled()), call));
      if (call.signal?.aborted) return cancel();
      call.signal?.addEventListener("abort", cancel);
      this.#enqueue(async () => {
        await call.room?.();
        call.signal?.removeEventListener("abort", cancel);
        if (!call.signal?.aborted) resolve(this.#logged(await this.#execute(request, call, execute), call));
      });
    });
  }

  /** A `begin` was refused before it got here. What follows it must still not run outside a transaction. */
  failBegin(why: string): void {
    this.#enqueue(async () => this.#failBegin(why));
  }

  /** Rolls back, and fails every request until commit or rollback. A read-only transaction has nothing to lose. */
  loseTransaction(why: string): void {
    this.#enqueue(async () => {
      const session = this.#opened?.session;
      if (session?.transaction?.access === "read") return;
      await session?.rollback();
      if (session) session.loseTransaction(why);
      else this.#lostTransaction ??= why;
    });
  }

  /** Requests already queued keep the old connection. */
  reconfigure(flags: ConnectionFlags): void {
    this.#enqueue(async () => {
      if (this.#opened?.session.transaction) this.#lostTransaction = "its session was reconfigured";
      await this.#disconnect();
      this.#flags = flags;
    });
  }

  /** Finishes queued work, then rolls back what is still open. */
  close(): Promise<unknown> {
    return this.#enqueue(() => this.#disconnect());
  }

  #enqueue(task: () => Promise<void>): Promise<unknown> {
    this.#tail = this.#tail.then(task);
    return this.#tail;
  }

  async #execute(request: Request, call: Call, execute: (context: Context) => Promise<Frame>): Promise<Frame> {
    try {
      this.#opened ??= await this.#open();
      const { session, destination } = this.#opened;
      const chosen = overlay<Partial<Options>>({}, destination.limits, call.defaults, request.options);
      const options = { ...DEFAULT_OPTIONS, ...this.host.builtIn, ...chosen };
      const guard = {
        access: accessOf(request, call.defaults?.permission, session, destination),
        statementTimeoutMs: options.statement_timeout_ms,
        lockTimeoutMs: options.lock_timeout_ms,
        signal: call.signal,
        trustedFunctions: destination.trustedFunctions,
      };
      const emit = call.emit ?? (() => undefined);
      return await execute({ sessionName: this.name, ...this.#opened, options, chosen, guard, emit });
    } catch (error) {
      if (request.code === "begin") this.#failBegin(asKnownError(error).message);
      return errorFrame(error);
    }
  }

  #failBegin(why: string): void {
    const reason = `begin failed (${why})`;
    if (!this.#opened) this.#lostTransaction = reason;
    else if (!this.#opened.session.transaction) this.#opened.session.loseTransaction(reason);
  }

  async #open(): Promise<Opened> {
    const resolved = await resolveDestination(this.#flags, this.host.env, this.host.readOnly);
    const destination: Destination = this.host.readOnly ? { ...resolved, ceiling: "read" } : resolved;
    const { target, readTarget } = destination;
    this.host.log?.write("transport.selected", { session: this.name, transport_kind: target.transport });
    if (target.libpqVariables.length > 0) {
      this.host.log?.write("connect.libpq_env_fallback", { session: this.name, variables: target.libpqVariables });
    }
    const session = new Session(target, this.host.isOneShot);
    if (this.#lostTransaction) session.loseTransaction(this.#lostTransaction);
    this.#lostTransaction = undefined;
    const readSession = readTarget && new Session(readTarget);
    return { destination, profileCeiling: resolved.ceiling, session, readSession };
  }

  async #disconnect(): Promise<void> {
    await this.#opened?.session.close();
    await this.#opened?.readSession?.close();
    this.#opened = undefined;
  }

  #logged(frame: Frame, { id }: Call): Frame {
    const { log } = this.host;
    if (!log?.categories.length) return frame;
    const source = { request_id: id, session: this.name };
    if (frame.code === "error") log.write("query.error", { ...source, error_code: frame.error_code });
    else if (frame.code === "sql_error") log.write("query.sql_error", { ...source, sqlstate: frame.sqlstate });
    else if ("command_tag" in frame) log.write("query.result", { ...source, command_tag: frame.command_tag });
    return frame;
  }
}
