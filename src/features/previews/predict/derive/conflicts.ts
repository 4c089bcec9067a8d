// Sorts the rows of an INSERT … ON CONFLICT into those inserted, those that update, and those passed over.
import type { OnConflictClause } from "libpg-query";
import { SqlError } from "../../../../protocol/errors.ts";
import { as } from "../../../../sql/parser.ts";
import { ident } from "../../../../sql/quote.ts";
import { allOf, equal, infix, shown } from "../../queries/sql-text.ts";
import { raise, unsupported } from "../../refusals.ts";
import {
  columnNames,
  columnOf,
  type Index,
  type MemberTable,
  memberOf,
  overlaps,
  ownRows,
  type TableInfo,
} from "../../tables/table.ts";
import { columnsSetBy, triggersOf } from "../../tables/triggers.ts";
import { brokenRule, rulesOf } from "../constraints/row-rules.ts";
import { conflictsOn, indexed, repeats } from "../constraints/unique-conflicts.ts";
import { type Assignment, type AssignmentTarget, assignmentsOf } from "../statement/clauses.ts";
import { cut, sourceText, type TokenTrees } from "../statement/token-trees.ts";
import type { Derivation } from "./derivation.ts";
import { deriveUpdate, setClause } from "./existing.ts";
import type { Proposed } from "./inserted.ts";
import { dottedNames, mentioned } from "./mentions.ts";

interface Conflict {
  readonly table: TableInfo;
  readonly alias: string;
  readonly clause: OnConflictClause;
  /** What follows ON CONFLICT. */
  readonly pieces: TokenTrees;
  readonly arbiters: readonly Index[];
}

const TWICE = new SqlError({
  sqlstate: "21000",
  message: "ON CONFLICT DO UPDATE command cannot affect row a second time",
});

export function deriveConflict(derivation: Derivation, proposed: Proposed, conflict: Conflict): void {
  const { table, arbiters, clause } = conflict;
  if (arbiters.length === 0) {
    derivation.add(proposed.sql, proposed.variants);
    return;
  }
  refuseUnforeseeable(conflict);
  const rows = derivation.define(
    `select *, pg_catalog.row_number() over () as afpsql_n from (${proposed.sql}) afpsql_s`,
  );
  // PostgreSQL holds every proposed row to these rules before it looks for a conflict.
  const broken = brokenRule(rulesOf(memberOf(table, table.oid) as MemberTable, proposed.variants));
  derivation.add(`select * from ${rows} where ${broken} is not null limit 1`, proposed.variants, { isProbe: true });

  const anyArbiter = (query: (index: Index) => string): string => arbiters.map(query).join(" union ");
  const repeated = (later: string, earlier: string): string => anyArbiter((index) => repeats(index, later, earlier));
  // A full join is never planned as a nested loop.
  const without = (source: string, numbers: string): string =>
    derivation.define(`select r.* from ${source} r full join (${numbers}) x on ${equal("x.afpsql_n", "r.afpsql_n")}
      where x.afpsql_n is null order by r.afpsql_n`);

  const insert = (source: string): void => {
    const previous = "coalesce(pg_catalog.lag(afpsql_n) over (order by afpsql_n), 0)";
    derivation.add(
      `select *, ${infix("afpsql_n", "-", infix(previous, "+", 1))} as afpsql_skipped from ${source}`,
      proposed.variants,
      {
        hasGaps: proposed.variants.length === 1,
      },
    );
  };

  const carried = table.columns.map(({ name }, at) => `r.${ident(name)} as afpsql_e${at}`);
  const inTheWay = anyArbiter(
    (index) => `select b.tableoid, b.ctid from ${indexed(index, "0", "(select r.*) afpsql_r")} a,
      ${indexed(index, "tableoid, ctid", ownRows(table))} b where ${conflictsOn(index, "b", "a")}`,
  );
  const hits =
    derivation.define(`select r.afpsql_n, h.tableoid as afpsql_leaf, h.ctid as afpsql_ctid, ${carried.join(", ")}
    from ${rows} r, lateral (${inTheWay} offset 0) h`);
  const fresh = without(rows, `select afpsql_n from ${hits}`);
  if (clause.action === "ONCONFLICT_UPDATE") {
    insert(fresh);
    const updating = deriveDoUpdate(derivation, proposed, conflict, hits);
    const affected = without(rows, `select afpsql_n from ${hits} except ${updating}`);
    const written = derivation.drafts.at(-1)?.variants[0]?.columns ?? [];
    const movesKey = arbiters.some(({ columns }) => overlaps(columns, written));
    const error = movesKey
      ? unsupported("several new rows have one key, which DO UPDATE may change between them")
      : TWICE;
    derivation.guard(`select ${raise(error)} from (${repeated(rows, affected)}) x`);
    return;
  }
  const firsts = without(fresh, repeated(fresh, fresh));
  insert(firsts);
  if (arbiters.length === 1 && !arbiters[0]?.exclusion) return;
  const chained = unsupported("new rows conflict with each other in a chain, where one that is skipped frees the next");
  derivation.guard(`select ${raise(chained)} from (${repeated(fresh, fresh)} except (${repeated(fresh, firsts)})) x`);
}

