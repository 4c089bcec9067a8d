import type { Reply, Statement } from "../../../db/statement.ts";
import type { SqlErrorFields } from "../../../protocol/errors.ts";
import { type Batch, type Change, type Field, fieldsOf, newValue, type Row, rowSet } from "../batch.ts";
import { columnOf, overlaps } from "../catalog/table.ts";
import { columnsSetBy, triggersOf } from "../catalog/triggers.ts";
import type { Bindings, Cell } from "../sql-text.ts";

/** A constraint that the write would break. */
export interface Finding {
  readonly error: SqlErrorFields;
  /** When PostgreSQL would notice: 0 as it writes the statement's rows, 1 for their foreign keys, 2 a level on… */
  readonly phase: number;
  /** The number of the row within its phase. */
  readonly row: number;
  /** Whether it happens depends on the order in which rows or foreign keys are handled. */
  readonly byOrder?: boolean;
}

export interface Check {
  readonly statement: Statement;
  judge(reply: Reply): Finding | undefined;
}

export const AT_COMMIT = Number.MAX_SAFE_INTEGER;

export const listed = (cells: readonly Cell[]): string => cells.map((cell) => cell ?? "null").join(", ");

/** Tells whether the new values of all these columns are known, and no trigger is known to replace one. */
export function knows(change: Change, names: readonly string[]): boolean {
  const { table, operation, written, columns, kept, deferred } = change;
  const unknown = [...deferred, ...columnsSetBy(triggersOf(table, operation, written))];
  return !overlaps(names, unknown) && names.every((name) => columns.includes(name) || kept.includes(name));
}

/** The batches with only the rows that pass their test, less those left empty. */
export function narrowed(batches: readonly Batch[], testFor: (batch: Batch) => (row: Row) => boolean): Batch[] {
  return batches
    .map((batch) => ({ ...batch, rows: batch.rows.filter(testFor(batch)) }))
    .filter(({ rows }) => rows.length > 0);
}

/** The new values of one table's batches, one after the other, as a row set. */
export function newRows(
  bindings: Bindings,
  batches: readonly Batch[],
  columns: readonly string[],
  prefix?: string,
): string {
  const parts = batches.map((batch) => fieldsOf(batch, newValue, columns, prefix));
  const fields = columns.map((column, at) => ({
    ...(parts[0]?.[at] as Field),
    collation: columnOf((batches[0] as Batch).table, column).collation,
    cells: parts.flatMap((part) => part[at]?.cells ?? []),
  }));
  return rowSet(bindings, fields);
}

/** The rows in the order of `newRows`, each with its batch. */
export const entriesOf = (batches: readonly Batch[]): { batch: Batch; row: Row }[] =>
  batches.flatMap((batch) => batch.rows.map((row) => ({ batch, row })));
