// Holds what an apply really wrote against what a proposal showed.
import type { Effect } from "../../../protocol/effect.ts";
import { type AnyDelta, countRows, type DeltaRow, newValue, oldValue, type ShownDelta } from "../changes/delta.ts";
import type { WritePlan } from "../changes/write-plan.ts";
import { groupedBy } from "../grouped.ts";
import type { Cell } from "../queries/sql-text.ts";
import { identityColumns, reportedName } from "../tables/table.ts";
import type { Actual } from "./actual.ts";
import { amountBetween, counterColumns } from "./amounts.ts";

const MOMENT = /\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?/.source;
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/.source;
const FLEETING = new RegExp(`${MOMENT}|${UUID}`, "g");

export const withoutFleeting = (cell: Cell): Cell => cell?.replace(FLEETING, "?") ?? null;

/** One operation on one table. */
export const tableOperation = ({ table, operation }: AnyDelta): string =>
  `${reportedName(table)} ${table.oid} ${operation}`;

/** Two rows have the same text if the same row went from the same values to the same values, marked columns aside. */
function describer(delta: AnyDelta, shown: ShownDelta): (row: DeltaRow) => string {
  const { deferred, approximate = [] } = shown;
  const { table, operation, kept, columns } = delta;
  if (operation === "delete") return (row) => JSON.stringify([kept, row.before]);
  const key = operation === "insert" ? [] : identityColumns(table).map((name) => oldValue(delta, name));
  const fields = columns
    .filter((name) => !deferred.includes(name) || approximate.includes(name))
    .map((name) => ({ name, was: oldValue(delta, name), is: newValue(delta, name) }));
  const counters = counterColumns(shown);
  const describe = (name: string, was: Cell, is: Cell): Cell[] => {
    if (deferred.includes(name)) return [name, withoutFleeting(is)];
    const amount = counters.includes(name) && amountBetween(was, is);
    return amount ? [name, amount] : [name, was, is];
  };
  return (row) => {
    const changes = fields
      .filter(({ was, is }) => was(row) !== is(row))
      .map(({ name, was, is }) => describe(name, was(row), is(row)));
    return JSON.stringify([key.map((read) => read(row)), changes]);
  };
}

/** Each shown row must stand for a row of its own. Those with the fewest marks choose first. */
function hasSameRows(shown: readonly ShownDelta[], actual: readonly AnyDelta[], mayLack: boolean): boolean {
  if (!mayLack && countRows(shown) !== countRows(actual)) return false;
  const taken = new Set<DeltaRow>();
  const freedom = ({ deferred, approximate = [] }: ShownDelta): number => 2 * deferred.length - approximate.length;
  for (const delta of shown.toSorted((one, other) => freedom(one) - freedom(other))) {
    const candidates = actual
      .filter((other) => tableOperation(other) === tableOperation(delta))
      .flatMap((other) => {
        const describe = describer(other, delta);
        return other.rows.filter((row) => !taken.has(row)).map((row) => ({ row, text: describe(row) }));
      });
    const byText = groupedBy(candidates, ({ text }) => text);
    for (const text of delta.rows.map(describer(delta, delta))) {
      const found = byText.get(text)?.pop();
      if (found) taken.add(found.row);
    }
  }
  return taken.size === countRows(actual);
}

/** What the effect says of the rows that it doesn't hold. */
const gapsIn = ({ table, unseen, cascades, warnings }: Effect): string =>
  JSON.stringify([
    unseen ? `${table} ${unseen}` : null,
    cascades.flatMap(({ table, operation, unseen }) => (unseen ? `${table} ${operation} ${unseen}` : [])).sort(),
    warnings.filter(({ code }) => code === "uncounted").length,
  ]);

/** `effect` is that of `actual`. With `mayLack`, some of the rehearsed rows may have stayed unwritten. */
export function isAsShown(plan: WritePlan, shown: Effect, actual: Actual, effect: Effect, mayLack = false): boolean {
  if (!plan.rehearsed) return actual.isAsPredicted;
  return gapsIn(shown) === gapsIn(effect) && hasSameRows(plan.rehearsed, actual.deltas, mayLack);
}
