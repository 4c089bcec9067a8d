// Whether a statement reads anything but the rows that it writes.
import { as, nodesOf } from "../../sql/parser.ts";
import type { Change } from "../batch.ts";
import type { Routines } from "../catalog/routines.ts";
import { columnOf } from "../catalog/table.ts";
import { calledIn } from "../statement/calls.ts";
import type { WriteStatement } from "../statement/writes.ts";

export function readsOthers(statement: WriteStatement, changes: readonly Change[], routines: Routines): boolean {
  const { node, writes } = statement;
  const asksForDefault = [...nodesOf(node)].some((each) => as("SetToDefault", each));
  const defaultReads = ({ table, operation, columns }: Change): boolean =>
    (operation === "insert" || asksForDefault) &&
    columns.some((name) => !columnOf(table, name).defers && columnOf(table, name).dependsOn.includes("tables"));
  return (
    writes.some((write) => as("MergeStmt", write.node) || as("InsertStmt", write.node)?.onConflictClause) ||
    namesTable(statement) ||
    calledIn(node).some((name) => routines.ofCall(name).includes("tables")) ||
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
