// SQL that tells whether a stored row still holds what an apply left in it.
import { ident } from "../../../sql/quote.ts";
import type { Applied, AppliedRow } from "../apply/record.ts";
import { digestOf } from "../queries/row-identity.ts";
import { builtIn, type RowSetColumn } from "../queries/row-set.ts";
import { allOf } from "../queries/sql-text.ts";
import { columnOf } from "../tables/table.ts";

interface AsLeft {
  /** For the row set `v`. */
  readonly columns: readonly RowSetColumn[];
  /** On the stored row `t`. */
  readonly condition: string;
}

/** Tells whether an update gave a row the value that it already had in one of its `left` columns. */
export function wasKept({ kept, left = [] }: Applied, column: string): (row: AppliedRow) => boolean {
  const [then, now] = [kept.indexOf(column), left.indexOf(column)];
  return (row) => now >= 0 && row.before[then] === row.after?.[now];
}

/** After an update, only the values that it changed count. Otherwise the whole row does. */
export function asLeft(change: Applied): AsLeft {
  const { table, left, rows } = change;
  if (!left) {
    return {
      columns: [{ name: "afpsql_digest", type: builtIn("text"), cells: rows.map(({ digest }) => digest) }],
      condition: `${digestOf(table, "t")} = v.afpsql_digest`,
    };
  }
  const columns: RowSetColumn[] = [];
  const conditions = left.flatMap((name, at) => {
    const { plain, generated } = columnOf(table, name);
    if (generated || table.stamped?.includes(name)) return [];
    columns.push({ name: `afpsql_l${at}`, type: plain, cells: rows.map(({ after }) => after?.[at] ?? null) });
    // Not every type has equality, and some call different values equal.
    const isSame = `row(t.${ident(name)})::text = row(v.afpsql_l${at})::text`;
    const isExempt = rows.map(wasKept(change, name));
    if (!isExempt.includes(true)) return isSame;
    columns.push({ name: `afpsql_e${at}`, type: builtIn("bool"), cells: isExempt.map(String) });
    return `(v.afpsql_e${at} or ${isSame})`;
  });
  return { columns, condition: `(${allOf(conditions)})` };
}
