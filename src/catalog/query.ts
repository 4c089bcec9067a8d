// The statements with which features read the catalog. They go in any round trip; `read.ts` gives them one of their own.
import type { Statement } from "../db/statement.ts";
import { arrayText } from "../sql/quote.ts";

/** A list is bound as an array. */
export type CatalogParam = string | null | readonly (string | number | null)[];

/** SQL that is all ours, and means the same under any session's settings. A name that is not UTF-8 is an error. */
export function catalogQuery(sql: string, params: readonly CatalogParam[] = []): Statement {
  const texts = params.map((param) => (typeof param === "string" || param === null ? param : arrayText(param)));
  return { sql, params: texts, own: true };
}

/** For rows that are only shown or compared, never run as SQL: a byte that is not UTF-8 comes as U+FFFD. */
export function lenientCatalogQuery(sql: string, params?: readonly CatalogParam[]): Statement {
  return { ...catalogQuery(sql, params), marksBadBytes: true };
}
