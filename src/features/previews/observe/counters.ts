// Which tables a transaction wrote and how many rows, from the server's own counters and locks.
import type { Statement } from "../../../db/statement.ts";
import type { Operation } from "../../../protocol/effect.ts";
import type { Name } from "../queries/sql-text.ts";
import countersSql from "./counters.sql?raw";
import tallySql from "./tally.sql?raw";

/** Row versions, so a row that is updated twice counts twice. So do attempts that a subtransaction rolled back. */
export interface Counts {
  readonly inserted: number;
  readonly updated: number;
  readonly deleted: number;
}

export const COUNTER: Readonly<Record<Operation, keyof Counts>> = {
  insert: "inserted",
  update: "updated",
  delete: "deleted",
};

export const NO_COUNTS: Counts = { inserted: 0, updated: 0, deleted: 0 };

export const totalOf = ({ inserted, updated, deleted }: Counts): number => inserted + updated + deleted;

/** Never below zero: TRUNCATE sets the counters back. */
export const difference = (one: Counts, other = NO_COUNTS): Counts => ({
  inserted: Math.max(one.inserted - other.inserted, 0),
  updated: Math.max(one.updated - other.updated, 0),
  deleted: Math.max(one.deleted - other.deleted, 0),
});

/** The state of things before the writes. */
export interface Baseline {
  /** The transaction's id, with its epoch. */
  readonly xid: string;
  readonly snapshot: string;
  /** How many multixacts there have been. */
  readonly multixacts: number;
  /** False if `track_counts` is off. */
  readonly isCounting: boolean;
  /** False under READ COMMITTED, where a write may meet rows that were committed after the baseline. */
  readonly isIsolated: boolean;
  readonly counts: Readonly<Record<string, Counts>> | null;
}

export const BASELINE: Statement = {
  own: true,
  sql: `select pg_current_xact_id()::text as xid, pg_current_snapshot()::text as snapshot, mxid_age('1') as multixacts,
    current_setting('track_counts')::bool as "isCounting",
    current_setting('transaction_isolation') in ('repeatable read', 'serializable') as "isIsolated",
    (select json_object_agg(oid, counted) from (${countersSql}) counted) as counts`,
};

/** What has happened to one relation. A partition has its own. */
export interface TableTally extends Counts {
  readonly oid: string;
  /** Null, as are the fields after it, if it has been dropped. */
  readonly kind: string | null;
  readonly isHeap: boolean;
  readonly isTemporary: boolean;
  readonly isCatalog: boolean;
  /** The schema and name of its partition root, or else its own. */
  readonly root: readonly [string, string];
  readonly isLocked: boolean;
  /** It is locked as by TRUNCATE or DDL. */
  readonly isExclusive: boolean;
}

export const TALLY: Statement = { own: true, sql: tallySql.replace(":counters", () => countersSql) };

export const rootOf = ({ root: [schema, name] }: TableTally): Name => ({ schema, name });

/** A table of the user's whose rows outlast the session. */
export const holdsRows = ({ kind, isTemporary, isCatalog }: TableTally): boolean =>
  (kind === "r" || kind === "m" || kind === "f") && !isTemporary && !isCatalog;
