// Finds the values that only the apply will settle, such as clock stamps and drawn ids: they differ between two runs.
import { type DeltaRow, newValue, oldValue, type ShownDelta } from "../changes/delta.ts";
import { groupedBy } from "../grouped.ts";
import type { Cell } from "../queries/sql-text.ts";
import { identityColumns } from "../tables/table.ts";
import type { ActualDelta } from "./actual.ts";
import { tableOperation, withoutFleeting } from "./shown.ts";

/** A time in whole seconds, or an epoch. */
const COARSE_TIME = /\d\d:\d\d:\d\d(?!\.\d{3})|\b[12]\d{9}\b/;

/** Two runs within one second could not tell such a stamp from a constant. */
export const mayHoldCoarseTime = (deltas: readonly ActualDelta[]): boolean =>
  deltas.some(({ rows }) => rows.some(({ after }) => after.some((cell) => COARSE_TIME.test(cell ?? ""))));

/** What the other run wrote to a column in place of a row's value. Undefined if there is nothing to compare with. */
type Counterparts = (
  row: DeltaRow,
) => { readonly exact: ReadonlySet<Cell>; readonly rough: ReadonlySet<Cell> } | undefined;

const valueSets = (cells: readonly Cell[]): NonNullable<ReturnType<Counterparts>> => ({
  exact: new Set(cells),
  rough: new Set(cells.map(withoutFleeting)),
});

/** New rows can't be paired between runs, so any of them may be the counterpart. An existing row is known by its key. */
function counterparts(delta: ActualDelta, others: readonly ActualDelta[], column: string): Counterparts {
  if (delta.operation === "insert") {
    const values = valueSets(others.flatMap((other) => other.rows.map(newValue(other, column))));
    return () => (others.length > 0 ? values : undefined);
  }
  const changeIn = (of: ActualDelta): ((row: DeltaRow) => { key: string; was: Cell; is: Cell }) => {
    const key = identityColumns(of.table).map((name) => oldValue(of, name));
    const [was, is] = [oldValue(of, column), newValue(of, column)];
    return (row) => ({ key: JSON.stringify(key.map((read) => read(row))), was: was(row), is: is(row) });
  };
  const earlier = new Map(others.flatMap((other) => other.rows.map(changeIn(other))).map((each) => [each.key, each]));
  const changeOf = changeIn(delta);
  return (row) => {
    const { key, was, is } = changeOf(row);
    const other = earlier.get(key);
    // A value that another session changed between the runs says nothing about the trigger, unless that stamps it.
    const isTelling = other && (other.was === was || (is !== was && withoutFleeting(other.is) === withoutFleeting(is)));
    return isTelling ? valueSets([other.is]) : undefined;
  };
}

/** The rows of the later run, split by which of their columns are marked. */
export function withMarks(earlier: readonly ActualDelta[], later: readonly ActualDelta[]): ShownDelta[] {
  return later.flatMap(({ unsettled, ...shown }) => {
    const delta = { ...shown, unsettled };
    const others = earlier.filter((other) => tableOperation(other) === tableOperation(delta));
    const columns = delta.columns.map((name) => ({
      name,
      read: newValue(delta, name),
      counterpartsOf: counterparts(delta, others, name),
    }));
    const marksOf = (row: DeltaRow): string => {
      const [deferred, approximate]: [string[], string[]] = [[], []];
      for (const { name, read, counterpartsOf } of columns) {
        const found = counterpartsOf(row);
        if (unsettled.includes(name)) deferred.push(name);
        else if (found && !found.exact.has(read(row))) {
          deferred.push(name);
          if (found.rough.has(withoutFleeting(read(row)))) approximate.push(name);
        }
      }
      return JSON.stringify({ deferred, approximate });
    };
    return [...groupedBy(delta.rows, marksOf)].map(([marks, rows]) => ({ ...shown, ...JSON.parse(marks), rows }));
  });
}