/** The apply writes each row as an insert or as an update, so nothing may come between a row and its conflict. */
function refuseUnforeseeable({ table, clause, arbiters }: Conflict): void {
  if (table.routed)
    throw unsupported(`the rows of ${shown(table)} are kept in its children, where conflicts can't be foreseen`);
  const updates = clause.action === "ONCONFLICT_UPDATE" ? triggersOf(table, "update", columnNames(table.columns)) : [];
  const trigger = [...triggersOf(table, "insert", []), ...updates.filter(({ perRow }) => !perRow)].find(
    ({ before, onlyStamps, sets }) =>
      before && (!onlyStamps || arbiters.some(({ columns }) => overlaps(columns, sets))),
  );
  if (trigger) {
    throw unsupported(
      `the trigger ${trigger.name} runs before a conflict is looked for, and may change which rows conflict`,
    );
  }
}

/** The deferred defaults that decide which rows conflict or are updated, and that a read can evaluate. */
export function decidingDefaults({ table, clause, arbiters }: Conflict): string[] {
  const indexed = arbiters.flatMap(({ columns }) => columns.flatMap((name) => [name, ...columnOf(table, name).reads]));
  const decides = (name: string): boolean =>
    indexed.includes(name) || mentioned(clause.whereClause ?? {}, [name], "excluded") !== undefined;
  return columnNames(table.columns.filter(({ name, canEstimate }) => canEstimate && decides(name)));
}

/** The assignments of DO UPDATE. Throws if they, or its condition, read a value that only the write would know. */
function knowable(assignments: readonly Assignment[], { variants }: Proposed, conflict: Conflict): Assignment[] {
  const { table, clause } = conflict;
  const stamped = columnsSetBy(triggersOf(table, "insert", []));
  const deferred = variants.flatMap((variant) => variant.deferred);
  const refuseReading = (tree: object, unknown: readonly string[]): void => {
    const used = mentioned(tree, [...unknown, ...stamped], "excluded");
    if (used) throw unsupported(`excluded.${used} comes from a default or a trigger, so only the write would know it`);
  };
  const estimated = decidingDefaults(conflict);
  refuseReading(
    clause.whereClause ?? {},
    deferred.filter((name) => !estimated.includes(name)),
  );

  const assigned = assignments.flatMap(({ targets }) => targets.map(({ column }) => column));
  const restamped = columnsSetBy(
    triggersOf(table, "update", assigned).filter(({ onlyStamps, selective }) => onlyStamps && !selective),
  );
  return assignments.map((assignment) => {
    const { targets, value } = assignment;
    const { column, path } = targets[0] as AssignmentTarget;
    if (path.length === 0 && dottedNames(value.node)?.join() === `excluded,${column}`) {
      const isDefault = columnOf(table, column).canEstimate && variants.every((each) => each.deferred.includes(column));
      if (isDefault && (restamped.includes(column) || !stamped.includes(column))) {
        return { targets, value: { ...value, node: { SetToDefault: {} } } };
      }
      if (restamped.includes(column) && !deferred.includes(column)) return assignment;
    }
    refuseReading(
      [value.node, ...(clause.targetList ?? []).map((node) => as("ResTarget", node)?.indirection)],
      deferred,
    );
    return assignment;
  });
}

/** Returns a query for the numbers of the proposed rows that update. */
function deriveDoUpdate(derivation: Derivation, proposed: Proposed, conflict: Conflict, hits: string): string {
  const { table, alias, clause, pieces } = conflict;
  const [list, condition] = cut(cut(cut(pieces, "do")[1] ?? [], "set")[1] ?? [], "where");
  const excluded = table.columns.map(({ name }, at) => `afpsql_e${at} as ${ident(name)}`);
  const isHit = allOf([
    equal(`${alias}.ctid`, "afpsql_h.afpsql_ctid"),
    equal(`${alias}.tableoid`, "afpsql_h.afpsql_leaf"),
  ]);
  // The CASE keeps the user's condition from being tried on rows that are in no conflict.
  const clauses = `${hits} afpsql_h
    cross join lateral (select ${excluded.join(", ")}) excluded
    join ${ownRows(table)} ${alias} on ${isHit}
    where case when ${isHit} then (${condition ? sourceText(condition) : "true"}) end`;
  const assignments = knowable(assignmentsOf(clause.targetList ?? [], list), proposed, conflict);
  deriveUpdate(derivation, { table, alias, clauses }, setClause(derivation, table, assignments));
  return `select afpsql_h.afpsql_n from ${clauses}`;
}
