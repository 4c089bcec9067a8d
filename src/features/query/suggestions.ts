import type { Context } from "../../core/context.ts";
import { SqlError } from "../../protocol/errors.ts";

/** Undefined table, column, function and schema. */
const UNKNOWN_NAME = ["42P01", "42703", "42883", "3F000"];

/** The error of a failed statement, with the nearest real names if it is about an unknown one. Never throws. */
export async function withSuggestions(error: unknown, sql: string, context: Context): Promise<unknown> {
  if (!(error instanceof SqlError && UNKNOWN_NAME.includes(error.fields.sqlstate))) return error;
  try {
    return await (await import("../inspect/suggest.ts")).suggestFor(error, sql, context);
  } catch {
    // The statement's own error matters more than whatever kept us from adding to it.
    return error;
  }
}
