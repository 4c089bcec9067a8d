// What an executor asks of the person behind a client, and their answer.
import type { BaseFrame } from "../protocol/frames.ts";

export interface QuestionFrame extends BaseFrame {
  readonly code: "question";
  readonly message: string;
  readonly fields: Readonly<Record<string, { readonly type: "boolean" | "string"; readonly title: string }>>;
  readonly required: readonly string[];
  /** Comes back with the answer. It never leaves the process, so the model can't forge it. */
  readonly state: unknown;
}

export interface Answer {
  readonly state: unknown;
  /** Empty if the person declined. */
  readonly fields: Readonly<Record<string, unknown>>;
}

declare module "../protocol/frames.ts" {
  interface Frames {
    readonly question: QuestionFrame;
  }
}
