// What a statement's text alone says that it writes.

import type { IntoClause, Node, RangeVar } from "libpg-query";
import type { Operation } from "../../../protocol/effect.ts";
import { tokensOf } from "../../../sql/lexer.ts";
import { as, kindOf, nodesOf, textOf } from "../../../sql/parser.ts";

interface NamedTable {
  readonly schema?: string;
  readonly name: string;
  /** What happens to its rows, where the text says. */
  readonly operation?: Operation;
}

function named(relation: RangeVar | undefined, ...operations: (Operation | undefined)[]): NamedTable[] {
  const { schemaname: schema, relname: name } = relation ?? {};
  return name ? operations.map((operation) => ({ schema, name, operation })) : [];
}

const MERGE_OPERATIONS: Readonly<Record<string, Operation>> = {
  CMD_INSERT: "insert",
  CMD_UPDATE: "update",
  CMD_DELETE: "delete",
};

/** TRUNCATE and DROP TABLE count as deletes, so that they are no way around a rule for those. */
function writesOfNode(node: Node): NamedTable[] {
  const [insert, merge, copy, drop] = [
    as("InsertStmt", node),
    as("MergeStmt", node),
    as("CopyStmt", node),
    as("DropStmt", node),
  ];
  const dropped = (drop?.removeType === "OBJECT_TABLE" && drop.objects) || [];
  const merged = merge?.mergeWhenClauses?.flatMap(
    (clause) => MERGE_OPERATIONS[as("MergeWhenClause", clause)?.commandType ?? ""] ?? [],
  );
  return [
    named(insert?.relation, "insert"),
    insert?.onConflictClause?.action === "ONCONFLICT_UPDATE" ? named(insert.relation, "update") : [],
    named(as("UpdateStmt", node)?.relation, "update"),
    named(as("DeleteStmt", node)?.relation, "delete"),
    named(merge?.relation, ...(merged ?? [])),
    copy?.is_from ? named(copy.relation, "insert") : [],
    ...(as("TruncateStmt", node)?.relations ?? []).map((table) => named(as("RangeVar", table), "delete")),
    ...dropped.map((table) => {
      const [relname, schemaname] = as("List", table)?.items?.map(textOf).reverse() ?? [];
      return named({ schemaname, relname }, "delete");
    }),
  ].flat();
}

/** The body of a rule or a function is not run by the statement that defines it, nor a write that is only planned. */
export function writesNamedBy(statement: Node): NamedTable[] {
  const isAnalyzed = as("ExplainStmt", statement)?.options?.some((each) => as("DefElem", each)?.defname === "analyze");
  const isRun = isAnalyzed || !/^(Rule|CreateFunction|Explain|Prepare)Stmt$/.test(kindOf(statement));
  return isRun ? [...nodesOf(statement)].flatMap(writesOfNode) : [];
}

/** Those that it writes, makes or alters. */
export function tablesNamedBy(statement: Node): NamedTable[] {
  const { relation, view, into, intoClause } = Object.values(statement)[0] as {
    relation?: RangeVar;
    view?: RangeVar;
    into?: IntoClause;
    intoClause?: IntoClause;
  };
  return [...named(relation ?? view ?? (into ?? intoClause)?.rel, undefined), ...writesNamedBy(statement)];
}

const MODIFIER = /^(or|replace|unique|temp|temporary|unlogged|global|local|recursive|constraint)$/;

/** Its first words in lower case, such as "alter table". */
export function commandOf(sql: string): string {
  const [verb = "", ...rest] = tokensOf(sql).flatMap(({ kind, text }) => (kind === "word" ? text : []));
  const [object = "", second] = rest.filter((word) => !MODIFIER.test(word));
  if (!/^(create|alter|drop|refresh)$/.test(verb)) return verb;
  return /^(materialized|foreign|event|default)$/.test(object) ? `${verb} ${object} ${second}` : `${verb} ${object}`;
}
