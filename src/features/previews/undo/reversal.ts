// Turns a change that a receipt records into its inverse: a delete for an insert, an insert for a delete, or an update back.
import type { Applied } from "../apply/record.ts";
import { changeOf } from "../changes/columns.ts";
import type { Change, DeltaRow, TableDelta } from "../changes/delta.ts";
import { columnNames, columnOf, type TableInfo } from "../tables/table.ts";
import { wasKept } from "./as-left.ts";

export interface Reversal {
  readonly change: Applied;
  readonly inverse: Change;
}

/** The rows that an apply left, as they are now, by their index in its change. */
export type CurrentRows = ReadonlyMap<number, DeltaRow>;

export function reversalOf(change: Applied, table: TableInfo): Reversal {
  const writable = (names: readonly string[]): string[] => names.filter((name) => !columnOf(table, name).generated);
  switch (change.operation) {
    case "insert":
      return { change, inverse: changeOf(table, "delete") };
    case "update":
      // Without `left`, any of the kept columns may have changed, so all are compared.
      return { change, inverse: changeOf(table, "update", writable(change.left ?? change.kept)) };
    case "delete": {
      const addedSince = writable(columnNames(table.columns)).filter((name) => !change.kept.includes(name));
      return { change, inverse: changeOf(table, "insert", writable(change.kept), addedSince) };
    }
  }
}

const NEW_ROW = { leaf: null, ctid: null, version: null, before: [] };

/** The inverse with its rows: from the values that they have now to those that they had before the apply. */
export function inverseDelta(reversal: Reversal, current: CurrentRows): TableDelta {
  const { change, inverse } = reversal;
  const { operation } = inverse;
  const needed = operation === "update" && !change.left ? narrowedUpdate(reversal, current) : inverse;
  const columns = needed.columns.filter(
    (name) => change.kept.includes(name) && !hasOtherInput(reversal, current, name),
  );
  const fields = columns.map((name) => ({
    old: change.kept.indexOf(name),
    now: inverse.kept.indexOf(name),
    stays: wasKept(change, name),
  }));
  const rows = change.rows.map((row, at) => {
    const { leaf, ctid, version, before } = current.get(at) ?? NEW_ROW;
    const after = fields.map(({ old, now, stays }) => (stays(row) ? before[now] : row.before[old]) ?? null);
    return { leaf, ctid, version, into: operation === "delete" ? null : row.leaf, before, after };
  });
  // Rows that made way for each other go back in the opposite order.
  if (operation === "update") rows.reverse();
  return { ...needed, columns, kept: inverse.kept, origin: change.origin, rows };
}

/** A generated column that has changed since reads another column too, and won't get its old value back. */
function hasOtherInput({ change: { left, rows }, inverse }: Reversal, current: CurrentRows, name: string): boolean {
  if (!left || !columnOf(inverse.table, name).generated) return false;
  const [then, now] = [left.indexOf(name), inverse.kept.indexOf(name)];
  return rows.some(({ after }, at) => after?.[then] !== current.get(at)?.before[now]);
}

/** Writes only the columns that the apply assigned, or in which some row now differs. */
function narrowedUpdate({ change, inverse }: Reversal, current: CurrentRows): Change {
  const differs = (name: string): boolean => {
    const then = change.kept.indexOf(name);
    const now = inverse.kept.indexOf(name);
    return change.rows.some((row, at) => row.before[then] !== current.get(at)?.before[now]);
  };
  const changed = inverse.written.filter((name) => change.written.includes(name) || differs(name));
  return changed.length > 0 ? changeOf(inverse.table, "update", changed) : inverse;
}
