// A request can succeed and its reply then fail to be read or rendered. The error must say what became of its write.
import { errorFrame, type Failure } from "../protocol/errors.ts";
import { type Frame, isError } from "../protocol/frames.ts";
import { sentences } from "../protocol/hint.ts";
import type { Options } from "../protocol/options.ts";
import type { Command } from "./command.ts";
import { asksToWrite } from "./request.ts";

export interface CallTerms {
  readonly command: Command;
  /** Those of the call, over those of its front end. */
  readonly options: Partial<Options>;
  readonly isInTransaction?: boolean;
}

/** For a request's terminal frame. */
export const hasCommitted = ({ code }: Frame, { command, options, isInTransaction }: CallTerms): boolean =>
  !isInTransaction &&
  asksToWrite(command, options) &&
  (code === "result" || code === "result_end" || code === "receipt");

/** Stands in for a terminal frame that can't be rendered. In a transaction, the caller must have taken its work back. */
export function unrenderedFrame(failure: Failure, frame: Frame, terms: CallTerms): Frame {
  const fate = terms.isInTransaction
    ? "The transaction has none of its work."
    : "The request itself ran, and any write of it stands.";
  const hint = sentences(!isError(frame) && fate, failure.fields.hint);
  return errorFrame(failure.with({ hint, committed: hasCommitted(frame, terms) || undefined }));
}
