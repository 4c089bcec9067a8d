import { withoutParts } from "../db/optional-parts.ts";
import type { RowsWanted, Statement } from "../db/statement.ts";
import common from "./sql/shared/common.sql?raw";

/** A SELECT that may use the definitions in common.sql. */
export interface CatalogQuery {
  readonly sql: string;
  /** Further definitions, by the names that the SELECT knows them by. */
  readonly uses?: Readonly<Record<string, string>>;
  /** The one row of `asked`, which is how the SELECT takes values. */
  readonly asked?: object;
  /** Its text must not depend on the session: names carry their schema, and constants have one spelling. */
  readonly canonical?: boolean;
  /** It works out every row before it gives the first, so a cap saves nothing and the reply can count them all. */
  readonly isEager?: boolean;
  /** The optional parts to do without. */
  readonly omitted?: readonly string[];
  readonly rows?: RowsWanted;
}

/** Inside a transaction the statistics views would otherwise keep showing what they first showed. */
const REMEMBER_PATH = `select
  pg_catalog.set_config('afpsql.path', pg_catalog.current_setting('search_path'), true),
  pg_catalog.pg_stat_clear_snapshot()`;
const RESTORE_PATH = "select set_config('search_path', current_setting('afpsql.path'), true)";

const setLocal = (settings: Readonly<Record<string, string>>): string => {
  const calls = Object.entries(settings).map(([name, value]) => `pg_catalog.set_config('${name}', '${value}', true)`);
  return `select ${calls.join(", ")}`;
};

/** Compiling a catalog query takes far longer than running it, and a cursor is read to its end. */
const PREPARE = setLocal({ search_path: "pg_catalog, pg_temp", jit: "off", cursor_tuple_fraction: "1" });
const CANONICAL = setLocal({
  TimeZone: "UTC",
  IntervalStyle: "postgres",
  bytea_output: "hex",
  extra_float_digits: "1",
  lc_monetary: "C",
  quote_all_identifiers: "off",
});

function declaration(
  { sql, uses = {}, asked = {}, isEager, omitted = [], rows }: CatalogQuery,
  cursor: string,
): Statement {
  const definitions = Object.entries(uses).map(([name, text]) => `, ${name} as not materialized (${text})`);
  const limit = rows && !isEager && !rows.stream && rows.maxRows < Infinity ? rows.maxRows + 1 : "all";
  const select = `${common}${definitions.join("")} select * from (${sql}) answer limit ${limit}`;
  return {
    sql: `declare ${cursor} no scroll cursor for ${withoutParts(select, omitted)}`,
    params: [JSON.stringify(asked)],
  };
}

/**
 * The statements of one round trip, to be rolled back. They end with one for each query, which gives its rows.
 *
 * The cursors are declared while only pg_catalog is on the search path, so no user's function, operator or table can
 * stand in for one of ours. They are read under the session's own path, so names come out as it would write them.
 */
export function statementsOf(queries: readonly CatalogQuery[]): Statement[] {
  const cursor = (index: number): string => `afpsql_catalog_${index}`;
  return [
    { sql: REMEMBER_PATH },
    { sql: PREPARE },
    ...queries.map((query, index) => declaration(query, cursor(index))),
    { sql: queries.some((query) => query.canonical) ? CANONICAL : RESTORE_PATH },
    ...queries.map(({ rows }, index) => ({ sql: `fetch all from ${cursor(index)}`, rows })),
  ];
}

export function countOf({ rows: _, ...query }: CatalogQuery): CatalogQuery {
  return { ...query, sql: `select count(*) from (${query.sql}) counted` };
}
