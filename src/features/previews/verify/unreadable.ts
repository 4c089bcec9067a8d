// A role may write rows that it can't read back. If the server counted just the planned rows of a table, and no trigger
// could alter them, then they hold what was written.
import { type AnyDelta, countRows, type DeltaRow, newValue, oldValue } from "../changes/delta.ts";
import type { WritePlan } from "../changes/write-plan.ts";
import type { Observation, Unseen } from "../observe/observer.ts";
import { operationOf, type RowChange } from "../observe/search.ts";
import type { Image } from "../observe/versions.ts";
import { columnNames, columnOf, identityColumns, mayBeUnreadable, overlaps, reportedName } from "../tables/table.ts";

const writesOfKind = ({ deltas }: WritePlan, { table, operation }: Unseen): AnyDelta[] =>
  deltas.filter((delta) => !delta.cascade && reportedName(delta.table) === table && delta.operation === operation);

/** The planned writes to which unseen rows belong, where the role was known not to see them. */
export const unreadableWrites = (plan: WritePlan, part: Unseen): AnyDelta[] =>
  writesOfKind(plan, part).filter(({ table }) => mayBeUnreadable(table));

export function withUnreadableRows(plan: WritePlan, observation: Observation): Observation {
  const isAccountedFor = (part: Unseen): boolean => {
    const deltas = writesOfKind(plan, part);
    const isSeen = (change: RowChange): boolean =>
      reportedName(change.table) === part.table && operationOf(change) === part.operation;
    // Otherwise the rows could be read, and were only too many or too hard to find.
    const isKnown = deltas.every(
      ({ table, operation }) => !table.mayAlterRows && (table.hidden || operation === "insert"),
    );
    return countRows(deltas) === part.count && isKnown && !observation.changes.some(isSeen);
  };
  const accounted = observation.unseen.filter(isAccountedFor);
  return {
    ...observation,
    changes: [...observation.changes, ...accounted.flatMap((part) => writesOfKind(plan, part)).flatMap(asPlanned)],
    unseen: observation.unseen.filter((part) => !accounted.includes(part)),
  };
}

const INTEGER_TYPE = /^int[248]$/;

/** A column whose value isn't known reads as null, and is `hidden`. */
function asPlanned(delta: AnyDelta): RowChange[] {
  const { operation, rows } = delta;
  const names = columnNames(delta.table.columns);
  const known = operation === "insert" ? [] : delta.kept.filter((name) => !delta.deferred.includes(name));
  const table = { ...delta.table, hidden: names.filter((name) => !known.includes(name)) };
  const key = overlaps(identityColumns(table), delta.deferred) ? [] : identityColumns(table);
  const imageOf = (row: DeltaRow, value: typeof oldValue, leaf: string | null): Image => ({
    leaf: leaf ?? table.oid,
    ctid: row.ctid ?? "",
    version: row.version ?? "",
    cells: names.map((name) => value(delta, name)(row)),
    keyTexts: key.map((name) => {
      const cell = value(delta, name)(row);
      return cell === null || INTEGER_TYPE.test(columnOf(table, name).plain.name) ? cell : JSON.stringify(cell);
    }),
  });
  return rows.map((row) => ({
    table,
    before: operation === "insert" ? undefined : imageOf(row, oldValue, row.leaf),
    after: operation === "delete" ? undefined : imageOf(row, newValue, row.into),
  }));
}
