import { once, setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import { SessionQueue } from "../../core/session-queue.ts";
import type { Request } from "../../core/sql-inputs.ts";
import { dispatch } from "../../features/query/dispatch.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { cancelled, errorFrame, Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { encodeJson } from "../../protocol/json.ts";
import { MAX_SETTING } from "../../protocol/limits.ts";
import type { Options } from "../../protocol/options.ts";
import { AfpsqlError } from "./error.ts";
import { decoded } from "./values.ts";

const MAX_RESULT_MIB = 64;

/** A program that takes `rows` won't look for `truncated`, so it gets all of them or an error. */
const BUILT_IN: Partial<Options> = {
  numbers: "string",
  inline_max_rows: MAX_SETTING,
  inline_max_bytes: MAX_RESULT_MIB * 1024 * 1024,
};

/** Runs `work`, and throws whatever it throws as an AfpsqlError. */
export function checked<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new AfpsqlError(errorFrame(error));
  }
}

function successful(frame: Frame): Frame {
  if (frame.code === "error" || frame.code === "sql_error") throw new AfpsqlError(frame);
  return frame;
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

/** Turns a queue's frames into values, errors and iterators. */
export class Caller {
  readonly #queue: SessionQueue;
  #stream: AbortController | undefined;
  #isClosed = false;

  constructor(
    flags: ConnectionFlags,
    readonly defaults: Partial<Options>,
  ) {
    this.#queue = new SessionQueue("default", flags, { env: process.env, builtIn: BUILT_IN });
  }

  async open(): Promise<void> {
    const frame = await this.#queue.perform(
      { code: "session_info" },
      { defaults: this.defaults },
      async ({ session }) => {
        await session.connection();
        return { code: "pong" };
      },
    );
    if (frame.code !== "pong") await this.close();
    successful(frame);
  }

  async call<T>(build: () => Request, signal?: AbortSignal): Promise<T> {
    const request = this.#admitted(build);
    const call = { defaults: this.defaults, signal: relayOf(signal) };
    const frame = await this.#queue.perform(request, call, async (context) => {
      const frame = await dispatch(request, context);
      const isCut = frame.code === "result" && frame.truncated_at_bytes !== undefined;
      if (!isCut || context.chosen.inline_max_bytes !== undefined) return frame;
      throw new Failure("result_too_large", `the rows are larger than ${MAX_RESULT_MIB} MiB`, {
        hint: "Read them with stream, or set inline_max_bytes.",
        committed: context.guard.access === "write" || undefined,
      });
    });
    const { code, trace, ...fields } = successful(frame);
    return checked(() => decoded(encodeJson(fields)));
  }

  async *stream<Row>(build: () => Request, signal?: AbortSignal): AsyncGenerator<Row, void, undefined> {
    const built = this.#admitted(build);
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
      .perform(request, { defaults: this.defaults, signal: stopped, emit }, (context) =>
        dispatch(request, { ...context, guard: { ...context.guard, access: "read" } }),
      )
      .finally(() => batches.end());
    try {
      for await (const batch of batches.iterator({ destroyOnReturn: false })) {
        if (!stopped.aborted) yield* checked(() => decoded<Row[]>(batch));
      }
      // Rows are dropped after an abort, even if the statement had already run to its end.
      successful(stopped.aborted ? errorFrame(cancelled()) : await ended);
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
  }

  #admitted(build: () => Request): Request {
    return checked(() => {
      if (this.#isClosed) throw new Failure("invalid_request", "the connection is closed");
      if (!this.#stream) return build();
      // It would wait for the stream, whose loop may be waiting for it.
      throw new Failure("invalid_request", "a stream is still open on this connection", {
        hint: "Finish or leave its loop first, or use a second connection.",
      });
    });
  }
}
