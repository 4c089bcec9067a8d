import { once, setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import { loadActions } from "../../actions/load.ts";
import type { Remote } from "../../core/host.ts";
import { type Request, requestOf } from "../../core/request.ts";
import { sessionInfo } from "../../core/session-commands.ts";
import { SessionQueue } from "../../core/session-queue.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { cancelled, errorFrame, Failure, isRefusedWrite } from "../../protocol/errors.ts";
import { type Frame, isError } from "../../protocol/frames.ts";
import { BY_FIELD } from "../../protocol/hint.ts";
import { MAX_RESULT_BYTES, MAX_SETTING } from "../../protocol/limits.ts";
import { type Options, overlay } from "../../protocol/options.ts";
import { localOrigin } from "../origin.ts";
import { AfpsqlError } from "./error.ts";
import { type CallOutcome, callOutcome } from "./outcome.ts";
import { decoded } from "./values.ts";

/** A program that takes `rows` won't look for `truncated`, so it gets all of them or an error. */
const BUILT_IN: Partial<Options> = {
  numbers: "string",
  inline_max_rows: MAX_SETTING,
  inline_max_bytes: MAX_RESULT_BYTES,
};

/** Runs `work`, and throws whatever it throws as an AfpsqlError. */
export function checked<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new AfpsqlError(errorFrame(error, BY_FIELD));
  }
}

/** The usual advice for a refused write is a permission, which a stream doesn't use. */
const STREAM_READS = "A stream only reads, whatever the permission. Run a write with query.";

function checkStreamEnd(frame: Frame): void {
  if (isError(frame)) throw new AfpsqlError(isRefusedWrite(frame) ? { ...frame, hint: STREAM_READS } : frame);
}

const relays = new WeakMap<AbortSignal, AbortSignal>();

/** Any number of calls may share a signal, and Node warns of more than ten listeners. So they listen to its relay. */
function relayOf(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (!signal || signal.aborted) return signal;
  if (!relays.has(signal)) {
    const relay = new AbortController();
    setMaxListeners(0, relay.signal);
    signal.addEventListener("abort", () => relay.abort(), { once: true });
    relays.set(signal, relay.signal);
  }
  return relays.get(signal);
}

/** Stands for one open transaction. */
export type TransactionToken = symbol;

/** Turns a queue's frames into values, errors and iterators. */
export class Client {
  readonly origin = localOrigin({ frontEnd: "library", spelling: BY_FIELD });
  readonly #queue: SessionQueue;
  #stream: AbortController | undefined;
  #streamEnded: Promise<unknown> | undefined;
  #scope: TransactionToken | undefined;
  #isClosed = false;

  constructor(
    flags: ConnectionFlags,
    readonly defaults: Partial<Options>,
    readonly remote?: Remote,
  ) {
    this.#queue = new SessionQueue("default", flags, { origin: this.origin, builtIn: BUILT_IN, remote });
  }

  async open(): Promise<void> {
    try {
      if (this.remote) return void (await this.call(() => requestOf(this.origin, sessionInfo)));
      await loadActions((await this.#queue.terms(this.defaults)).destination);
      await this.#queue.connect(this.defaults);
    } catch (error) {
      await this.close();
      throw error instanceof AfpsqlError ? error : new AfpsqlError(errorFrame(error, BY_FIELD));
    }
  }

  async call<T>(build: () => Request, signal?: AbortSignal, scope?: TransactionToken): Promise<T> {
    const request = this.#admitted(build, scope);
    const earlier: Frame[] = [];
    const emit = (frame: Frame): undefined => void earlier.push(frame);
    const terms = {
      command: request.command,
      options: overlay<Partial<Options>>({}, this.defaults, request.options),
      isInTransaction: scope !== undefined,
    };
    let outcome: CallOutcome<T> | undefined;
    // The reply is read in the queue's turn, while a failure to read it can still undo the call.
    const accepts = (frame: Frame): boolean => {
      outcome = callOutcome(earlier, frame, terms);
      // The gate answers a refusal with an error, and its record of that refusal must stay.
      return !(outcome instanceof AfpsqlError) || (isError(frame) && request.command.group?.name === "gate");
    };
    const last = await this.#queue.run(request, { defaults: this.defaults, signal: relayOf(signal), emit, accepts });
    outcome ??= callOutcome<T>(earlier, last, terms);
    if (outcome instanceof AfpsqlError) throw outcome;
    return outcome;
  }

  /** Until `work` ends, only calls in its scope are taken. Others would become part of its transaction by chance. */
  async exclusively<T>(work: (scope: TransactionToken) => Promise<T>): Promise<T> {
    this.#admitted(() => undefined);
    this.#scope = Symbol();
    try {
      return await work(this.#scope);
    } finally {
      this.#scope = undefined;
    }
  }

  async endStream(): Promise<void> {
    this.#stream?.abort();
    await this.#streamEnded;
    this.#stream = undefined;
  }

  async *stream<Row>(
    build: () => Request,
    signal?: AbortSignal,
    scope?: TransactionToken,
  ): AsyncGenerator<Row, void, undefined> {
    const built = this.#admitted(build, scope);
    const request = { ...built, options: { ...built.options, stream_rows: true } };
    const stop = new AbortController();
    const stopped = signal ? AbortSignal.any([signal, stop.signal]) : stop.signal;
    const batches = new PassThrough({ objectMode: true, highWaterMark: 1 });
    this.#stream = stop;

    let room: Promise<void> | undefined;
    const emit = (frame: Frame): Promise<void> | undefined => {
      if (frame.code !== "result_rows" || stopped.aborted || batches.write(frame.rows.toString())) return undefined;
      const clear = (): void => {
        room = undefined;
      };
      room ??= once(batches, "drain", { signal: stopped }).then(clear, clear);
      return room;
    };
    // Whether a write was kept must not hang on when a loop was left, so a stream only reads.
    const ended = this.#queue
      .run(request, { defaults: this.defaults, signal: stopped, emit, readsOnly: true })
      .finally(() => batches.end());
    this.#streamEnded = ended;
    try {
      for await (const batch of batches.iterator({ destroyOnReturn: false })) {
        if (!stopped.aborted) yield* checked(() => decoded<Row[]>(batch));
      }
      // Rows are dropped after an abort, even if the statement had already run to its end.
      checkStreamEnd(stopped.aborted ? errorFrame(cancelled()) : await ended);
    } finally {
      stop.abort();
      await ended;
      this.#stream = undefined;
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stream?.abort();
    await this.#queue.close();
    this.remote?.close();
  }

  #admitted<T>(build: () => T, scope?: TransactionToken): T {
    return checked(() => {
      if (this.#isClosed) throw new Failure("invalid_request", "the connection is closed");
      if (scope !== this.#scope) {
        const why = scope ? "this transaction has ended" : "a transaction is open on this connection";
        throw new Failure("invalid_request", why, { hint: "Inside a transaction, call the argument of its function." });
      }
      if (!this.#stream) return build();
      // It would wait for the stream, whose loop may be waiting for it.
      throw new Failure("invalid_request", "a stream is still open on this connection", {
        hint: "Finish or leave its loop first, or use a second connection.",
      });
    });
  }
}
