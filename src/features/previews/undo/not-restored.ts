// The warnings that name what an undo leaves as it is.
import type { Effect, Warning } from "../../../protocol/effect.ts";
import { type Change, countRows, type TableDelta } from "../changes/delta.ts";
import { notRestored } from "../changes/effect.ts";
import { shown } from "../queries/sql-text.ts";
import { reportedName } from "../tables/table.ts";
import { columnsSetBy, triggersOf } from "../tables/triggers.ts";
import { isOnlyAppended } from "../verify/actual-effect.ts";

/** Sequence values, and the rows that triggers appended, less those that are `removed` with their parents. */
export function leftBehind(effect: Effect, removed: readonly TableDelta[]): Warning[] {
  const drewValues = effect.warnings.some(({ code }) => code === "deferred_default");
  const appended = effect.cascades.flatMap(({ table, row_count }) => {
    const staying = row_count - countRows(removed.filter((delta) => reportedName(delta.table) === table));
    return isOnlyAppended(table, effect) && staying > 0
      ? `${staying} row(s) that triggers or rules appended to ${table} stay`
      : [];
  });
  return [...(drewValues ? ["sequence values that the apply drew stay used"] : []), ...appended].map(notRestored);
}

/** The columns to which an inverse change can't give their old values. */
export function lostColumns({ table, operation, written, deferred }: Change): Warning[] {
  if (operation === "delete") return [];
  // What a trigger stamps on an insert is put right by an update, unless it is stamped then too.
  const stampsOf = (fired: typeof operation): string[] =>
    columnsSetBy(triggersOf(table, fired, written).filter(({ onlyStamps }) => onlyStamps));
  const stamped = stampsOf("update").filter((column) => stampsOf(operation).includes(column));
  return [
    ...stamped.map((column) => notRestored(`${column} of ${reportedName(table)}, which a trigger sets`)),
    ...deferred.map((column) => notRestored(`${column} of ${shown(table)}, which the receipt doesn't hold`)),
  ];
}
