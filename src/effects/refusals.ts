import { type ErrorCode, Failure, SqlError } from "../protocol/errors.ts";
import { literal } from "./sql-text.ts";

const HINTS: Partial<Record<ErrorCode, string>> = {
  invalid_request: "Nothing was written.",
  state_changed: "Nothing was written. Preview again to see the rows as they are now.",
  unsupported_statement: "Nothing was written. Reword the statement or split it up.",
};

const refusal = (code: ErrorCode, message: string): Failure => new Failure(code, message, { hint: HINTS[code] });

export const unsupported = (reason: string): Failure => refusal("unsupported_statement", reason);
export const stateChanged = (what: string): Failure => refusal("state_changed", what);

/**
 * An integer expression that ends its statement with `error`, followed by the SQL expression `suffix`. Plain SQL has
 * no RAISE, so it is a cast that fails; random() keeps the planner from trying it early.
 */
export function trap(error: Failure | SqlError, suffix = "''"): string {
  const [code, message] = [error instanceof Failure ? error.code : error.fields.sqlstate, error.message];
  return `concat(${literal(`<afpsql ${code} ${message}`)}, ${suffix}, ' afpsql>', random())::int`;
}

/** The error that a trap stood for, or else the one given. */
export function sprung(error: unknown): unknown {
  if (!(error instanceof SqlError) || error.fields.sqlstate !== "22P02") return error;
  const [, code, message] = /<afpsql (\w+) (.*) afpsql>/s.exec(error.message) ?? [];
  if (!code || !message) return error;
  return code in HINTS ? refusal(code as ErrorCode, message) : new SqlError({ sqlstate: code, message });
}

export const hiddenRows = (table: string): Failure =>
  new Failure("unsupported_statement", `row-level security on ${table} could hide affected rows`, {
    hint: "Use a role that it doesn't apply to: the table's owner, or one with BYPASSRLS.",
  });
