// From the frames of one call to its value, or to the error that it throws.
import { type CallTerms, hasCommitted } from "../../core/undelivered.ts";
import { asKnownError, errorFrame, Failure } from "../../protocol/errors.ts";
import { type Frame, isError, type ResultFrame } from "../../protocol/frames.ts";
import { BY_FIELD, sentences } from "../../protocol/hint.ts";
import { encodeJson } from "../../protocol/json.ts";
import { MAX_RESULT_BYTES } from "../../protocol/limits.ts";
import { AfpsqlError } from "./error.ts";
import { decoded } from "./values.ts";

export type CallOutcome<T> = T | AfpsqlError;

const plain = <T>(value: unknown): T => decoded(encodeJson(value));

/** Never throws. */
export function callOutcome<T>(earlier: readonly Frame[], last: Frame, terms: CallTerms): CallOutcome<T> {
  const frames = [...earlier, last];
  // A dry run of a file goes on after a fault, and must not pass for a success.
  const fault = frames.find(isError);
  const committed = (!fault && hasCommitted(last, terms)) || undefined;
  try {
    if (fault) {
      const others = earlier.length > 0 && { earlier: plain(earlier.filter((frame) => frame !== fault)) };
      return new AfpsqlError({ ...fault, ...others });
    }
    // Rows that were cut at a limit that nobody chose are an error.
    const cut = terms.options.inline_max_bytes === undefined && frames.find(isCutAtBuiltInLimit);
    if (cut) throw tooLarge(cut, frames, terms);
    const { code, trace, ...fields } = last;
    return plain<T>(earlier.length > 0 ? { ...fields, earlier } : fields);
  } catch (error) {
    return new AfpsqlError(errorFrame(asKnownError(error).with({ committed }), BY_FIELD));
  }
}

const isCutAtBuiltInLimit = (frame: Frame): frame is ResultFrame =>
  frame.code === "result" && frame.truncated_at_bytes === MAX_RESULT_BYTES;

function tooLarge(frame: ResultFrame, frames: readonly Frame[], terms: CallTerms): Failure {
  // The write may be another statement of the same script.
  const isWrite = frames.some((each) => each.code === "result" && each.rows_affected !== undefined);
  // A select may write too, in a WITH clause or a function.
  const mayHaveWritten = terms.isInTransaction || hasCommitted(frame, terms);
  const hint = sentences(
    isWrite && (terms.isInTransaction ? "The write was undone." : "The write was committed, so don't repeat it."),
    "Return fewer rows or columns, or set inline_max_bytes.",
    !isWrite && (mayHaveWritten ? "If the statement only reads, use stream." : "For every row, use stream."),
  );
  return new Failure("result_too_large", `the rows are larger than ${MAX_RESULT_BYTES / 2 ** 20} MiB`, { hint });
}
