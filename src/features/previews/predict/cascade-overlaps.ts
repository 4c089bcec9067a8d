// Adds a cascade's rows to the change log. The database shows them as they were before the statement, so a row that the
// statement or another cascade has changed already may no longer be attached, or may be changed a second time.
import type { ChangeLog, LoggedRow } from "../changes/change-log.ts";
import { changeOf } from "../changes/columns.ts";
import {
  type CascadePath,
  type Change,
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
import { type Cell, shown } from "../queries/sql-text.ts";
import { unsupported } from "../refusals.ts";
import type { ForeignKeyInfo } from "../tables/table.ts";

/** Rows as the database shows them attached through one key, and what that key would do to them. */
export type Children = TableDelta & { readonly cascade: CascadePath };

/** A child row, with the latest change that the log has for it. */
interface Child {
  readonly row: DeltaRow;
  readonly last?: LoggedRow;
}

export function logCascade(log: ChangeLog, key: ForeignKeyInfo, children: Children): void {
  if (firesWithoutRows(children)) log.add({ ...children, rows: [] });
  const attached = children.rows
    .map((row): Child => ({ row, last: log.history(idOf(row)).at(-1) }))
    .filter(({ row, last }) => !last || isStillAttached(key, last, { delta: children, row }));
  for (const [earlier, group] of groupedBy(attached, ({ last }) => last?.delta)) {
    const delta =
      earlier && children.operation === "update"
        ? mergeUpdates(earlier, children, group)
        : { ...children, rows: group.map(({ row }) => row) };
    log.add({ ...delta, cascade: pathThrough(key, children.cascade, earlier) });
  }
}

function pathThrough(key: ForeignKeyInfo, path: CascadePath, earlier: TableDelta | undefined): CascadePath {
  return {
    ...path,
    via: [...(earlier?.cascade?.via ?? []), key.oid],
    follows: path.follows && (!earlier || earlier.cascade?.follows === true),
  };
}

/** A key's action is a statement of its own, which fires rules and statement triggers even if it finds no row. */
function firesWithoutRows(children: Children): boolean {
  const { triggers, rules } = sideEffectsOf([{ ...children, rows: [] }]);
  return rules.length > 0 || triggers.some(({ perRow }) => !perRow);
}

/** Tells whether `key` still finds a row after its `last` change, and so makes the `next` one. */
function isStillAttached(key: ForeignKeyInfo, last: LoggedRow, next: LoggedRow): boolean {
  if (last.delta.cascade?.via.includes(key.oid)) {
    // A key that comes round again with nothing new has ended its cycle.
    return last.delta.operation !== "delete" && (next.delta.operation === "delete" || addsValues(last, next));
  }
  // Within a level the keys act in no fixed order.
  if (levelOf(last.delta) === levelOf(next.delta) && dependsOnOrder(key, last, next)) {
    throw unsupported(
      `two foreign keys share a column of ${shown(key.child)}, and their order would decide what happens`,
    );
  }
  return !differsIn(last.delta, key.child.columns)(last.row);
}

/** Tells whether either change would detach the row from the other's key, and so keep it from a different result. */
function dependsOnOrder(key: ForeignKeyInfo, last: LoggedRow, next: LoggedRow): boolean {
  const lastKey = next.delta.table.foreignKeys.find(({ oid }) => oid === last.delta.cascade?.via.at(-1));
  const agree = next.delta.operation === last.delta.operation && !addsValues(last, next);
  return !agree && (detaches(last, key) || (lastKey !== undefined && detaches(next, lastKey)));
}

const detaches = ({ delta, row }: LoggedRow, { child }: ForeignKeyInfo): boolean =>
  delta.operation !== "delete" && differsIn(delta, child.columns)(row);

/** Tells whether the second change gives a row any value that it doesn't have after the first. */
function addsValues(first: LoggedRow, second: LoggedRow): boolean {
  return second.delta.columns.some((name) => {
    const now = first.delta.columns.includes(name)
      ? newValue(first.delta, name)(first.row)
      : oldValue(second.delta, name)(second.row);
    return newValue(second.delta, name)(second.row) !== now;
  });
}

const union = (some: readonly string[], others: readonly string[]): string[] => [...new Set([...some, ...others])];

/** Two updates of the same rows as one. Where both have a column, the second's value counts. */
function mergeUpdates(first: Change, second: Change, children: readonly Child[]): TableDelta {
  const written = union(first.written, second.written);
  const deferred = union(first.deferred, second.deferred);
  const change = { ...changeOf(second.table, "update", written, deferred), kept: union(first.kept, second.kept) };
  const rows = children.map(({ row, last }): DeltaRow => {
    const earlier = last?.row ?? row;
    const oldCell = (name: string): Cell =>
      second.kept.includes(name) ? oldValue(second, name)(row) : oldValue(first, name)(earlier);
    const newCell = (name: string): Cell =>
      second.columns.includes(name) ? newValue(second, name)(row) : newValue(first, name)(earlier);
    const into = row.into === row.leaf ? earlier.into : row.into;
    return { ...row, into, before: change.kept.map(oldCell), after: change.columns.map(newCell) };
  });
  return { ...change, rows };
}
