import type { ErrorCode } from "../../protocol/error-code.ts";
import type { ErrorFrame, SqlErrorFrame } from "../../protocol/frames.ts";

export class AfpsqlError extends Error {
  override readonly name = "AfpsqlError";
  readonly code: ErrorCode | "sql_error";
  readonly sqlstate: string | undefined;
  readonly hint: string | undefined;

  /** `frame` is what the command line would print, with every field that the server gave. */
  constructor(readonly frame: ErrorFrame | SqlErrorFrame) {
    super(frame.code === "error" ? frame.error : frame.message);
    this.code = frame.code === "error" ? frame.error_code : frame.code;
    this.sqlstate = frame.sqlstate as string | undefined;
    this.hint = frame.hint;
  }
}
