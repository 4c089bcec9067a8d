import type { QueryRequest } from "../../../core/sql-inputs.ts";
import type { CheckRequest } from "../../../protocol/families/checks.ts";

/** The request behind a query that has one of these options set. */
export function checkRequest(look: "dry_run" | "explain" | "explain_analyze", query: QueryRequest): CheckRequest {
  return look === "dry_run" ? { ...query, code: look } : { ...query, code: "explain", analyze: look !== "explain" };
}
