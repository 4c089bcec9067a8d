// Holds what an apply really wrote against what a proposal showed.
import type { Effect } from "../../../protocol/effect.ts";
import { type AnyBatch, countRows, newValue, oldValue, type Row } from "../batch.ts";
import { identityOf, reportedName } from "../catalog/table.ts";
import { groupedBy } from "../grouped.ts";
import type { Plan } from "../plan.ts";
import type { Cell } from "../sql-text.ts";
import type { Actual } from "./actual.ts";

/** Rows as a rehearsal wrote them. The values of `deferred` columns are only samples. */
export interface ShownBatch extends AnyBatch {
  /** Deferred columns whose samples hold but for the times and UUIDs in them. */
  readonly approximate?: readonly string[];
}

const MOMENT = /\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?/.source;
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/.source;
const FLEETING = new RegExp(`${MOMENT}|${UUID}`, "g");

export const withoutFleeting = (cell: Cell): Cell => cell?.replace(FLEETING, "?") ?? null;

/** One operation on one table. */
export const kindOf = ({ table, operation }: AnyBatch): string => `${reportedName(table)} ${table.oid} ${operation}`;

type Marks = Pick<ShownBatch, "deferred" | "approximate">;

/** Two rows have the same text if the same row went from the same values to the same values, marked columns aside. */
function describer(batch: AnyBatch, { deferred, approximate = [] }: Marks): (row: Row) => string {
  const { table, operation, kept, columns } = batch;
  if (operation === "delete") return (row) => JSON.stringify([kept, row.before]);
  const key = operation === "insert" ? [] : identityOf(table).map((name) => oldValue(batch, name));
  const fields = columns
    .filter((name) => !deferred.includes(name) || approximate.includes(name))
    .map((name) => ({ name, was: oldValue(batch, name), is: newValue(batch, name), isRough: deferred.includes(name) }));
  return (row) => {
    const changes = fields
      .filter(({ was, is }) => was(row) !== is(row))
      .map(({ name, was, is, isRough }) => (isRough ? [name, withoutFleeting(is(row))] : [name, was(row), is(row)]));
    return JSON.stringify([key.map((read) => read(row)), changes]);
  };
}

/** Each shown row must stand for a row of its own. Those with the fewest marks choose first. */
function hasSameRows(shown: readonly ShownBatch[], actual: readonly AnyBatch[]): boolean {
  if (countRows(shown) !== countRows(actual)) return false;
  const taken = new Set<Row>();
  const freedom = ({ deferred, approximate = [] }: Marks): number => 2 * deferred.length - approximate.length;
  return shown
    .toSorted((one, other) => freedom(one) - freedom(other))
    .every((batch) => {
      const candidates = actual
        .filter((other) => kindOf(other) === kindOf(batch))
        .flatMap((other) => {
          const describe = describer(other, batch);
          return other.rows.filter((row) => !taken.has(row)).map((row) => ({ row, text: describe(row) }));
        });
      const byText = groupedBy(candidates, ({ text }) => text);
      return batch.rows.map(describer(batch, batch)).every((text) => {
        const found = byText.get(text)?.pop();
        return found && taken.add(found.row);
      });
    });
}

/** What the effect says of the rows that it doesn't hold. */
const gapsIn = ({ cascades, warnings }: Effect): string =>
  JSON.stringify([
    cascades.flatMap(({ table, operation, unseen }) => (unseen ? `${table} ${operation} ${unseen}` : [])).sort(),
    warnings.filter(({ code }) => code === "uncounted").length,
  ]);

/** `effect` is that of `actual`. */
export function isAsShown(plan: Plan, shown: Effect, actual: Actual, effect: Effect): boolean {
  if (!plan.rehearsed) return actual.isAsPredicted;
  return gapsIn(shown) === gapsIn(effect) && hasSameRows(plan.rehearsed, actual.batches);
}
