import type { Context } from "../../core/context.ts";
import { INSUFFICIENT_PRIVILEGE, READ_ONLY_TRANSACTION, SqlError, SYNTAX_ERROR } from "../../protocol/errors.ts";

/** Undefined table, column, function and schema. */
const UNKNOWN_NAME = ["42P01", "42703", "42883", "3F000"];
const DENIED = [READ_ONLY_TRANSACTION, INSUFFICIENT_PRIVILEGE];

/** The error of a failed statement, with the nearest names for an unknown one, or advice for a refused one. Never throws. */
export async function withSuggestions(error: unknown, sql: string, context: Context): Promise<unknown> {
  if (!(error instanceof SqlError)) return error;
  try {
    if (DENIED.includes(error.fields.sqlstate)) return await (await import("./denied.ts")).withWayIn(error, context);
    if (error.fields.sqlstate === SYNTAX_ERROR)
      return (await import("../../sql/foreign-syntax.ts")).withSyntaxHint(error, sql);
    if (!UNKNOWN_NAME.includes(error.fields.sqlstate)) return error;
    return await (await import("../inspect/suggest.ts")).suggestFor(error, sql, context);
  } catch {
    // The statement's own error matters more than whatever kept us from adding to it.
    return error;
  }
}
