// Statements that create a relation.
import type { CreateStmt, IntoClause, Node, RangeVar, TableLikeClause, ViewStmt } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { constraintsOf, defineColumn } from "./columns.ts";
import { setTableType } from "./composites.ts";
import { addConstraint, markNotNull } from "./constraints.ts";
import { tablesNamedIn } from "./expressions.ts";
import type { Forecast } from "./forecast.ts";
import { SchemaColumn, SchemaConstraint, type SchemaRelation } from "./objects.ts";
import { copyIndex, joinParent } from "./partitions.ts";
import { dependenciesOf, lockQuery } from "./queries.ts";

/** Undefined if IF NOT EXISTS passes over it. */
export function newRelation(
  name: RangeVar | undefined,
  form: string,
  ifNotExists: boolean | undefined,
  forecast: Forecast,
): SchemaRelation | undefined {
  const { model } = forecast;
  const { relname = "", relpersistence } = name ?? {};
  const schema = model.homeOf(name);
  const occupant = model.relation([schema, relname]);
  if (occupant && ifNotExists) return undefined;
  // It has gone in a way that we didn't follow.
  for (const each of occupant ? [occupant, ...occupant.parts, model.type([schema, relname])] : [])
    if (each) model.remove(each);
  const relation = model.addRelation(relname, schema, form);
  relation.isUnlogged = relpersistence === "u";
  forecast.lock([relation], "AccessExclusiveLock");
  return relation;
}

export function createTable(statement: CreateStmt, forecast: Forecast, form = statement.partspec ? "p" : "r"): void {
  const { model } = forecast;
  const { relation, if_not_exists, inhRelations = [], tableElts = [], partbound, partspec, ofTypename } = statement;
  const table = newRelation(relation, form, if_not_exists, forecast);
  if (!table) return;
  if (ofTypename) {
    setTableType(table, model.type(ofTypename));
    copyColumns(model.relation(ofTypename), table, false, forecast);
  }
  for (const parent of inhRelations.map((name) => model.relation(name))) {
    forecast.lock([parent], partbound ? "AccessExclusiveLock" : "ShareUpdateExclusiveLock");
    copyColumns(parent, table, true, forecast);
    if (parent && partbound) joinParent(table, parent, partbound, forecast);
    else if (parent) table.inherit(parent);
  }
  const scope = { table, tables: [table] };
  const constraints = tableElts.flatMap((node) => {
    if ("TableLikeClause" in node) copyLike(node.TableLikeClause, table, forecast);
    if ("Constraint" in node) return [{ constraint: node.Constraint, column: undefined as SchemaColumn | undefined }];
    if (!("ColumnDef" in node)) return [];
    const column = defineColumn(node.ColumnDef, table, forecast);
    return constraintsOf(node.ColumnDef).map((constraint) => ({ constraint, column }));
  });
  table.partitionKey = partspec?.partParams?.map((node) => table.column(as("PartitionElem", node)?.name)) ?? [];
  const isForeign = ({ constraint }: (typeof constraints)[number]): number =>
    Number(constraint.contype === "CONSTR_FOREIGN");
  for (const { constraint, column } of constraints.sort((a, b) => isForeign(a) - isForeign(b)))
    addConstraint(constraint, scope, forecast, column);
}

function copyColumns(
  source: SchemaRelation | undefined,
  table: SchemaRelation,
  withChecks: boolean,
  forecast: Forecast,
): void {
  if (!source || !forecast.isSureOf(source)) forecast.model.doubted.add(table);
  for (const { name, declared, collation, isNotNull } of source?.columns ?? []) {
    const column = Object.assign(table.column(name) ?? new SchemaColumn(name, table), { declared, collation }).dependOn(
      [declared?.type],
    );
    if (isNotNull) markNotNull(column, forecast);
  }
  const own = (columns: readonly SchemaColumn[] = []): SchemaColumn[] =>
    columns.flatMap(({ name }) => table.column(name) ?? []);
  for (const { name, form, isInheritable, check, columns, notNull } of withChecks ? (source?.constraints ?? []) : []) {
    if (form !== "c" || !isInheritable) continue;
    const copy = Object.assign(new SchemaConstraint(name, table, form), {
      check,
      columns: own(columns),
      notNull: own(notNull),
    });
    forecast.model.add(copy).dependOn(copy.columns, "auto");
  }
}

/** The bits of TableLikeOption. */
const INCLUDING = { constraints: 1 << 2, indexes: 1 << 6 };

function copyLike({ relation, options = 0 }: TableLikeClause, table: SchemaRelation, forecast: Forecast): void {
  const source = forecast.model.relation(relation);
  forecast.lock([source], "AccessShareLock");
  copyColumns(source, table, (options & INCLUDING.constraints) !== 0, forecast);
  if (options & INCLUDING.indexes) for (const index of source?.indexes ?? []) copyIndex(index, table, forecast);
}

export function createView({ view, query = {} as Node, replace }: ViewStmt, forecast: Forecast): void {
  const { model } = forecast;
  const dependencies = dependenciesOf(query, model);
  lockQuery(query, "parsed", forecast);
  const replaced = replace ? model.relation([model.homeOf(view), view?.relname]) : undefined;
  forecast.lock([replaced], "AccessExclusiveLock");
  replaced?.release();
  (replaced ?? newRelation(view, "v", false, forecast))?.dependOn(dependencies);
}

/** CREATE TABLE AS, SELECT INTO and CREATE MATERIALIZED VIEW. */
export function createFromQuery(
  into: IntoClause,
  query: Node,
  form: string,
  ifNotExists: boolean | undefined,
  forecast: Forecast,
): void {
  const { model } = forecast;
  const dependencies = dependenciesOf(query, model);
  const isSkipped = ifNotExists && model.relation([model.homeOf(into.rel), into.rel?.relname]);
  const isRun = !into.skipData && !isSkipped;
  const sources = lockQuery(query, isRun ? "planned" : "parsed", forecast);
  if (isRun) forecast.work(sources, "scan");
  if (isRun && tablesNamedIn(query).some((name) => name !== into.rel && !model.relation(name) && !forecast.isSureOf()))
    forecast.giveUp();
  const relation = newRelation(into.rel, form, ifNotExists, forecast);
  if (form === "m") relation?.dependOn(dependencies);
  else if (relation) model.doubted.add(relation);
}
