import type { IndexElem, IndexStmt } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { columnNameOf, columnsIn, objectsUsedBy } from "./expressions.ts";
import type { Forecast, SlowPart } from "./forecast.ts";
import { generatedName, indexColumnNames } from "./naming.ts";
import { only, SchemaIndex, type SchemaRelation } from "./objects.ts";

export function createIndex(statement: IndexStmt, forecast: Forecast): void {
  const { model } = forecast;
  const { relation, idxname, concurrent, if_not_exists } = statement;
  const table = model.relation(relation);
  if (!table) {
    forecast.giveUp();
    return;
  }
  if (concurrent && table.isPartitioned) {
    forecast.fail([table], "0A000", `cannot create index on partitioned table "${table.name}" concurrently`);
  }
  const tables = relation?.inh ? table.withPartitions : [table];
  forecast.lock(tables, concurrent ? "ShareUpdateExclusiveLock" : "ShareLock");
  const isThere = model.index([table.schema, idxname]) ?? model.relation([table.schema, idxname]);
  if (if_not_exists && (isThere || !forecast.isSureOf(table)))
    for (const each of tables) forecast.workIfSure(each, "instant");
  if (!(if_not_exists && isThere)) buildIndex(table, statement, "idx", forecast);
}

const elementsOf = (nodes: IndexStmt["indexParams"] = []): IndexElem[] =>
  nodes.map((node) => as("IndexElem", node) ?? {});

/** Adds it to the table and its partitions. A partition's index that is alike is adopted, and not built again. */
export function buildIndex(
  table: SchemaRelation,
  statement: IndexStmt,
  label: string,
  forecast: Forecast,
  part?: SlowPart,
): SchemaIndex {
  const { model } = forecast;
  const { indexParams, indexIncludingParams, whereClause, accessMethod = "btree", unique = false } = statement;
  const [keys, included] = [elementsOf(indexParams), elementsOf(indexIncludingParams)];
  const columns = label === "pkey" ? [] : indexColumnNames([...keys, ...included]);
  const index = model.add(new SchemaIndex(statement.idxname ?? generatedName(table, columns, label, model), table));
  index.keys = keys.map(({ name, expr, opclass, collation }) => ({
    column: table.column(name ?? columnNameOf(expr)),
    hasOwnClass: opclass !== undefined,
    hasOwnCollation: collation !== undefined,
  }));
  index.method = accessMethod;
  index.isUnique = unique;
  index.isPlain = !whereClause && index.keys.every(({ column }) => column);
  const definition = [indexParams, indexIncludingParams, whereClause];
  index.signature = JSON.stringify([...definition, statement.nulls_not_distinct], (key, value) =>
    /location|ordering|_(start|end)$/.test(key) ? undefined : value,
  );
  index.dependOn(
    [...[...keys, ...included].map(({ name }) => table.column(name)), ...columnsIn(definition, table)],
    "auto",
  );
  index.dependOn(objectsUsedBy(definition, model));
  forecast.work([table], "scan", part);
  if (unique && table.partitionKey.some((column) => column && !index.keys.some((key) => key.column === column))) {
    forecast.fail([table], "0A000", "unique constraint on partitioned table must include all partitioning columns");
  }

  for (const partition of table.isPartitioned && statement.relation?.inh ? table.children : []) {
    const alike = indexLike(index, partition, label !== "idx");
    if (alike === undefined) forecast.work(partition.family, "unknown");
    (alike ?? buildIndex(partition, { ...statement, idxname: undefined }, label, forecast, part)).dependOn(
      [index],
      "auto",
    );
  }
  return index;
}

/** The partition's index that PostgreSQL would attach to `parent`: null if it has none, undefined if that can't be told. */
export function indexLike(
  parent: SchemaIndex,
  partition: SchemaRelation,
  needsConstraint: boolean,
): SchemaIndex | null | undefined {
  const shapeOf = ({ keys, method, isUnique, isPlain }: SchemaIndex): string =>
    JSON.stringify([keys.map(({ column }) => column?.name), method, isUnique, isPlain]);
  const isSimple = (index: SchemaIndex): boolean =>
    index.isPlain &&
    index.keys.every(({ hasOwnClass, hasOwnCollation }) => !hasOwnClass && !hasOwnCollation) &&
    (index.constraint ?? index).dependencies.filter(({ kind }) => kind === "column").length === index.keys.length;
  const candidates = partition.indexes.filter(
    (index) =>
      shapeOf(index) === shapeOf(parent) &&
      only(SchemaIndex, index.dependencies).length === 0 &&
      (!needsConstraint || index.constraint),
  );
  if (candidates.length === 0) return null;
  return candidates.find(
    (index) =>
      index.isValid &&
      ((parent.signature && index.signature === parent.signature) || (isSimple(index) && isSimple(parent))),
  );
}
