// Rows that change, and the way back from their text to typed values in SQL.
import type { Operation } from "../../../protocol/effect.ts";
import { ident, qualified } from "../../../sql/quote.ts";
import { groupedBy } from "../grouped.ts";
import {
  allOf,
  asText,
  type Bindings,
  type Cell,
  cellsOfRecord,
  collated,
  compare,
  equal,
  infix,
  type Name,
  record,
  shown,
} from "../queries/sql-text.ts";
import { unsupported } from "../refusals.ts";
import {
  columnOf,
  ownRows,
  type ReferentialAction,
  type Relation,
  type StoredForeignKey,
  type TableInfo,
} from "../tables/table.ts";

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
export function rowSet(bindings: Bindings, fields: readonly RowSetColumn[], oneByOne = false): string {
  const arrays = fields.map(({ cells }) => bindings.array(cells)).map((each) => (oneByOne ? `(select ${each})` : each));
  const typed = fields.map(
    ({ name, type, collation }, at) => `${collated(`c${at}::${qualified(type)}`, collation)} as ${ident(name)}`,
  );
  const names = fields.map((_, at) => `c${at}`);
  const unnested = arrays.map((each) => `pg_catalog.unnest(${each})`);
  const rarely = oneByOne ? ` where ${equal("n", infix("n", "+", 0))}` : "";
  return `(select n as afpsql_n, ${typed.join(", ")}
    from rows from (${unnested.join(", ")}) with ordinality u(${names.join(", ")}, n)${rarely})`;
}

/** The fields by which `matchesRow` finds the delta's rows. */
export function locators(delta: AnyDelta, value = oldValue): RowSetColumn[] {
  const { table, rows } = delta;
  const leaf = { name: "afpsql_leaf", type: builtIn("oid"), cells: rows.map((row) => row.leaf) };
  if (table.key.length === 0) {
    return [leaf, { name: "afpsql_ctid", type: builtIn("tid"), cells: rows.map((row) => row.ctid) }];
  }
  const columns = table.key.map(({ column }) => column);
  return [...rowSetColumns(delta, value, columns, "afpsql_k"), ...(table.inherited ? [leaf] : [])];
}

export function matchesRow(table: Relation, stored: string, wanted: string): string {
  const leaf = equal(`${stored}.tableoid`, `${wanted}.afpsql_leaf`);
  if (table.key.length === 0) return allOf([equal(`${stored}.ctid`, `${wanted}.afpsql_ctid`), leaf]);
  const key = table.key.map(({ column, operator }, at) =>
    compare(`${stored}.${ident(column)}`, operator, `${wanted}.afpsql_k${at}`),
  );
  return allOf(table.inherited ? [...key, leaf] : key);
}

export const allRows = (table: Relation): string => (table.inherited ? qualified(table) : ownRows(table));

/** Without a key a row is found by its place, which holds only as long as the table's file does. */
export function versionOf(table: Relation, stored: string): string {
  if (table.key.length > 0) return asText(`${stored}.xmin`);
  return `pg_catalog.concat(${stored}.xmin, '/', pg_catalog.pg_relation_filenode(${stored}.tableoid))`;
}

/** A hash of a row's values, by which an undo knows a row that was written again but holds what it held. */
export function digestOf({ columns, stamped = [] }: Relation, stored: string): string {
  const own = columns.filter(({ name, generated }) => !generated && !stamped.includes(name));
  const values = record(own.map(({ name }) => `${stored}.${ident(name)}`));
  return asText(`pg_catalog.hashtextextended(${asText(values)}, 0::bigint)`);
}

export const versions = ({ rows }: AnyDelta): RowSetColumn => ({
  name: "afpsql_version",
  type: builtIn("text"),
  cells: rows.map(({ version }) => version),
});

/** As `matchesRow`, for a row that nothing has written since. `wanted` also has the field `versions`. */
export const matchesUnchangedRow = (table: Relation, stored: string, wanted: string): string =>
  allOf([matchesRow(table, stored, wanted), equal(versionOf(table, stored), `${wanted}.afpsql_version`)]);

/** The rows of a delta that give up a key to which `link` may refer. `leaves` narrows them to some partitions. */
export function leaving<B extends AnyDelta>(delta: B, link: StoredForeignKey, leaves: readonly string[]): B {
  const differs = differsIn(delta, link.parent.columns);
  const covered = new Set<string | null>(leaves);
  return { ...delta, rows: delta.rows.filter((row) => covered.has(row.leaf) && differs(row)) };
}

/** Matches the child rows `c` of a link with parents `p` whose old keys are in `afpsql_old…`. */
export function refersTo({ child, operators }: StoredForeignKey): string {
  return allOf(
    operators.map((each, at) => compare(`p.afpsql_old${at}`, each, `c.${ident(child.columns[at] as string)}`)),
  );
}

/** A FROM clause that pairs the rows of `parents` with the child rows that refer to them now. */
export function attachedRows(bindings: Bindings, parents: AnyDelta, link: StoredForeignKey): string {
  const keys = rowSet(bindings, rowSetColumns(parents, oldValue, link.parent.columns, "afpsql_old"));
  return `${keys} p join ${ownRows(link.child)} c on ${refersTo(link)}`;
}
