import type { Frame } from "../protocol/frames.ts";
import type { SqlSource } from "../protocol/sql-source.ts";

interface LogFrame {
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

/** Writes one frame, with its final newline. `source` is for showing the place of an error. */
export type Renderer = (frame: OutputFrame, source?: SqlSource) => string | readonly (string | Uint8Array)[];
