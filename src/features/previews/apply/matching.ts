// Tells which of the rows that were really written are the ones that a plan lists.
import { type AnyBatch, idOf, newValue, oldValue, type Row } from "../batch.ts";
import { type Relation, reportedName } from "../catalog/table.ts";
import { groupedBy } from "../grouped.ts";
import { cellReader, type RowChange } from "../observe/search.ts";
import type { Image } from "../observe/versions.ts";

/** What became of each planned row that was written. A planned update may have become a delete, or the reverse. */
export type Matches = Map<Row, RowChange>;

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
    rows: readonly Row[],
    rowKey: (row: Row) => string,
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

function rowValues(batch: AnyBatch, value: typeof oldValue, columns: readonly string[]): (row: Row) => string {
  const readers = columns.map((name) => value(batch, name));
  return (row) => JSON.stringify(readers.map((read) => read(row)));
}

const keyOf = ({ key }: Relation): string[] => key.map(({ column }) => column);

/** By key where there is one, since VACUUM FULL moves rows. */
export function matchExisting(matches: Matches, batch: AnyBatch, unmatched: Unmatched): void {
  const key = keyOf(batch.table);
  if (key.length === 0) {
    unmatched.pair(matches, batch.rows, idOf, ({ before }) => before && idOf(before));
    return;
  }
  const [planned, stored] = [rowValues(batch, oldValue, key), imageValues(key)];
  const leaves = new Set(batch.rows.map(({ leaf }) => leaf));
  unmatched.pair(
    matches,
    batch.rows,
    (row) => row.leaf + planned(row),
    ({ table, before }) => (before && leaves.has(before.leaf) ? before.leaf + stored(table, before) : undefined),
  );
}

/** Pairs the batch's rows with inserted ones that have their new values in `columns`. */
export function matchNew(matches: Matches, batch: AnyBatch, columns: readonly string[], unmatched: Unmatched): void {
  const leaves = new Set(batch.rows.map(({ into }) => into));
  const [name, stored] = [reportedName(batch.table), imageValues(columns)];
  unmatched.pair(matches, batch.rows, rowValues(batch, newValue, columns), ({ table, before, after }) =>
    after && !before && (leaves.has(after.leaf) || reportedName(table) === name) ? stored(table, after) : undefined,
  );
}

/** The columns of the batch's key, if it has one and knows their new values. */
export function knownKey({ table, deferred }: AnyBatch): string[] | undefined {
  const key = keyOf(table);
  return key.length > 0 && !key.some((name) => deferred.includes(name)) ? key : undefined;
}

/** A row that changes partition is deleted from one and inserted into another. This makes it the update that it is. */
export function joinMoves(matches: Matches, batch: AnyBatch, unmatched: Unmatched): void {
  const rows = batch.rows.filter((row) => row.into !== row.leaf && matches.has(row) && !matches.get(row)?.after);
  const arrivals: Matches = new Map();
  for (const columns of [knownKey(batch) ?? [...batch.kept, ...batch.columns], batch.columns, []]) {
    matchNew(arrivals, { ...batch, rows }, columns, unmatched);
  }
  for (const [row, { table, after }] of arrivals) {
    const { table: left, before } = matches.get(row) as RowChange;
    const cells = table.columns.map(({ name }) => cellReader(left, name)(before as Image));
    matches.set(row, { table, before: { ...(before as Image), cells }, after });
  }
}
