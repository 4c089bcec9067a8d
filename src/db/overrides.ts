// Changes settings for a part of one round trip, and puts back what the session had.
import { serialize } from "pg-protocol";
import { literal } from "../sql/quote.ts";

/** Each value is SQL. */
type Settings = Readonly<Record<string, string>>;

/** Under these every value's text is exact. `ISO` alone leaves the order of day and month for input as it is. */
export const EXACT_OUTPUT: Settings = { DateStyle: "'ISO'", extra_float_digits: "'3'" };

/** What our own SQL is written for. TimeZone, IntervalStyle and the locale stay the session's. */
export const OWN_SETTINGS: Settings = {
  ...EXACT_OUTPUT,
  standard_conforming_strings: "'on'",
  array_nulls: "'on'",
  transform_null_equals: "'off'",
  quote_all_identifiers: "'off'",
  xmloption: "'content'",
  // Compiling a catalog query takes far longer than running it.
  jit: "'off'",
  plan_cache_mode: "'auto'",
};

/** A SQL_ASCII server checks what it sends against the client's encoding, unless that is SQL_ASCII too. */
export const UNCHECKED_TEXT: Settings = {
  client_encoding: `CASE WHEN pg_catalog.getdatabaseencoding() OPERATOR(pg_catalog.=) 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END`,
};

export const OWN_PATH: Settings = { search_path: "'pg_catalog, pg_temp'" };

/** Runs of protocol messages. The server answers each but `prepare` as it does one command. */
interface Overrides {
  /** Replaces the unnamed statement. */
  readonly prepare: Buffer;
  readonly apply: Buffer;
  /** One for each group of settings, to be sent in order. */
  readonly restore: readonly Buffer[];
}

const PORTAL = "afpsql_settings";

/** The messages are built on first use, since a plain query needs none. */
export function overrides(...groups: readonly Settings[]): () => Overrides {
  let built: Overrides | undefined;
  return () => (built ??= messagesFor(groups));
}

/**
 * One query lists the new values and then the old ones, and sets each as its row is fetched. So the old values wait in
 * its portal, and neither a round trip nor a variable on the server is needed to remember them.
 */
function messagesFor(groups: readonly Settings[]): Overrides {
  const settings = groups.flatMap((group) => Object.entries(group));
  const names = settings.map(([name]) => literal(name));
  const values = [...settings.map(([, value]) => value), ...names.map((name) => `pg_catalog.current_setting(${name})`)];
  const text = `SELECT pg_catalog.set_config(pg_catalog.unnest(ARRAY[${names},${names}]), pg_catalog.unnest(ARRAY[${values}]), true)`;
  const fetch = (rows: number): Buffer => serialize.execute({ portal: PORTAL, rows });
  const close = serialize.close({ type: "P", name: PORTAL });
  return {
    prepare: Buffer.concat([serialize.parse({ text }), serialize.bind({ portal: PORTAL })]),
    apply: fetch(settings.length),
    restore: groups.map((group, index) =>
      Buffer.concat([fetch(Object.keys(group).length), ...(index === groups.length - 1 ? [close] : [])]),
    ),
  };
}
