// Where no trigger fires, the server's counters alone can prove that an apply wrote the predicted rows and no others.

import type { WritePlan } from "../changes/write-plan.ts";
import { type Baseline, COUNTER, type Counts, NO_COUNTS, rootOf, type TableTally } from "../observe/counters.ts";
import { shown } from "../queries/sql-text.ts";
import { reportedName } from "../tables/table.ts";

interface Expected extends Counts {
  /** The name that a policy was given for the table. A child by inheritance goes by its parent's. */
  readonly name?: string;
}

/** For each table that stores rows, by its OID. A row that changes partition counts as a delete and an insert. */
function expectedCounts({ deltas }: WritePlan): Map<string | null, Expected> {
  const expected = new Map<string | null, { -readonly [Field in keyof Expected]: Expected[Field] }>();
  for (const { table, operation, rows } of deltas) {
    const count = (leaf: string | null, counter: keyof Counts): void => {
      const counts = expected.get(leaf) ?? { ...NO_COUNTS, name: table.inherited ? undefined : reportedName(table) };
      counts[counter]++;
      expected.set(leaf, counts);
    };
    for (const { leaf, into } of rows) {
      if (operation === "update" && into === leaf) count(leaf, "updated");
      else {
        if (operation !== "insert") count(leaf, "deleted");
        if (operation !== "delete") count(into, "inserted");
      }
    }
  }
  return expected;
}

/** Without counters, it has to do that no other table was locked for writing. */
export function countsAreAsPlanned(plan: WritePlan, written: readonly TableTally[], { isCounting }: Baseline): boolean {
  const expected = expectedCounts(plan);
  return (
    written.length === expected.size &&
    written.every((tally) => {
      const counts = expected.get(tally.oid);
      if (!counts || (counts.name && counts.name !== shown(rootOf(tally)))) return false;
      return !isCounting || Object.values(COUNTER).every((counter) => tally[counter] === counts[counter]);
    })
  );
}
