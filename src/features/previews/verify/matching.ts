// Tells which of the rows that were really written are the ones that a plan lists.
import { type AnyDelta, type DeltaRow, idOf, newValue, oldValue } from "../changes/delta.ts";
import { groupedBy } from "../grouped.ts";
import { cellReader, type RowChange } from "../observe/search.ts";
import type { Image } from "../observe/versions.ts";
import { type Relation, reportedName } from "../tables/table.ts";

/** What became of each planned row that was written. A planned update may have become a delete, or the reverse. */
export type Matches = Map<DeltaRow, RowChange>;

/** Changes that no planned row has taken yet. */
export class Unmatched {
  readonly #left: Set<RowChange>;

  constructor(changes: readonly RowChange[]) {
    this.#left = new Set(changes);
  }

  get rest(): RowChange[] {
    return [...this.#left];
  }

  /** Gives each of `rows` a change for which `changeKey` is the same text as `rowKey`. */
  pair(
    matches: Matches,
    rows: readonly DeltaRow[],
    rowKey: (row: DeltaRow) => string,
    changeKey: (change: RowChange) => string | undefined,
  ): void {
    const open = rows.filter((row) => !matches.has(row));
    if (open.length === 0) return;
    const candidates = groupedBy(this.rest.reverse(), changeKey);
    for (const row of open) {
      const change = candidates.get(rowKey(row))?.pop();
      if (change && this.#left.delete(change)) matches.set(row, change);
    }
  }
}

/** Reads these columns of any table's images, as one text. */
function imageValues(columns: readonly string[]): (table: Relation, image: Image) => string {
  const readers = new Map<Relation, ReturnType<typeof cellReader>[]>();
  return (table, image) => {
    const known = readers.get(table) ?? columns.map((name) => cellReader(table, name));
    readers.set(table, known);
    return JSON.stringify(known.map((read) => read(image)));
  };
}

function rowValues(delta: AnyDelta, value: typeof oldValue, columns: readonly string[]): (row: DeltaRow) => string {
  const readers = columns.map((name) => value(delta, name));
  return (row) => JSON.stringify(readers.map((read) => read(row)));
}

const keyOf = ({ key }: Relation): string[] => key.map(({ column }) => column);

/** By key where there is one, since VACUUM FULL moves rows. */
export function matchExisting(matches: Matches, delta: AnyDelta, unmatched: Unmatched): void {
  const key = keyOf(delta.table);
  if (key.length === 0) {
    unmatched.pair(matches, delta.rows, idOf, ({ before }) => before && idOf(before));
    return;
  }
  const [planned, stored] = [rowValues(delta, oldValue, key), imageValues(key)];
  const leaves = new Set(delta.rows.map(({ leaf }) => leaf));
  unmatched.pair(
    matches,
    delta.rows,
    (row) => row.leaf + planned(row),
    ({ table, before }) => (before && leaves.has(before.leaf) ? before.leaf + stored(table, before) : undefined),
  );
}

/** Pairs the delta's rows with inserted ones that have their new values in `columns`. */
export function matchNew(matches: Matches, delta: AnyDelta, columns: readonly string[], unmatched: Unmatched): void {
  const leaves = new Set(delta.rows.map(({ into }) => into));
  const [name, stored] = [reportedName(delta.table), imageValues(columns)];
  unmatched.pair(matches, delta.rows, rowValues(delta, newValue, columns), ({ table, before, after }) =>
    after && !before && (leaves.has(after.leaf) || reportedName(table) === name) ? stored(table, after) : undefined,
  );
}

/** The columns of the delta's key, if it has one and knows their new values. */
export function knownKey({ table, deferred }: AnyDelta): string[] | undefined {
  const key = keyOf(table);
  return key.length > 0 && !key.some((name) => deferred.includes(name)) ? key : undefined;
}

/** A row that changes partition is deleted from one and inserted into another. This makes it the update that it is. */
export function joinMoves(matches: Matches, delta: AnyDelta, unmatched: Unmatched): void {
  const rows = delta.rows.filter((row) => row.into !== row.leaf && matches.has(row) && !matches.get(row)?.after);
  const arrivals: Matches = new Map();
  for (const columns of [knownKey(delta) ?? [...delta.kept, ...delta.columns], delta.columns, []]) {
    matchNew(arrivals, { ...delta, rows }, columns, unmatched);
  }
  for (const [row, { table, after }] of arrivals) {
    const { table: left, before } = matches.get(row) as RowChange;
    const cells = table.columns.map(({ name }) => cellReader(left, name)(before as Image));
    matches.set(row, { table, before: { ...(before as Image), cells }, after });
  }
}
