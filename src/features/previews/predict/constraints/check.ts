import type { Reply, Statement } from "../../../../db/statement.ts";
import type { SqlErrorFields } from "../../../../protocol/errors.ts";
import type { Blocker } from "../../../../protocol/frames.ts";
import { type Change, type DeltaRow, newValue, type TableDelta } from "../../changes/delta.ts";
import { type RowSetColumn, rowSet, rowSetColumns } from "../../queries/row-set.ts";
import type { Bindings, Cell } from "../../queries/sql-text.ts";
import { columnOf, overlaps } from "../../tables/table.ts";
import { columnsSetBy, triggersOf } from "../../tables/triggers.ts";

/** A constraint that the write would break. */
export interface Violation {
  readonly error: SqlErrorFields;
  readonly blocker?: Blocker;
  /** When PostgreSQL would notice: 0 as it writes the statement's rows, 1 for their foreign keys, 2 a level on… */
  readonly phase: number;
  /** The number of the row within its phase. */
  readonly row: number;
  /** Whether it happens depends on the order in which rows or foreign keys are handled. */
  readonly byOrder?: boolean;
}

export interface ConstraintCheck {
  readonly statement: Statement;
  judge(reply: Reply): Violation | undefined;
}

export const AT_COMMIT = Number.MAX_SAFE_INTEGER;

export const listed = (cells: readonly Cell[]): string => cells.map((cell) => cell ?? "null").join(", ");

/** Tells whether the new values of all these columns are known, and no trigger is known to replace one. */
export function knows(change: Change, names: readonly string[]): boolean {
  const { table, operation, written, columns, kept, deferred } = change;
  const unknown = [...deferred, ...columnsSetBy(triggersOf(table, operation, written))];
  return !overlaps(names, unknown) && names.every((name) => columns.includes(name) || kept.includes(name));
}

/** The deltas with only the rows that pass their test, less those left empty. */
export function narrowed(
  deltas: readonly TableDelta[],
  testFor: (delta: TableDelta) => (row: DeltaRow) => boolean,
): TableDelta[] {
  return deltas
    .map((delta) => ({ ...delta, rows: delta.rows.filter(testFor(delta)) }))
    .filter(({ rows }) => rows.length > 0);
}

/** The new values of one table's deltas, one after the other, as a row set. */
export function newRows(
  bindings: Bindings,
  deltas: readonly TableDelta[],
  columns: readonly string[],
  prefix?: string,
): string {
  const parts = deltas.map((delta) => rowSetColumns(delta, newValue, columns, prefix));
  const fields = columns.map((column, at) => ({
    ...(parts[0]?.[at] as RowSetColumn),
    collation: columnOf((deltas[0] as TableDelta).table, column).collation,
    cells: parts.flatMap((part) => part[at]?.cells ?? []),
  }));
  return rowSet(bindings, fields);
}

/** The rows in the order of `newRows`, each with its delta. */
export const rowsWithDeltas = (deltas: readonly TableDelta[]): { delta: TableDelta; row: DeltaRow }[] =>
  deltas.flatMap((delta) => delta.rows.map((row) => ({ delta, row })));
