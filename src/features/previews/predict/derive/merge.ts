// A MERGE as one match for each of its WHEN clauses.
import type { MergeStmt, MergeWhenClause } from "libpg-query";
import { as } from "../../../../sql/parser.ts";
import { changeOf } from "../../changes/columns.ts";
import { unsupported } from "../../refusals.ts";
import { columnNames, type TableInfo } from "../../tables/table.ts";
import { triggersOf } from "../../tables/triggers.ts";
import { assignmentsOf, listedValues } from "../statement/clauses.ts";
import { cut, listIn, sourceText, split, type TokenTrees } from "../statement/token-trees.ts";
import type { Derivation } from "./derivation.ts";
import { deriveDelete, deriveUpdate, type Match, setClause } from "./existing.ts";
import { fromValues, insertionOf } from "./inserted.ts";

/** `target.clauses` is the table alone. */
export function deriveMerge(derivation: Derivation, target: Match, merge: MergeStmt, pieces: TokenTrees): void {
  const { table } = target;
  const [head = [], ...runs] = split(cut(pieces, "using")[1] ?? [], "when");
  const onAt = head.findLastIndex(({ word }) => word === "on");
  const on = `(${sourceText(head.slice(onAt + 1))})`;
  const source = sourceOf(derivation, merge, head.slice(0, onAt));
  const whens = runs.map((run, at) => {
    const [test = [], action = []] = split(run, "then");
    const condition = cut(test, "and")[1];
    const clause = as("MergeWhenClause", merge.mergeWhenClauses?.[at]) as MergeWhenClause;
    return { clause, action, condition: condition ? sourceText(condition) : "true" };
  });

  refuseSkippedTriggers(
    table,
    whens.map(({ clause }) => clause),
  );

  for (const when of whens) {
    const { clause, action } = when;
    const rivals = whens.filter((other) => other.clause.matchKind === clause.matchKind);
    const first = `case ${rivals.map((other) => `when ${other.condition} then ${other === when}`).join(" ")} end`;
    const [from, pairing] =
      clause.matchKind === "MERGE_WHEN_MATCHED"
        ? [`${target.clauses}, ${source}`, on]
        : clause.matchKind === "MERGE_WHEN_NOT_MATCHED_BY_SOURCE"
          ? [target.clauses, `not exists (select from ${source} where ${on})`]
          : [source, `not exists (select from ${target.clauses} where ${on})`];
    // The CASE keeps a condition from being tried on rows of another kind.
    const guarded = clause.matchKind === "MERGE_WHEN_MATCHED" ? `case when ${pairing} then ${first} end` : first;
    const clauses = `${from} where ${pairing} and ${guarded}`;

    if (clause.commandType === "CMD_DELETE") deriveDelete(derivation, { ...target, clauses });
    if (clause.commandType === "CMD_UPDATE") {
      const assignments = assignmentsOf(clause.targetList ?? [], cut(action, "set")[1] ?? []);
      deriveUpdate(derivation, { ...target, clauses }, setClause(derivation, table, assignments));
    }
    if (clause.commandType === "CMD_INSERT") {
      const insertion = insertionOf(derivation, table, clause.targetList, clause.override);
      const { sql, variants } = fromValues(insertion, [listedValues(clause.values ?? [], listIn(action))], clauses);
      derivation.add(sql, variants);
    }
  }
}

/** A trigger for UPDATE OF fires for every row that a MERGE updates, if any of its clauses assigns the column. */
function refuseSkippedTriggers(table: TableInfo, clauses: readonly MergeWhenClause[]): void {
  const lists = clauses
    .filter(({ commandType }) => commandType === "CMD_UPDATE")
    .map(({ targetList = [] }) => targetList.map((target) => as("ResTarget", target)?.name as string));
  const firing = (columns: readonly string[]): string[] =>
    columnNames(triggersOf(table, "update", changeOf(table, "update", columns).columns));
  const skipped = firing(lists.flat()).find((name) => lists.some((list) => !firing(list).includes(name)));
  if (skipped)
    throw unsupported(`the trigger ${skipped} would also fire for rows whose WHEN clause doesn't assign its columns`);
}

/** A subquery runs once, so that every WHEN clause sees the same rows. */
function sourceOf(derivation: Derivation, merge: MergeStmt, pieces: TokenTrees): string {
  const [first, ...alias] = pieces;
  if (!as("RangeSubselect", merge.sourceRelation) || !first?.inner) return sourceText(pieces);
  return `${derivation.define(sourceText(first.inner))} ${sourceText(alias)}`;
}
