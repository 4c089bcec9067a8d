// Unique indexes and exclusion constraints.
import { rowsOf } from "../../../../db/statement.ts";
import type { SqlErrorFields } from "../../../../protocol/errors.ts";
import { ident, qualified } from "../../../../sql/quote.ts";
import type { ChangeLog, LoggedRow } from "../../changes/change-log.ts";
import { type DeltaRow, differsIn, idOf, levelOf, type TableDelta } from "../../changes/delta.ts";
import { groupedBy } from "../../grouped.ts";
import { bound, type Cell, cellArray, equal, oidOf } from "../../queries/sql-text.ts";
import {
  type Index,
  type MemberTable,
  mayBeUnreadable,
  memberOf,
  ownRows,
  type TableInfo,
} from "../../tables/table.ts";
import { AT_COMMIT, type ConstraintCheck, knows, listed, narrowed, newRows, rowsWithDeltas } from "./check.ts";
import { conflictsOn, indexed, repeats } from "./unique-conflicts.ts";

interface UniqueConflict {
  readonly n: number;
  /** The stored row that is in the way, or null if it is an earlier one of the new rows. */
  readonly other: string | null;
  readonly key: readonly Cell[];
}

/** Tells whether a row gets a new entry in an index on these columns. */
function reindexed(delta: TableDelta, index: Index): (row: DeltaRow) => boolean {
  const differs = differsIn(delta, index.columns);
  return (row) => differs(row) || row.into !== row.leaf;
}

export function uniqueChecks(log: ChangeLog, outcome: readonly TableDelta[]): ConstraintCheck[] {
  const arrivals = outcome
    .filter(({ operation, table }) => operation !== "delete" && !mayBeUnreadable(table))
    .flatMap((delta) => [...groupedBy(delta.rows, (row) => row.into).values()].map((rows) => ({ ...delta, rows })));
  return [...groupedBy(arrivals, ({ rows }) => rows[0]?.into)].flatMap(([oid, deltas]) => {
    const { table } = deltas[0] as TableDelta;
    const member = oid ? memberOf(table, oid) : undefined;
    if (!member || member.kind === "p") return [];
    return member.indexes.flatMap((index) => {
      const known = deltas.filter((delta) => knows(delta, index.columns));
      const entering = narrowed(known, (delta) => reindexed(delta, index));
      return entering.length > 0 && index.columns.length > 0 ? [check(log, table, member, index, entering)] : [];
    });
  });
}

function check(
  log: ChangeLog,
  table: TableInfo,
  member: MemberTable,
  index: Index,
  deltas: readonly TableDelta[],
): ConstraintCheck {
  const key = cellArray(index.terms.map((_, at) => `a.afpsql_t${at}`));
  // A partition is read through its parent, on which the role has its grants.
  const stored = table.partitioned
    ? indexed(
        index,
        "tableoid, ctid",
        ownRows(table),
        `${equal("tableoid", oidOf(member.oid))} and ${member.bound ?? "true"}`,
      )
    : indexed(index, "tableoid, ctid", `only ${qualified(member)}`);
  const source = `afpsql_new ${ident(member.name)}`;
  const entering = indexed(index, "afpsql_n", source);
  const statement = bound(
    (bindings) => `with afpsql_new as materialized ${newRows(bindings, deltas, index.columns)}
      select afpsql_n as n, null as other, ${key} as key from ${entering} a
        where ${equal("afpsql_n", `(select pg_catalog.min(afpsql_n) from (${repeats(index, source, source)}) x)`)}
      union all
      select afpsql_n, pg_catalog.concat(b.tableoid, b.ctid), ${key} from ${entering} a,
        lateral (select * from ${stored} b where ${conflictsOn(index, "b", "a")} offset 0) b
      order by n`,
  );
  const entries = rowsWithDeltas(deltas);
  const entryOf = ({ n }: UniqueConflict): LoggedRow => entries[n - 1] as LoggedRow;
  const givesWay = ({ other }: UniqueConflict): boolean => {
    const last = other === null ? undefined : log.history(other).at(-1);
    return last !== undefined && reindexed(last.delta, index)(last.row);
  };
  const hasGone = ({ other }: UniqueConflict): boolean => log.isEarlier(log.history(other ?? "").at(-1)?.delta);
  return {
    statement,
    judge(reply) {
      const collisions = rowsOf<UniqueConflict>(reply).filter((each) => each.other !== idOf(entryOf(each).row));
      const waits = index.immediate ? collisions.filter((each) => givesWay(each) && !hasGone(each)) : [];
      const awaited = new Map(waits.map((each) => [idOf(entryOf(each).row), each.other as string]));
      const certain = collisions.find((each) => !givesWay(each)) ?? (hasCycle(awaited) ? waits[0] : undefined);
      const found = certain ?? waits[0];
      if (!found) return undefined;
      const phase = index.immediate ? 2 * levelOf(entryOf(found).delta) : AT_COMMIT;
      return { error: errorOf(member, index, found.key), phase, row: found.n, byOrder: !certain };
    },
  };
}

/** Rows that each wait for the next to give up its value, as in a swap, fail in any order. */
function hasCycle(awaited: ReadonlyMap<string, string>): boolean {
  const reachedFrom = new Map<string, string>();
  for (const start of awaited.keys()) {
    let at: string | undefined = start;
    for (; at !== undefined && !reachedFrom.has(at); at = awaited.get(at)) reachedFrom.set(at, start);
    if (at !== undefined && reachedFrom.get(at) === start) return true;
  }
  return false;
}

function errorOf({ schema, name: table }: MemberTable, index: Index, key: readonly Cell[]): SqlErrorFields {
  const values = `Key (${index.terms.map(({ expression }) => expression).join(", ")})=(${listed(key)})`;
  const [sqlstate, message, detail] = index.exclusion
    ? ["23P01", "conflicting key value violates exclusion constraint", "conflicts with an existing key"]
    : ["23505", "duplicate key value violates unique constraint", "already exists"];
  return {
    sqlstate,
    message: `${message} "${index.name}"`,
    detail: `${values} ${detail}.`,
    schema,
    table,
    constraint: index.name,
  };
}
