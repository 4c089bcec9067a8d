// Queries and row writes, on their own or inside DDL.
import type { Node, RangeVar, SelectStmt } from "libpg-query";
import { as, nodesOf } from "../../../sql/parser.ts";
import { functionsRunBy } from "../code.ts";
import { nameParts, nodeFields } from "../names.ts";
import { columnNameOf, conjunctsOf, objectsUsedBy, tablesNamedIn, uncast } from "./expressions.ts";
import type { Forecast } from "./forecast.ts";
import { only, SchemaColumn, type SchemaObject, SchemaRelation } from "./objects.ts";
import { deleteAll, tablesEmptiedBy } from "./row-removal.ts";
import type { SchemaModel } from "./schema.ts";

const WRITE_KINDS = ["InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt"];

const writesIn = (tree: object): Node[] =>
  [...nodesOf(tree)].filter((node) => WRITE_KINDS.some((kind) => kind in node));

/** How far PostgreSQL takes a query: rewriting expands its views, and planning its partitions too. */
type Stage = "parsed" | "rewritten" | "planned";

/** Takes its locks, and returns the relations. */
export function lockQuery(query: object, stage: Stage, forecast: Forecast): SchemaRelation[] {
  const { model } = forecast;
  const relations = new Set(tablesNamedIn(query).flatMap((name) => model.relation(name) ?? []));
  for (const relation of stage === "parsed" ? [] : relations) {
    if (relation.form === "v") for (const source of sourcesOfView(relation)) relations.add(source);
    if (stage === "planned") for (const child of relation.children) relations.add(child);
  }
  forecast.lock(relations, "AccessShareLock");
  forecast.lock(
    writesIn(query).map((write) => model.relation(nodeFields(write).relation)),
    "RowExclusiveLock",
  );
  return [...relations];
}

export const sourcesOfView = ({ dependencies }: SchemaRelation): SchemaRelation[] =>
  only(SchemaRelation, new Set(dependencies.map((each) => (each instanceof SchemaColumn ? each.table : each))));

export function runRows(statement: Node, forecast: Forecast): void {
  const { model } = forecast;
  const relations = lockQuery(statement, "planned", forecast);
  const { relation, whereClause, selectStmt, onConflictClause } = nodeFields(statement);
  const table = relation ? model.relation(relation) : undefined;
  const isValues = as("SelectStmt", selectStmt as Node)?.valuesLists !== undefined;
  if (!isValues && !("SelectStmt" in statement) && !(table && isKeyed(whereClause as Node, table))) {
    forecast.work(
      relations.filter((each) => !(selectStmt && table?.family.includes(each))),
      "scan",
    );
  }
  const removes = writesIn(statement).some((write) => "DeleteStmt" in write || "MergeStmt" in write);
  const runsCode = functionsRunBy(statement, forecast.circumstances.knowledge.inventory).length > 0;
  if (removes || runsCode || table?.reactsToWrites || "ExecuteStmt" in statement) model.mayHaveDeleted = true;
  model.blankColumns.clear();
  for (const name of tablesEmptiedBy(statement)) deleteAll(name, forecast);
  if (!table) return;
  if (isValues && !onConflictClause) table.wasFilled = true;
}

/** An index finds the rows by a constant. */
function isKeyed(where: Node | undefined, table: SchemaRelation): boolean {
  return conjunctsOf(where).some((term) => {
    const { name, lexpr, rexpr } = as("A_Expr", term) ?? {};
    const isConstant = (as("List", rexpr)?.items ?? [rexpr]).every(
      (each) => as("A_Const", uncast(each)) ?? as("ParamRef", each),
    );
    return (
      nameParts(name).join() === "=" &&
      isConstant &&
      table.indexes.some(({ keys }) => keys[0]?.column?.name === columnNameOf(lexpr))
    );
  });
}

/** What a view or a policy is sure to depend on. A column whose table isn't certain is left out. */
export function dependenciesOf(tree: object, model: SchemaModel, own?: SchemaRelation): (SchemaObject | undefined)[] {
  const named = tablesNamedIn(tree);
  const tables = [...new Set([own, ...named.map((name) => model.relation(name))])];
  const nodes = [...nodesOf(tree)];
  const hasOthers =
    tables.slice(1).includes(undefined) ||
    nodes.some((node) => "RangeSubselect" in node || "CommonTableExpr" in node || "RangeFunction" in node);
  const aliases = new Set(nodes.map((node) => as("ResTarget", node)?.name));
  const called = (alias: string | undefined, among: readonly RangeVar[]): (SchemaRelation | undefined)[] => [
    ...new Set(
      among.filter((each) => (each.alias?.aliasname ?? each.relname) === alias).map((each) => model.relation(each)),
    ),
  ];

  const columns = nodes.flatMap((node) => {
    const name = columnNameOf(node);
    const qualifier = nameParts(as("ColumnRef", node)?.fields).at(-2);
    const holders = qualifier ? called(qualifier, named) : hasOthers || aliases.has(name) ? [] : tables;
    const [column, rival] = holders.flatMap((table) => table?.column(name) ?? []);
    return rival ? [] : [column];
  });
  const select = as("SelectStmt", tree as Node);
  return [
    ...tables.slice(1),
    ...columns,
    ...(select ? starredColumns(select, model) : []),
    ...objectsUsedBy(tree, model),
  ];
}

const isStar = (node: Node | undefined): boolean =>
  as("ColumnRef", node)?.fields?.some((field) => "A_Star" in field) === true;

function sourcesIn(node: Node | undefined): RangeVar[] {
  const join = as("JoinExpr", node);
  return join ? [...sourcesIn(join.larg), ...sourcesIn(join.rarg)] : node && "RangeVar" in node ? [node.RangeVar] : [];
}

function starredColumns(
  { targetList = [], fromClause = [], withClause }: SelectStmt,
  model: SchemaModel,
): SchemaColumn[] {
  const sources = withClause ? [] : fromClause.flatMap(sourcesIn);
  return targetList
    .map((node) => as("ResTarget", node)?.val)
    .filter(isStar)
    .flatMap((star) => {
      const alias = nameParts(as("ColumnRef", star)?.fields).at(-1);
      const meant = sources.filter((source) => !alias || (source.alias?.aliasname ?? source.relname) === alias);
      return meant.flatMap((source) => model.relation(source)?.columns ?? []);
    });
}
