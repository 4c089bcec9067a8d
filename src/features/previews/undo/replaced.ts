// A change may delete a row and insert another with its key. Its undo updates the row, since a delete would cascade into
// the children that the undo puts back.
import { changeOf } from "../changes/columns.ts";
import { type DeltaRow, newValue, oldValue, type TableDelta } from "../changes/delta.ts";
import { columnNames, identityColumns } from "../tables/table.ts";

function keyReader(delta: TableDelta, value: typeof oldValue): (row: DeltaRow) => string {
  const readers = identityColumns(delta.table).map((name) => value(delta, name));
  return (row) => JSON.stringify([row.leaf ?? row.into, ...readers.map((read) => read(row))]);
}

export function withReplacedRowsUpdated(deltas: readonly TableDelta[]): TableDelta[] {
  const paired = new Set<DeltaRow>();
  const deletes = deltas.filter(({ operation, table }) => operation === "delete" && table.key.length > 0);
  const updates = deletes.flatMap((gone) =>
    deltas
      .filter(
        ({ operation, table, deferred }) =>
          operation === "insert" && table.oid === gone.table.oid && deferred.length === 0,
      )
      .flatMap((back) => updateFrom(gone, back, paired) ?? []),
  );
  if (updates.length === 0) return [...deltas];
  const rest = deltas.map((delta) => ({ ...delta, rows: delta.rows.filter((row) => !paired.has(row)) }));
  return [...updates, ...rest.filter(({ rows }) => rows.length > 0)];
}

/** Adds the rows that it stands for to `paired`. */
function updateFrom(gone: TableDelta, back: TableDelta, paired: Set<DeltaRow>): TableDelta | undefined {
  const { table } = gone;
  const [oldKey, newKey] = [keyReader(gone, oldValue), keyReader(back, newValue)];
  const current = new Map(gone.rows.map((row) => [oldKey(row), row]));
  const pairs = back.rows.flatMap((old) => {
    const now = current.get(newKey(old));
    return now ? { now, old } : [];
  });
  const differs = (name: string): boolean => {
    const [was, is] = [newValue(back, name), oldValue(gone, name)];
    return pairs.some(({ now, old }) => was(old) !== is(now));
  };
  const stored = table.columns.filter(({ generated }) => !generated);
  const changed = columnNames(stored).filter(differs);
  const written = changed.length > 0 ? changed : columnNames(stored.filter(({ identity }) => !identity)).slice(0, 1);
  if (pairs.length === 0 || written.length === 0) return undefined;

  const change = changeOf(table, "update", written);
  const [olds, news] = [
    change.kept.map((name) => oldValue(gone, name)),
    change.columns.map((name) => newValue(back, name)),
  ];
  const rows = pairs.map(({ now, old }) => {
    paired.add(now).add(old);
    return { ...now, into: now.leaf, before: olds.map((read) => read(now)), after: news.map((read) => read(old)) };
  });
  return { ...change, origin: back.origin, rows };
}
