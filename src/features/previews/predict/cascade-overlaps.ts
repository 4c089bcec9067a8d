// Enters the rows that a foreign key reaches into the change log, where some may have been changed already.

import type { ChangeLog, LoggedRow } from "../changes/change-log.ts";
import { changeOf } from "../changes/columns.ts";
import {
  type CascadePath,
  type DeltaRow,
  differsIn,
  idOf,
  levelOf,
  newValue,
  oldValue,
  type TableDelta,
} from "../changes/delta.ts";
import { sideEffectsOf } from "../changes/side-effects.ts";
import { groupedBy } from "../grouped.ts";
import { shown } from "../queries/sql-text.ts";
import { unsupported } from "../refusals.ts";
import { type ForeignKeyInfo, overlaps } from "../tables/table.ts";

/** Rows as the database shows them attached through one key, and what that key would do to them. */
export type Children = TableDelta & { readonly cascade: CascadePath };

export function logCascade(log: ChangeLog, key: ForeignKeyInfo, children: Children): void {
  if (setsOffWithoutRows(children)) log.add({ ...children, rows: [] });
  const attached = children.rows
    .map((row) => ({ row, last: log.history(idOf(row)).at(-1) }))
    .filter(({ row, last }) => !last || isStillAttached(last, key, { delta: children, row }));
  for (const [earlier, group] of groupedBy(attached, ({ last }) => last?.delta)) {
    const cascade = {
      ...children.cascade,
      via: [...(earlier?.cascade?.via ?? []), key.oid],
      follows: children.cascade.follows && (!earlier || earlier.cascade?.follows === true),
    };
    const pairs = group.map(({ last, row }) => [last?.row ?? row, row] as const);
    const isAgain = earlier && children.operation === "update";
    log.add({
      ...(isAgain ? merged(earlier, children, pairs) : { ...children, rows: pairs.map(([, row]) => row) }),
      cascade,
    });
  }
}

/** A key's action is a statement of its own, which fires these even if it finds no row. */
function setsOffWithoutRows(children: Children): boolean {
  const { triggers, rules } = sideEffectsOf([{ ...children, rows: [] }]);
  return rules.length > 0 || triggers.some(({ perRow }) => !perRow);
}

function isStillAttached(last: LoggedRow, key: ForeignKeyInfo, next: LoggedRow): boolean {
  const via = last.delta.cascade?.via ?? [];
  const isDeleted = last.delta.operation === "delete";
  // A key that comes round again with nothing new has ended its cycle.
  if (via.includes(key.oid)) return !isDeleted && (next.delta.operation === "delete" || adds(last, next));
  const hasLeft = differsIn(last.delta, key.child.columns)(last.row);
  if (levelOf(last.delta) === levelOf(next.delta)) {
    // Within a level the keys act in no fixed order, so neither may keep the other from a different result.
    const rival = next.delta.table.foreignKeys.find(({ oid }) => oid === via.at(-1))?.child.columns ?? [];
    const preempts =
      next.delta.operation === "update" &&
      overlaps(next.delta.columns, rival) &&
      differsIn(next.delta, rival)(next.row);
    const agree = next.delta.operation === last.delta.operation && !adds(last, next);
    if (((hasLeft && !isDeleted) || preempts) && !agree) {
      throw unsupported(
        `two foreign keys share a column of ${shown(key.child)}, and their order would decide what happens`,
      );
    }
  }
  return !hasLeft;
}

/** Tells whether the second change gives a row any value that it doesn't have after the first. */
function adds(first: LoggedRow, second: LoggedRow): boolean {
  return second.delta.columns.some((name) => {
    const now = first.delta.columns.includes(name)
      ? newValue(first.delta, name)(first.row)
      : oldValue(second.delta, name)(second.row);
    return newValue(second.delta, name)(second.row) !== now;
  });
}

/** Two updates of the same rows as one. */
function merged(first: TableDelta, second: TableDelta, pairs: readonly (readonly [DeltaRow, DeltaRow])[]): TableDelta {
  const both = (list: "written" | "deferred" | "kept"): string[] => [...new Set([...first[list], ...second[list]])];
  const change = { ...changeOf(second.table, "update", both("written"), both("deferred")), kept: both("kept") };
  const rows = pairs.map(([earlier, row]) => {
    const cells = (value: typeof oldValue, list: "kept" | "columns"): DeltaRow["before"] =>
      change[list].map((name) =>
        second[list].includes(name) ? value(second, name)(row) : value(first, name)(earlier),
      );
    const into = row.into === row.leaf ? earlier.into : row.into;
    return { ...row, into, before: cells(oldValue, "kept"), after: cells(newValue, "columns") };
  });
  return { ...change, rows };
}
