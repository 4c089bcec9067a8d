// Rows that an apply's triggers only appended stay when it is undone, unless they can't outlive a row that it inserted.
import type { Effect } from "../../../protocol/effect.ts";
import type { Applied } from "../apply/record.ts";
import { outgoing } from "../changes/columns.ts";
import { type DeltaRow, oldValue, type TableDelta } from "../changes/delta.ts";
import type { Catalog } from "../tables/catalog.ts";
import { type ForeignKeyInfo, reportedName, type TableInfo } from "../tables/table.ts";
import { isByTrigger } from "../verify/actual.ts";
import { isOnlyAppended } from "../verify/actual-effect.ts";
import { type Reversal, reversalOf } from "./reversal.ts";

export const isAppended = (change: Applied, effect: Effect): boolean =>
  isByTrigger(change) && isOnlyAppended(reportedName(change.table), effect);

const leadsTo = ({ parent }: ForeignKeyInfo, { members }: TableInfo): boolean =>
  members.some(({ oid }) => parent.leaves.includes(oid));

/** The reversals of those of `appended` from whose table foreign keys lead to one that the undo deletes from. */
export function mayReferTo(reversals: readonly Reversal[], appended: readonly Applied[], catalog: Catalog): Reversal[] {
  const parents = reversals.filter(({ inverse }) => inverse.operation === "delete").map(({ inverse }) => inverse.table);
  const found = new Map<Applied, TableInfo>();
  for (const parent of parents) {
    for (const change of appended) {
      const table = catalog.find(change.table.oid);
      if (found.has(change) || table?.shape !== change.table.shape) continue;
      if (!outgoing(table).some((key) => leadsTo(key, parent))) continue;
      found.set(change, table);
      parents.push(table);
    }
  }
  return [...found].map(([change, table]) => reversalOf(change, table));
}

function keyText(delta: TableDelta, columns: readonly string[]): (row: DeltaRow) => string | undefined {
  const readers = columns.map((name) => oldValue(delta, name));
  return (row) =>
    readers.some((read) => read(row) === null) ? undefined : JSON.stringify(readers.map((read) => read(row)));
}

/** The rows of `candidates` that must be deleted along with those that `deltas` delete. */
export function dependentRows(deltas: readonly TableDelta[], candidates: readonly TableDelta[]): TableDelta[] {
  const deletes = deltas.filter(({ operation }) => operation === "delete");
  const direct = deletes.length;
  const taken = new Set<DeltaRow>();
  for (const parents of deletes) {
    for (const children of candidates) {
      const keys = outgoing(children.table).filter(
        (key) => leadsTo(key, parents.table) && !key.on.delete.startsWith("set"),
      );
      for (const { parent, child } of keys) {
        const leaving = new Set(parents.rows.map(keyText(parents, parent.columns)).filter(Boolean));
        const referenceOf = keyText(children, child.columns);
        const rows = children.rows.filter((row) => leaving.has(referenceOf(row)) && !taken.has(row));
        for (const row of rows) taken.add(row);
        if (rows.length > 0) deletes.push({ ...children, rows });
      }
    }
  }
  return deletes.slice(direct);
}
