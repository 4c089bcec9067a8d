import type { Writable } from "node:stream";
import { asKnownError, errorFrame, Failure } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import { advice, flag } from "../protocol/hint.ts";
import type { SqlSource } from "../protocol/sql-source.ts";
import { renderJson } from "./json.ts";
import type { Envelope, OutputFrame, Renderer } from "./renderer.ts";

/** A returned promise means that the reader is behind; it resolves when there is room again. */
export type Emit = (frame: Frame, source?: SqlSource) => Promise<void> | undefined;

/** One request's share of the output. After `finish` it writes nothing, so there is exactly one terminal frame. */
interface Responder {
  readonly emit: Emit;
  /** Renders the terminal frame ahead of `finish`. Gives the reason if it can't be. */
  readonly prepare: (frame: Frame) => Failure | undefined;
  readonly finish: Emit;
}

export const clockMs = (): number => process.uptime() * 1000;

/** The only writer of frames. */
export class Emitter {
  render: Renderer = renderJson;
  /** The reader has gone; frames are dropped from here on. */
  isClosed = false;
  #drained: Promise<void> | undefined;
  #release = (): void => {};

  constructor(
    readonly out: Writable,
    onClosed: () => void = () => {},
  ) {
    out.on("drain", () => this.#release());
    out.on("error", () => {
      this.isClosed = true;
      this.#release();
      onClosed();
    });
  }

  /** Resolves when the reader has caught up; undefined if it isn't behind. */
  get drained(): Promise<void> | undefined {
    return this.#drained;
  }

  /** `onError` learns of the error frame that stands in for a terminal one that can't be rendered. */
  open(envelope: Envelope = {}, source?: SqlSource, onError?: (frame: Frame) => void): Responder {
    const started = clockMs();
    let finished = false;
    let prepared: { readonly frame: Frame; readonly rendered: ReturnType<Renderer> } | undefined;
    const whole = (frame: Frame): OutputFrame => {
      const trace = { duration_ms: Math.round(clockMs() - started), ...frame.trace };
      return Object.assign({ code: frame.code }, envelope, frame, { trace });
    };
    const emit: Emit = (frame, own = source) => {
      if (finished) return undefined;
      return prepared?.frame === frame ? this.send(prepared.rendered) : this.write(whole(frame), own);
    };
    const prepare = (frame: Frame): Failure | undefined => {
      try {
        prepared = { frame, rendered: this.#rendered(whole(frame), source) };
        return undefined;
      } catch (error) {
        return error as Failure;
      }
    };
    const finish: Emit = (frame) => {
      try {
        return emit(frame);
      } catch (error) {
        const failure = errorFrame(error);
        onError?.(failure);
        return emit(failure);
      } finally {
        finished = true;
      }
    };
    return { emit, prepare, finish };
  }

  write(frame: OutputFrame, source?: SqlSource): Promise<void> | undefined {
    return this.isClosed ? undefined : this.send(this.#rendered(frame, source));
  }

  /** Writes a rendered frame, or data that stands in place of frames. */
  send(rendered: ReturnType<Renderer>): Promise<void> | undefined {
    if (this.isClosed) return undefined;
    if (typeof rendered === "string") this.out.write(rendered);
    else {
      this.out.cork();
      for (const part of rendered) this.out.write(part);
      this.out.uncork();
    }
    if (this.out.writableNeedDrain && this.out.writableLength > 0) this.#drained ??= this.#nextDrain();
    return this.#drained;
  }

  #rendered(frame: OutputFrame, source?: SqlSource): ReturnType<Renderer> {
    try {
      return this.render(frame, source);
    } catch (error) {
      throw new Failure(
        "result_too_large",
        `the reply can't be rendered in this format: ${asKnownError(error).message}`,
        {
          hint: advice`${flag("output", "json")} has no limit on size or depth.`,
        },
      );
    }
  }

  #nextDrain(): Promise<void> {
    return new Promise((resolve) => {
      this.#release = () => {
        this.#drained = undefined;
        resolve();
      };
    });
  }
}
