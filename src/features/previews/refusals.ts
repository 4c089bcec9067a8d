import type { ErrorCode } from "../../protocol/error-code.ts";
import { Failure, SqlError } from "../../protocol/errors.ts";
import { advice, firstOf, flag } from "../../protocol/hint.ts";
import { parseJson } from "../../protocol/json.ts";
import { literal } from "../../sql/quote.ts";
import { asText, infix, type Name, shown } from "./queries/sql-text.ts";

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
export function raise(error: Failure | SqlError, suffix = "''"): string {
  const [code, message] = [error instanceof Failure ? error.code : error.fields.sqlstate, error.message];
  return `pg_catalog.concat(${literal(`<afpsql ${code} ${message}`)}, ${suffix}, ' afpsql>', pg_catalog.random())::int`;
}

const MAX_NAMED_ROWS = 20;
const MAX_KEY_BYTES = 2000;
const NAMED_ROWS = "<afpsql rows>";

/**
 * A query that ends its statement with `state_changed` if the query `keys` gives any row. The error names the first of
 * them, and says `what` became of them.
 */
export function raiseForRows(table: Name, keys: string, what: string): string {
  const isShort = infix("pg_catalog.octet_length(key)", "<=", MAX_KEY_BYTES);
  const named = `(pg_catalog.array_agg(key) filter (where ${isShort}))[1:${MAX_NAMED_ROWS}]`;
  const payload = `pg_catalog.json_build_array(${literal(shown(table))}, pg_catalog.count(*), ${named})`;
  return `select ${raise(stateChanged(what + NAMED_ROWS), payload)}
    from (select ${asText("pg_catalog.to_json(afpsql_key.*)")} as key from (${keys}) afpsql_key) afpsql_keys
    having ${infix("pg_catalog.count(*)", ">", 0)}`;
}

function rowsChanged(what: string, payload: string): Failure {
  const [table, count, found] = JSON.parse(payload) as [string, number, string[] | null];
  const keys = found ?? [];
  const listed = [...keys.slice(0, 3), ...(count > Math.min(keys.length, 3) ? ["…"] : [])].join(", ");
  return stateChanged(`${what}: ${count} ${count === 1 ? "row" : "rows"} of ${table}, ${listed}`).with({
    row_count: count,
    rows: keys.map((key) => ({ table, key: parseJson(key) })),
  });
}

/** The error that `raise` stood for, or else the one given. */
export function decodeRaised(error: unknown): unknown {
  if (!(error instanceof SqlError) || error.fields.sqlstate !== "22P02") return error;
  const [, code, message] = /<afpsql (\w+) (.*) afpsql>/s.exec(error.message) ?? [];
  if (!code || !message) return error;
  const rowsAt = message.indexOf(NAMED_ROWS);
  if (rowsAt >= 0) return rowsChanged(message.slice(0, rowsAt), message.slice(rowsAt + NAMED_ROWS.length));
  return code in HINTS ? refusal(code as ErrorCode, message) : new SqlError({ sqlstate: code, message });
}

export const cannotUndo = (reason: string): Failure =>
  new Failure("unsupported_statement", `the write can't be undone exactly: ${reason}`, {
    hint: "Nothing was written. Preview a write that puts right what matters.",
  });

export const hiddenRows = (table: string): Failure =>
  new Failure("unsupported_statement", `row-level security on ${table} could hide affected rows`, {
    hint: "Use a role that it doesn't apply to: one with BYPASSRLS, or the table's owner unless it is forced.",
  });

export function tooManyRows(count: number | undefined, maxRows: number): Failure {
  const message = `the statement would change ${count ? `${count} rows, ` : ""}more than the limit of ${maxRows}`;
  return new Failure("too_many_rows", message, {
    row_count: count,
    max_rows: maxRows,
    hint: firstOf(
      advice`Narrow the statement, or raise ${flag("max_rows")}.`,
      "Check the WHERE clause. Only the operator can raise the limit.",
    ),
  });
}
