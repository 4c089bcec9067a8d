// Guesses at where in a table its written rows lie, each a condition on the row `t`. The counters prove them complete.

import { arrayText, ident, literal } from "../../../sql/quote.ts";
import type { RowSetColumn } from "../queries/row-set.ts";
import { rowSet } from "../queries/row-set.ts";
import { allOf, Bindings, compare, type Name } from "../queries/sql-text.ts";
import { rowsWhere, type Storage } from "./versions.ts";

/** The query that reads old versions can have no parameters. */
class Literals extends Bindings {
  override text(value: string): string {
    return `${literal(value)}::text`;
  }
}

export const at = (ctids: readonly string[]): string[] =>
  ctids.length > 0 ? [`t.ctid = any((select ${literal(arrayText(ctids))}::tid[])::tid[])`] : [];

export const inBlocks = (from: number, to?: number): string =>
  allOf([`t.ctid >= '(${from},0)'`, ...(to === undefined ? [] : [`t.ctid < '(${to},0)'`])]);

export function withHighestKeys(storage: Storage, count: number): string[] {
  const order = storage.table.key.map(({ column }) => `t.${ident(column)} desc`);
  if (order.length === 0) return [];
  return [`t.ctid = any(array(${rowsWhere(storage, "t.ctid", "true")} order by ${order.join(", ")} limit ${count}))`];
}

/** One column of a key, and the values to look for in it. */
export interface Term extends Omit<RowSetColumn, "name"> {
  readonly column: string;
  readonly operator: Name;
  /** The operator takes the value on its left. */
  readonly isReversed?: boolean;
}

export function matching(storage: Storage, terms: readonly Term[]): string[] {
  if (!terms[0]?.cells.length) return [];
  const values = rowSet(
    new Literals(),
    terms.map((term, n) => ({ ...term, name: `v${n}` })),
  );
  const conditions = terms.map(({ column, operator, isReversed }, n) => {
    const [stored, wanted] = [`t.${ident(column)}`, `v.v${n}`];
    return isReversed ? compare(wanted, operator, stored) : compare(stored, operator, wanted);
  });
  const found = rowsWhere(storage, "t.ctid", `exists (select from ${values} v where ${allOf(conditions)})`);
  return [`t.ctid = any(array(${found}))`];
}
