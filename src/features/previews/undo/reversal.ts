// Turns a change that a receipt records into its inverse: a delete for an insert, an insert for a delete, or an update back.
import type { Applied } from "../apply/record.ts";
import { changeOf } from "../changes/columns.ts";
import type { Change, DeltaRow, TableDelta } from "../changes/delta.ts";
import { columnNames, columnOf, type TableInfo } from "../tables/table.ts";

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
      // A trigger may have changed any of the kept columns, so all are compared.
      return { change, inverse: changeOf(table, "update", writable(change.kept)) };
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
  const needed = operation === "update" ? narrowedUpdate(reversal, current) : inverse;
  const columns = needed.columns.filter((name) => change.kept.includes(name));
  const places = columns.map((name) => change.kept.indexOf(name));
  const rows = change.rows.map(({ leaf, before }, at) => ({
    ...(current.get(at) ?? NEW_ROW),
    into: operation === "delete" ? null : leaf,
    after: places.map((place) => before[place] ?? null),
  }));
  // Rows that made way for each other go back in the opposite order.
  if (operation === "update") rows.reverse();
  return { ...needed, columns, kept: inverse.kept, origin: change.origin, rows };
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
