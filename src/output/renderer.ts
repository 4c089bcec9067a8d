import type { Request } from "../core/sql-inputs.ts";
import type { Frame } from "../protocol/frames.ts";

export interface LogFrame {
  readonly code: "log";
  readonly event: string;
  readonly [field: string]: unknown;
}

/** What the emitter adds to every frame of a request. */
export interface Envelope {
  readonly id?: string;
  readonly session?: string;
}

export type OutputFrame = (Frame | LogFrame) & Envelope;

/** Writes one frame, with its final newline. `request` is what the frame answers, for showing a place in its SQL. */
export type Renderer = (frame: OutputFrame, request?: Request) => string | readonly (string | Uint8Array)[];
