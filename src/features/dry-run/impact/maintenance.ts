// REINDEX and CLUSTER. On a partitioned table they commit after each partition, so they can't run in a transaction.
import type { ClusterStmt, ReindexStmt } from "libpg-query";
import { ACTIVE_SQL_TRANSACTION } from "../../../protocol/errors.ts";
import { as } from "../../../sql/parser.ts";
import { type Forecast, workIf } from "./forecast.ts";
import type { SchemaRelation } from "./objects.ts";

function refuseInTransaction(command: string, table: SchemaRelation, forecast: Forecast): void {
  if (!table.isPartitioned || !forecast.circumstances.isInTransaction) return;
  forecast.fail([table], ACTIVE_SQL_TRANSACTION, `${command} cannot run inside a transaction block`, {
    detail: `${forecast.model.fullName(table)} is partitioned.`,
    hint: "Run this statement on its own, or with autocommit and outside any BEGIN … COMMIT.",
  });
}

export function reindex({ kind, relation, params = [] }: ReindexStmt, forecast: Forecast): void {
  const index = kind === "REINDEX_OBJECT_INDEX" ? forecast.model.index(relation) : undefined;
  const table = index?.table ?? (relation && forecast.model.relation(relation));
  if (!table) {
    forecast.giveUp();
    return;
  }
  refuseInTransaction(index ? "REINDEX INDEX" : "REINDEX TABLE", table, forecast);
  const isConcurrent = params.some((option) => as("DefElem", option)?.defname === "concurrently");
  forecast.lock(table.withPartitions, isConcurrent ? "ShareUpdateExclusiveLock" : "ShareLock");
  if (!isConcurrent) forecast.lock(index ? [index] : table.indexes, "AccessExclusiveLock");
  for (const each of table.withPartitions) forecast.work([each], workIf(each.indexes.length > 0, "scan"));
}

export function cluster({ relation, indexname }: ClusterStmt, forecast: Forecast): void {
  const table = relation && forecast.model.relation(relation);
  if (!table) {
    forecast.giveUp();
    return;
  }
  if (table.isPartitioned && forecast.major < 15) forecast.fail([table], "0A000", "cannot cluster a partitioned table");
  // Its indexes can't be marked as clustered.
  if (table.isPartitioned && !indexname)
    forecast.fail([table], "42704", `there is no previously clustered index for table "${table.name}"`);
  refuseInTransaction("CLUSTER", table, forecast);
  forecast.lock(table.withPartitions, "AccessExclusiveLock");
  forecast.work(table.withPartitions, "rewrite");
}
