// A delta: the rows that one operation changes in one table, each with its old and new values as text.
import type { Operation } from "../../../protocol/effect.ts";
import { groupedBy } from "../grouped.ts";
import { type Cell, cellsOfRecord, shown } from "../queries/sql-text.ts";
import { unsupported } from "../refusals.ts";
import type { ReferentialAction, Relation, StoredForeignKey, TableInfo } from "../tables/table.ts";

export interface DeltaRow {
  /** The table that stores the row now, its place there and its version. All are null for a new row. */
  readonly leaf: string | null;
  readonly ctid: string | null;
  readonly version: string | null;
  /** The table that will store it. Null if no partition takes it, or if it is deleted. */
  readonly into: string | null;
  /** In the order of the delta's `kept`. */
  readonly before: readonly Cell[];
  /** In the order of the delta's `columns`. */
  readonly after: readonly Cell[];
  /** For ON CONFLICT: how many proposed rows just before this one are not inserted. */
  readonly skipped?: number;
}

/** A column that takes the `key` of a row from another write of the statement. */
export interface GeneratedKey {
  readonly column: string;
  readonly origin: number;
  readonly key: string;
}

/** One operation on one table. */
export interface Change<T extends Relation = TableInfo> {
  readonly table: T;
  readonly operation: Operation;
  /** The columns that are assigned, or that an insert fills with a default. */
  readonly written: readonly string[];
  /** The columns whose new values are known, generated ones included. */
  readonly columns: readonly string[];
  /** The columns whose new values only the apply will know. */
  readonly deferred: readonly string[];
  /** The columns whose old values are kept. */
  readonly kept: readonly string[];
  /** Deferred columns. For each, a row's `after` goes on with the number of the row whose key it takes. */
  readonly generatedKeys?: readonly GeneratedKey[];
  /**
   * For a delete, the children by inheritance that have columns of their own. A row's `before` goes on with a record
   * of those, which is null if the role can't read the child.
   */
  readonly children?: readonly { readonly oid: string; readonly columns: readonly string[] }[];
}

/** How the rows were reached when the statement didn't name them. */
export interface CascadePath {
  readonly action: ReferentialAction;
  /** How many foreign keys away from the statement's own rows. */
  readonly level: number;
  /** The OIDs of the foreign keys that have changed these rows. */
  readonly via: readonly string[];
  /** Nothing but ON UPDATE CASCADE has changed them, so they follow their parents back in an undo. */
  readonly follows: boolean;
}

export interface TableDelta<T extends Relation = TableInfo> extends Change<T> {
  readonly rows: readonly DeltaRow[];
  /** Which write of the statement it belongs to; the main one is 0. */
  readonly origin?: number;
  readonly cascade?: CascadePath;
}

export type AnyDelta = TableDelta<Relation>;
export type Reader = (row: DeltaRow) => Cell;

export const idOf = (row: Pick<DeltaRow, "leaf" | "ctid">): string => `${row.leaf}${row.ctid}`;
export const levelOf = (delta: AnyDelta): number => delta.cascade?.level ?? 0;
export const countRows = (deltas: readonly AnyDelta[]): number =>
  deltas.reduce((sum, { rows }) => sum + rows.length, 0);

export function oldValue(change: Change<Relation>, column: string): Reader {
  const at = change.kept.indexOf(column);
  return (row) => row.before[at] ?? null;
}

export function newValue(change: Change<Relation>, column: string): Reader {
  const at = change.columns.indexOf(column);
  return at < 0 ? oldValue(change, column) : (row) => row.after[at] ?? null;
}

/** Tells whether a row stops having the values that it has in these columns. A new row always differs. */
export function differsIn(change: Change<Relation>, columns: readonly string[]): (row: DeltaRow) => boolean {
  if (change.operation !== "update") return () => true;
  const pairs = columns
    .filter((column) => change.columns.includes(column))
    .map((column) => [oldValue(change, column), newValue(change, column)] as const);
  return (row) => pairs.some(([before, after]) => before(row) !== after(row));
}

type DeletedRows = Change<Relation> & { readonly rows: readonly Pick<DeltaRow, "leaf" | "before">[] };

/** Rows deleted through a parent by inheritance, as a change for each table that stored some, with all its columns. */
export function byOwnTable<C extends DeletedRows>(change: C): C[] {
  const { table, operation, kept, children } = change;
  if (operation !== "delete" || !table.inherited) return [change];
  return [...groupedBy(change.rows, ({ leaf }) => leaf)].map(([oid, rows]) => {
    const own = children?.find((child) => child.oid === oid)?.columns ?? [];
    const whole = ({ before }: DeletedRows["rows"][number]): Cell[] => {
      const rest = own.length > 0 ? before[kept.length] : "()";
      if (!rest)
        throw unsupported(`a child of ${shown(table)} has columns that the role couldn't read, so they weren't kept`);
      return [...before.slice(0, kept.length), ...cellsOfRecord(rest, own.length)];
    };
    return {
      ...change,
      table: { ...table, oid },
      kept: [...kept, ...own],
      children: undefined,
      rows: rows.map((row) => ({ ...row, before: whole(row) })),
    };
  });
}

/** The rows of a delta that give up a key to which `link` may refer. `leaves` narrows them to some partitions. */
export function leaving<B extends AnyDelta>(delta: B, link: StoredForeignKey, leaves: readonly string[]): B {
  const differs = differsIn(delta, link.parent.columns);
  const covered = new Set<string | null>(leaves);
  return { ...delta, rows: delta.rows.filter((row) => covered.has(row.leaf) && differs(row)) };
}

/** Rows as a rehearsal wrote them. The values of `deferred` columns are only samples. */
export interface ShownDelta extends AnyDelta {
  /** Deferred columns whose samples hold but for the times and UUIDs in them. */
  readonly approximate?: readonly string[];
}
