// Whether a statement reads anything but the rows that it writes.
import type { Node } from "libpg-query";
import { as, nodesOf } from "../../../sql/parser.ts";
import type { Change } from "../changes/delta.ts";
import { dottedNames } from "../predict/derive/mentions.ts";
import { calledIn } from "../predict/statement/calls.ts";
import { aliasOf, type WriteStatement } from "../predict/statement/writes.ts";
import { mayReadTables, type Routines } from "../tables/routines.ts";
import { columnNames, columnOf, type TableInfo } from "../tables/table.ts";

export function readsOthers(statement: WriteStatement, changes: readonly Change[], routines: Routines): boolean {
  const { node, writes } = statement;
  const asksForDefault = [...nodesOf(node)].some((each) => as("SetToDefault", each));
  const defaultReads = ({ table, operation, columns }: Change): boolean =>
    (operation === "insert" || asksForDefault) &&
    columns.some((name) => !columnOf(table, name).defers && mayReadTables(columnOf(table, name).dependsOn));
  return (
    writes.some((write) => as("MergeStmt", write.node) || as("InsertStmt", write.node)?.onConflictClause) ||
    namesTable(statement) ||
    calledIn(node).some((name) => mayReadTables(routines.ofCall(name))) ||
    changes.some(defaultReads)
  );
}

/** The table that a write names is not a RangeVar node of its own, so it doesn't count. */
function namesTable({ node, main, recursive, items }: WriteStatement): boolean {
  const bodies = (main?.fields ?? as("SelectStmt", node))?.withClause?.ctes ?? [];
  const rest = { ...main?.fields, withClause: undefined };
  return [...bodies, rest].some((tree, at) => {
    const inScope = recursive ? items : items.slice(0, at);
    return [...nodesOf(tree)].some((each) => {
      const relation = as("RangeVar", each);
      return relation && (relation.schemaname || !inScope.some(({ name }) => name === relation.relname));
    });
  });
}

/** The values to write that come from nothing but the row that takes them, which is pinned. */
export function valuesFromOwnRow({ writes }: WriteStatement, tables: readonly TableInfo[], routines: Routines): Node[] {
  const valueIn = (target: Node): Node => as("ResTarget", target)?.val ?? target;
  return writes.flatMap((write, at) => {
    const insert = as("InsertStmt", write.node);
    const source = as("SelectStmt", insert?.selectStmt);
    const whens = (as("MergeStmt", write.node)?.mergeWhenClauses ?? []).map((node) => as("MergeWhenClause", node));
    const assigned = [as("UpdateStmt", write.node), insert?.onConflictClause, ...whens].flatMap(
      (each) => each?.targetList ?? [],
    );
    const inserted = [
      ...(source?.sortClause || source?.groupClause || source?.distinctClause ? [] : (source?.targetList ?? [])),
      ...(source?.valuesLists ?? []).flatMap((list) => as("List", list)?.items ?? []),
      ...whens.flatMap((when) => when?.values ?? []),
    ];
    const readsOnly =
      (columns: readonly string[]) =>
      (value: Node): boolean =>
        !calledIn(value).some((name) => routines.ofCall(name).includes("tables")) &&
        [...nodesOf(value)].every((node) => {
          const [column, row = aliasOf(write)] = dottedNames(node)?.toReversed() ?? [];
          return column === undefined ? !as("SubLink", node) : row === aliasOf(write) && columns.includes(column);
        });
    return [
      ...assigned.map(valueIn).filter(readsOnly(columnNames((tables[at] as TableInfo).columns))),
      ...inserted.map(valueIn).filter(readsOnly([])),
    ];
  });
}
