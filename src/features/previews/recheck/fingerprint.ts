// For a result that varies by itself: whether any row has changed in the tables that it was read from.
import { type Reply, rowsOf } from "../../../db/statement.ts";
import { qualified } from "../../../sql/quote.ts";
import type { PipelinedQuery } from "../queries/pipelined.ts";
import type { Name } from "../queries/sql-text.ts";
import { RELATION_SIZE } from "../tables/size.ts";

export interface TableRead extends Name {
  readonly bytes: number;
  /** The role can read the versions of its rows. */
  readonly readable: boolean;
}

/** The transaction's locks name them, also those that were read through a view or a function. */
export const TABLES_READ: PipelinedQuery<TableRead[]> = {
  statements: [
    {
      own: true,
      sql: `select nspname::text as schema, top.relname::text as name, sum(${RELATION_SIZE})::float8 as bytes,
          every(c.relkind <> 'f' and has_schema_privilege(n.oid, 'usage') and has_table_privilege(top.oid, 'select')) as readable
        from pg_locks l join pg_class c on c.oid = l.relation
          join pg_class top on top.oid = coalesce(pg_partition_root(c.oid), c.oid) join pg_namespace n on n.oid = top.relnamespace
        where l.pid = pg_backend_pid() and c.relkind in ('r', 'p', 'm', 'f') and c.oid >= 16384 group by 1, 2`,
    },
  ],
  answer: ([reply]) => rowsOf<TableRead>(reply as Reply),
};

/** SQL for a text that any insert, update or delete in these tables changes. It scans them. */
export function fingerprintOf(tables: readonly Name[]): string {
  const version = "pg_catalog.hashtextextended(pg_catalog.concat(tableoid, ctid, xmin), 0::bigint)";
  const versions = [
    "select 0::bigint as version",
    ...tables.map((table) => `select ${version} from ${qualified(table)}`),
  ];
  return `(select pg_catalog.concat(pg_catalog.count(*), '/', pg_catalog.sum(version)) from (${versions.join(" union all ")}) afpsql_versions)`;
}
