// Tells a batch's rows apart, to know which were left out and that none was added.
import type { Skips } from "../../../proposals/store/format.ts";
import { encodeJson } from "../../../protocol/json.ts";
import { type AnyDelta, type DeltaRow, newValue, oldValue } from "../changes/delta.ts";
import { groupedBy } from "../grouped.ts";
import type { Cell } from "../queries/sql-text.ts";
import { keyReader } from "../review.ts";
import { identityColumns, reportedName } from "../tables/table.ts";

export const NO_SKIPS: Skips = { count: 0, rows: [] };
const MAX_LISTED = 1000;

export function addSkips(one: Skips, other: Skips): Skips {
  return { count: one.count + other.count, rows: [...one.rows, ...other.rows.slice(0, MAX_LISTED - one.rows.length)] };
}

export function skipsOf(deltas: readonly AnyDelta[]): Skips {
  const listed = deltas.map((delta) => {
    const [table, keyOf] = [reportedName(delta.table), keyReader(delta)];
    const rows = delta.rows.slice(0, MAX_LISTED).map((row) => ({ table, key: encodeJson(keyOf(row)) }));
    return { count: delta.rows.length, rows };
  });
  return listed.reduce(addSkips, NO_SKIPS);
}

/** Two rows have the same text if they are the same row, and get the same values. */
function describer(delta: AnyDelta, hasVersion: boolean): (row: DeltaRow) => string {
  const { table, operation, columns } = delta;
  const key = operation === "insert" ? [] : identityColumns(table).map((name) => oldValue(delta, name));
  const stored = table.columns.filter(({ name, generated }) => !generated && columns.includes(name));
  const readers = [...key, ...stored.map(({ name }) => newValue(delta, name))];
  return (row) =>
    JSON.stringify([table.oid, operation, hasVersion && row.version, readers.map((read): Cell => read(row))]);
}

/** The rows of `deltas` that `others` lack. With `sameVersions`, a row that was written again is another row. */
export function rowsBeyond(deltas: readonly AnyDelta[], others: readonly AnyDelta[], sameVersions = false): AnyDelta[] {
  const texts = others.flatMap((delta) => delta.rows.map(describer(delta, sameVersions)));
  const copies = groupedBy(texts, (text) => text);
  return deltas
    .map((delta) => {
      const describe = describer(delta, sameVersions);
      return { ...delta, rows: delta.rows.filter((row) => !copies.get(describe(row))?.pop()) };
    })
    .filter(({ rows }) => rows.length > 0);
}

export const mainOf = (deltas: readonly AnyDelta[]): AnyDelta[] => deltas.filter(({ origin }) => origin === 0);
