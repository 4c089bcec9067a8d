// Sends rows back to the server: their texts as array parameters, unnested and cast to their columns' types.

import { ident, qualified } from "../../../sql/quote.ts";
import type { AnyDelta, oldValue } from "../changes/delta.ts";
import { columnOf } from "../tables/table.ts";
import { type Bindings, type Cell, collated, equal, infix, type Name } from "./sql-text.ts";

/** One column of a row set. */
export interface RowSetColumn {
  readonly name: string;
  readonly type: Name;
  readonly cells: readonly Cell[];
  readonly collation?: string | null;
}

export function rowSetColumns(
  delta: AnyDelta,
  value: typeof oldValue,
  columns: readonly string[],
  prefix?: string,
): RowSetColumn[] {
  return columns.map((column, at) => ({
    name: prefix ? `${prefix}${at}` : column,
    type: columnOf(delta.table, column).plain,
    cells: delta.rows.map(value(delta, column)),
  }));
}

export const builtIn = (name: string): Name => ({ schema: "pg_catalog", name });

/**
 * A subquery of typed rows, numbered from 1 in `afpsql_n`. With `oneByOne` the planner expects a single row, so it
 * looks each one up by index and never scans a large table.
 */
export function rowSet(bindings: Bindings, columns: readonly RowSetColumn[], { oneByOne = false } = {}): string {
  const arrays = columns
    .map(({ cells }) => bindings.array(cells))
    .map((each) => (oneByOne ? `(select ${each})` : each));
  const typed = columns.map(
    ({ name, type, collation }, at) => `${collated(`c${at}::${qualified(type)}`, collation)} as ${ident(name)}`,
  );
  const names = columns.map((_, at) => `c${at}`);
  const unnested = arrays.map((each) => `pg_catalog.unnest(${each})`);
  const rarely = oneByOne ? ` where ${equal("n", infix("n", "+", 0))}` : "";
  return `(select n as afpsql_n, ${typed.join(", ")}
    from rows from (${unnested.join(", ")}) with ordinality u(${names.join(", ")}, n)${rarely})`;
}
