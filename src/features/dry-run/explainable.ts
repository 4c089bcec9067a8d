import type { Node } from "libpg-query";
import { SqlError } from "../../protocol/errors.ts";
import { as, kindOf } from "../../sql/parser.ts";
import { creationOf } from "./subjects.ts";

/** The option list is closed, so no text after it can add to it. */
export const EXPLAIN = "EXPLAIN (FORMAT JSON) ";
export const EXPLAIN_ANALYZE = "EXPLAIN (ANALYZE, FORMAT JSON, BUFFERS) ";

export function hasPlan(statement: Node): boolean {
  return /^(Select|Insert|Update|Delete|Merge|CreateTableAs|DeclareCursor|Execute)Stmt$/.test(kindOf(statement));
}

/** EXPLAIN evaluates the arguments of an EXECUTE, so a dry run can't plan one. */
export function plansWithoutRunning(statement: Node): boolean {
  return hasPlan(statement) && !as("ExecuteStmt", as("CreateTableAsStmt", statement)?.query ?? statement);
}

/** A query or a row write: while nothing has changed before it, the server alone can judge it. */
export function isQuery(statement: Node): boolean {
  return plansWithoutRunning(statement) && !creationOf(statement);
}

/** The error with its position moved by `characters`, from the text that we sent to the user's own. */
export function shifted<T>(error: T, characters: number): T | SqlError {
  if (!(error instanceof SqlError) || !error.fields.position) return error;
  return error.with({ position: String(Math.max(Number(error.fields.position) + characters, 1)) });
}
