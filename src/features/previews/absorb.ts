// Enters the rows that a foreign key reaches into the ledger, where some may have been changed already.
import { type Batch, differsIn, idOf, levelOf, newValue, oldValue, type Reach, type Row } from "./batch.ts";
import { type ForeignKey, overlaps } from "./catalog/table.ts";
import { changeOf } from "./change.ts";
import { groupedBy } from "./grouped.ts";
import { interferenceWith } from "./interference.ts";
import type { Entry, Ledger } from "./ledger.ts";
import { unsupported } from "./refusals.ts";
import { shown } from "./sql-text.ts";

/** Rows as the database shows them attached through one key, and what that key would do to them. */
export type Children = Batch & { readonly reach: Reach };

export function absorb(ledger: Ledger, key: ForeignKey, children: Children): void {
  if (setsOffWithoutRows(children)) ledger.add({ ...children, rows: [] });
  const attached = children.rows
    .map((row) => ({ row, last: ledger.history(idOf(row)).at(-1) }))
    .filter(({ row, last }) => !last || isStillAttached(last, key, { batch: children, row }));
  for (const [earlier, group] of groupedBy(attached, ({ last }) => last?.batch)) {
    const reach = {
      ...children.reach,
      via: [...(earlier?.reach?.via ?? []), key.oid],
      follows: children.reach.follows && (!earlier || earlier.reach?.follows === true),
    };
    const pairs = group.map(({ last, row }) => [last?.row ?? row, row] as const);
    const isAgain = earlier && children.operation === "update";
    ledger.add({
      ...(isAgain ? merged(earlier, children, pairs) : { ...children, rows: pairs.map(([, row]) => row) }),
      reach,
    });
  }
}

/** A key's action is a statement of its own, which fires these even if it finds no row. */
function setsOffWithoutRows(children: Children): boolean {
  const { triggers, rules } = interferenceWith([{ ...children, rows: [] }]);
  return rules.length > 0 || triggers.some(({ perRow }) => !perRow);
}

function isStillAttached(last: Entry, key: ForeignKey, next: Entry): boolean {
  const via = last.batch.reach?.via ?? [];
  const isDeleted = last.batch.operation === "delete";
  // A key that comes round again with nothing new has ended its cycle.
  if (via.includes(key.oid)) return !isDeleted && (next.batch.operation === "delete" || adds(last, next));
  const hasLeft = differsIn(last.batch, key.child.columns)(last.row);
  if (levelOf(last.batch) === levelOf(next.batch)) {
    // Within a level the keys act in no fixed order, so neither may keep the other from a different result.
    const rival = next.batch.table.foreignKeys.find(({ oid }) => oid === via.at(-1))?.child.columns ?? [];
    const preempts =
      next.batch.operation === "update" &&
      overlaps(next.batch.columns, rival) &&
      differsIn(next.batch, rival)(next.row);
    const agree = next.batch.operation === last.batch.operation && !adds(last, next);
    if (((hasLeft && !isDeleted) || preempts) && !agree) {
      throw unsupported(
        `two foreign keys share a column of ${shown(key.child)}, and their order would decide what happens`,
      );
    }
  }
  return !hasLeft;
}

/** Tells whether the second change gives a row any value that it doesn't have after the first. */
function adds(first: Entry, second: Entry): boolean {
  return second.batch.columns.some((name) => {
    const now = first.batch.columns.includes(name)
      ? newValue(first.batch, name)(first.row)
      : oldValue(second.batch, name)(second.row);
    return newValue(second.batch, name)(second.row) !== now;
  });
}

/** Two updates of the same rows as one. */
function merged(first: Batch, second: Batch, pairs: readonly (readonly [Row, Row])[]): Batch {
  const both = (list: "written" | "deferred" | "kept"): string[] => [...new Set([...first[list], ...second[list]])];
  const change = { ...changeOf(second.table, "update", both("written"), both("deferred")), kept: both("kept") };
  const rows = pairs.map(([earlier, row]) => {
    const cells = (value: typeof oldValue, list: "kept" | "columns"): Row["before"] =>
      change[list].map((name) =>
        second[list].includes(name) ? value(second, name)(row) : value(first, name)(earlier),
      );
    const into = row.into === row.leaf ? earlier.into : row.into;
    return { ...row, into, before: cells(oldValue, "kept"), after: cells(newValue, "columns") };
  });
  return { ...change, rows };
}
