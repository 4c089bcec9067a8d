import type { InspectQuery } from "./query.ts";
import blindSpots from "./sql/blind-spots.sql?raw";
import columns from "./sql/columns.sql?raw";
import connections from "./sql/connections.sql?raw";
import database from "./sql/database.sql?raw";
import databases from "./sql/databases.sql?raw";
import dependents from "./sql/dependents.sql?raw";
import details from "./sql/details.sql?raw";
import foreignKeys from "./sql/foreign-keys.sql?raw";
import functions from "./sql/functions.sql?raw";
import bloat from "./sql/health/bloat.sql?raw";
import deadRows from "./sql/health/dead-rows.sql?raw";
import unindexedKeys from "./sql/health/foreign-keys.sql?raw";
import indexFaults from "./sql/health/indexes.sql?raw";
import preparedTransactions from "./sql/health/prepared.sql?raw";
import replicationLag from "./sql/health/replication.sql?raw";
import sequenceEnds from "./sql/health/sequences.sql?raw";
import serialKeys from "./sql/health/serial-keys.sql?raw";
import openTransactions from "./sql/health/sessions.sql?raw";
import inactiveSlots from "./sql/health/slots.sql?raw";
import threshold from "./sql/health/threshold.sql?raw";
import unindexedKey from "./sql/health/unindexed-key.sql?raw";
import wraparound from "./sql/health/wraparound.sql?raw";
import health from "./sql/health.sql?raw";
import indexStats from "./sql/index-stats.sql?raw";
import indexes from "./sql/indexes.sql?raw";
import joins from "./sql/joins.sql?raw";
import likelyKeys from "./sql/likely-keys.sql?raw";
import locks from "./sql/locks.sql?raw";
import referrers from "./sql/referrers.sql?raw";
import resolve from "./sql/resolve.sql?raw";
import schema from "./sql/schema.sql?raw";
import schemaNames from "./sql/schema-names.sql?raw";
import schemas from "./sql/schemas.sql?raw";
import search from "./sql/search.sql?raw";
import activity from "./sql/shared/activity.sql?raw";
import finePrint from "./sql/shared/fine-print.sql?raw";
import indexSteps from "./sql/shared/index-steps.sql?raw";
import listedIndex from "./sql/shared/listed-index.sql?raw";
import part from "./sql/shared/part.sql?raw";
import password from "./sql/shared/password.sql?raw";
import privilege from "./sql/shared/privilege.sql?raw";
import rareObject from "./sql/shared/rare-object.sql?raw";
import sequence from "./sql/shared/sequence.sql?raw";
import serialKey from "./sql/shared/serial-key.sql?raw";
import snapshot from "./sql/snapshot.sql?raw";
import startRows from "./sql/start-rows.sql?raw";
import tables from "./sql/tables.sql?raw";
import views from "./sql/views.sql?raw";

/** The checks that need more than the catalogs, by the names that `left_out` gives them. */
const OPTIONAL_CHECKS = {
  sequence_near_end: sequenceEnds,
  sequence_behind_rows: serialKeys,
  wraparound,
  table_bloat: bloat,
  dead_rows: deadRows,
  "long_transaction.sessions": openTransactions,
  "long_transaction.prepared": preparedTransactions,
  replication_lag: replicationLag,
  inactive_replication_slot: inactiveSlots,
};
const finding = [
  `(${indexFaults}) union all (${unindexedKeys})`,
  ...Object.entries(OPTIONAL_CHECKS).map(([name, sql]) => `/* if ${name} */ union all (${sql}) /* end ${name} */`),
].join("\n");

/** Each of inspect's queries, with the shared definitions that it uses. */
export const QUERIES = {
  databases: { sql: databases },
  database: { sql: database },
  schemas: { sql: schemas },
  schemaNames: { sql: schemaNames },
  schema: { sql: schema },
  tables: { sql: tables },
  views: { sql: views },
  functions: { sql: functions },
  indexes: { sql: indexes, uses: { listed_index: listedIndex } },
  indexStats: { sql: indexStats, uses: { listed_index: listedIndex } },
  search: { sql: search, isEager: true },
  snapshot: {
    sql: snapshot,
    uses: { part, privilege, fine_print: finePrint, rare_object: rareObject },
    canonical: true,
  },
  resolve: { sql: resolve },
  columns: { sql: columns },
  details: { sql: details, uses: { part, privilege } },
  foreignKeys: { sql: foreignKeys },
  likelyKeys: { sql: likelyKeys },
  joins: { sql: joins },
  referrers: { sql: referrers },
  startRows: { sql: startRows },
  dependents: { sql: dependents },
  connections: { sql: connections, uses: { password, activity } },
  locks: { sql: locks, uses: { password, activity } },
  health: {
    sql: health,
    uses: {
      password,
      activity,
      sequence,
      serial_key: serialKey,
      threshold,
      wanted_index: unindexedKey,
      index_steps: indexSteps,
      finding,
    },
    isEager: true,
  },
  blindSpots: { sql: blindSpots, uses: { sequence, serial_key: serialKey } },
} as const satisfies Record<string, InspectQuery>;
