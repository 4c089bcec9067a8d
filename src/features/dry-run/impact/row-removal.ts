// Statements that empty a table, and the tables that foreign keys take along.
import type { Node, RangeVar, TruncateStmt, WithClause } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { nodeFields } from "../names.ts";
import type { Forecast } from "./forecast.ts";
import { cascadeFrom } from "./foreign-keys.ts";
import type { SchemaRelation } from "./objects.ts";
import type { SchemaModel } from "./schema.ts";

function tablesMeantBy(name: RangeVar | undefined, model: SchemaModel): SchemaRelation[] {
  const table = model.relation(name);
  return !table ? [] : name?.inh ? table.family : [table];
}

/** See ExecuteTruncateGuts. */
export function truncate({ relations = [], behavior, restart_seqs }: TruncateStmt, forecast: Forecast): void {
  const { model } = forecast;
  const named = relations.flatMap((node) => tablesMeantBy(as("RangeVar", node), model));
  for (const name of relations.map((node) => as("RangeVar", node))) {
    const table = model.relation(name);
    if (table?.isPartitioned && !name?.inh)
      forecast.fail([table], "42809", "cannot truncate only a partitioned table", { hint: "Leave out ONLY." });
  }
  const { tables, keys } = cascadeFrom(named, () => behavior === "DROP_CASCADE");
  for (const key of keys.filter(({ table }) => !tables.has(table))) {
    const target = key.target as SchemaRelation;
    forecast.fail([target, key], "0A000", "cannot truncate a table referenced in a foreign key constraint", {
      detail: `${model.describe(key.table)} references ${model.fullName(target)}`,
    });
  }
  for (const table of tables) {
    if (!tables.has(table.partitionOf as SchemaRelation))
      forecast.lose(`the rows of ${model.fullName(table)}`, table.withPartitions);
    if (table.hasStorage) forecast.rewritten.add(table);
    if (restart_seqs)
      forecast.lock(
        table.columns.flatMap(({ sequences }) => sequences),
        "AccessExclusiveLock",
      );
  }
  forecast.lock(tables, "AccessExclusiveLock");
  model.mayHaveDeleted = true;
}

/** The tables of each DELETE with no condition: the statement itself, or one in its WITH. */
export function tablesEmptiedBy(statement: Node): RangeVar[] {
  const { ctes = [] } = (nodeFields(statement).withClause ?? {}) as WithClause;
  return [statement, ...ctes.map((node) => as("CommonTableExpr", node)?.ctequery)].flatMap((node) => {
    const { relation, whereClause, usingClause } = as("DeleteStmt", node) ?? {};
    return relation && !whereClause && !usingClause ? [relation] : [];
  });
}

export function deleteAll(name: RangeVar, forecast: Forecast): void {
  const { model } = forecast;
  const named = tablesMeantBy(name, model);
  if (!named[0]) return;
  forecast.lose(`the rows of ${model.fullName(named[0])}`, named);
  const emptied = new Set(named);
  const { tables } = cascadeFrom(named, ({ cascadesDeletes }) => cascadesDeletes);
  for (const table of tables) {
    const parent = table.partitionOf;
    const isListed = emptied.has(table) || (parent && tables.has(parent));
    if (!isListed && table.withPartitions.some(({ isNew }) => !isNew)) forecast.cascadedDeletes.push(table);
  }
}
