import type { ErrorCode } from "./error-code.ts";
import type { ErrorFrame, Frame, Location, SqlErrorFrame } from "./frames.ts";
import { type Hint, type Spelling, spell } from "./hint.ts";

/** Further fields of an error frame. `retryable` may be true only when sending the request again can't write twice. */
export interface FailureFields extends Location {
  readonly hint?: Hint;
  readonly retryable?: boolean;
  readonly committed?: true;
  readonly [field: string]: unknown;
}

/** Something that we refused or that went wrong on the way. It becomes an `error` frame. */
export class Failure extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly fields: FailureFields = {},
  ) {
    super(message);
  }

  with(fields: FailureFields): Failure {
    return new Failure(this.code, this.message, { ...this.fields, ...fields });
  }
}

export const PROTOCOL_VIOLATION = "08P01";
export const ACTIVE_SQL_TRANSACTION = "25001";
export const READ_ONLY_TRANSACTION = "25006";
export const SYNTAX_ERROR = "42601";
export const INSUFFICIENT_PRIVILEGE = "42501";

/** The read guard or the server stopped a write under a read permission. */
export function isRefusedWrite(frame: Frame): boolean {
  if (frame.code === "sql_error") return frame.sqlstate === READ_ONLY_TRANSACTION;
  return frame.code === "error" && frame.error_code === "write_refused";
}

export type SqlErrorFields = Omit<SqlErrorFrame, "code">;

/** PostgreSQL's verdict on a statement. It becomes a `sql_error` frame. */
export class SqlError extends Error {
  constructor(
    readonly fields: SqlErrorFields,
    /** Which of the statements sent together failed; absent when it was the BEGIN or COMMIT around them. */
    readonly index?: number,
  ) {
    super(fields.message);
  }

  with(fields: Partial<SqlErrorFields>): SqlError {
    return new SqlError({ ...this.fields, ...fields }, this.index);
  }
}

function isStackOverflow(error: unknown): boolean {
  return error instanceof RangeError && error.message.includes("call stack");
}

/** Anything thrown, as one of the two errors that have a frame. */
export function asKnownError(error: unknown): Failure | SqlError {
  if (error instanceof Failure || error instanceof SqlError) return error;
  // Input is checked for depth, but what comes back from the server is found to be too deep only in use.
  if (isStackOverflow(error)) {
    return new Failure("result_too_large", "a value nests deeper than the limit of 1000 levels", {
      hint: "Cast it to text. If the request wrote anything, look before you repeat it.",
    });
  }
  return new Failure("internal_error", error instanceof Error ? error.message : String(error));
}

const LOCK_NOT_AVAILABLE = "55P03";
const WHO_BLOCKS =
  "Another session holds the lock. inspect connections lists open transactions, and inspect locks says who blocks a statement that is still waiting.";

export function errorFrame(thrown: unknown, spelling?: Spelling): ErrorFrame | SqlErrorFrame {
  const error = asKnownError(thrown);
  if (error instanceof SqlError) {
    const isBlocked = error.fields.sqlstate === LOCK_NOT_AVAILABLE && !error.fields.hint;
    return { code: "sql_error", ...error.fields, ...(isBlocked && { hint: WHO_BLOCKS }) };
  }
  const { code, message, fields } = error;
  const hint = spell(fields.hint, spelling);
  return { code: "error", error_code: code, error: message, retryable: false, ...fields, hint };
}

export function cancelled(): Failure {
  return new Failure("cancelled", "query cancelled", { retryable: true });
}
