// The keys that other drivers and ORMs add to a connection string, each as the keywords that mean the same.

import { ident } from "../../sql/quote.ts";
import { badSetting } from "../failures.ts";
import { isServerSetting, type Keywords } from "../libpq/keywords.ts";

type Translate = (value: string, name: string) => Keywords;

/** They tune a client's own pool, caches, types or logs. afpsql has one connection, and prepares nothing by name. */
const WITHOUT_EFFECT = {
  prisma: `connection_limit pool_timeout pgbouncer statement_cache_size max_connection_lifetime
    max_idle_connection_lifetime single_use_connections`,
  vercel: "supa workaround",
  node: "uselibpqcompat max idle_timeout max_lifetime prepare fetch_types reconnect",
  sqlalchemy: "prepared_statement_cache_size async_fallback",
  django: "conn_max_age conn_health_checks atomic_requests autocommit disable_server_side_cursors server_side_binding",
  rails: `pool max_connections min_connections checkout_timeout reaping_frequency prepared_statements statement_limit
    advisory_locks encoding timeout insert_returning`,
  go: `pool_max_conns pool_min_conns pool_min_idle_conns pool_max_conn_lifetime pool_max_conn_lifetime_jitter
    pool_max_conn_idle_time pool_health_check_period pool_ping_timeout statement_cache_capacity statement_cache_mode
    description_cache_capacity default_query_exec_mode prefer_simple_protocol binary_parameters
    disable_prepared_binary_result x-migrations-table x-migrations-table-quoted x-multi-statement`,
  jdbc: `preparethreshold preparedstatementcachequeries preparedstatementcachesizemib preferquerymode autosave
    cleanupsavepoints rewritebatchedinserts defaultrowfetchsize binarytransfer stringtype assumeminserverversion
    loggerlevel loggerfile logunclosedconnections logservererrordetail hostrecheckseconds cancelsignaltimeout tcpnodelay
    sendbuffersize receivebuffersize escapesyntaxcallmode readonlymode characterencoding useunicode`,
  others: "serverversion charset pool_size statement-cache-capacity",
};

const ignored = new Set(Object.values(WITHOUT_EFFECT).flatMap((names) => names.split(/\s+/)));

function invalid(name: string, hint: string): Error {
  return badSetting(`invalid ${name} value`, hint);
}

const alias =
  (keyword: keyof Keywords): Translate =>
  (value) => ({ [keyword]: value });

/** For a key that takes one of a few values, in any letter case. */
const oneOf =
  (meanings: Readonly<Record<string, Keywords>>): Translate =>
  (value, name) => {
    const found = Object.entries(meanings).find(([known]) => known.toLowerCase() === value.toLowerCase());
    if (!found) throw invalid(name, `Use one of: ${Object.keys(meanings).filter(Boolean).join(", ")}.`);
    return found[1];
  };

/** A client's limit on how long a query may take, counted in `unit`. Zero asks for none, so ours stands. */
const queryTimeout =
  (unit: "s" | "ms"): Translate =>
  (value, name) => {
    if (!/^\d{1,10}$/.test(value)) throw invalid(name, "Use a whole number.");
    return Number(value) === 0 ? {} : { query_timeout: `${value}${unit}` };
  };

const SSL_MODES = Object.fromEntries(
  ["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"].map((sslmode) => [
    sslmode,
    { sslmode },
  ]),
);
const TRUSTS_SYSTEM: Keywords = { sslmode: "verify-full", sslrootcert: "system" };

/** By name in lower case. */
const TRANSLATIONS: Readonly<Record<string, Translate>> = {
  // Prisma
  schema: (name) => (name ? { search_path: ident(name) } : {}),
  socket_timeout: queryTimeout("s"),
  sslaccept: oneOf({ strict: TRUSTS_SYSTEM, accept_invalid_certs: { sslaccept: "accept_invalid_certs" } }),
  sslidentity: alias("sslidentity"),
  // node-postgres, and asyncpg for the modes
  ssl: oneOf({ ...SSL_MODES, 1: TRUSTS_SYSTEM, 0: { sslmode: "disable" }, false: { sslmode: "disable" } }),
  query_timeout: queryTimeout("ms"),
  statement_timeout: alias("statement_timeout"),
  lock_timeout: alias("lock_timeout"),
  // Rails, Django, Go and sqlx
  assume_role: alias("role"),
  database: alias("dbname"),
  username: alias("user"),
  schema_search_path: alias("search_path"),
  schema_order: alias("search_path"),
  min_messages: alias("client_min_messages"),
  "ssl-mode": alias("sslmode"),
  "ssl-root-cert": alias("sslrootcert"),
  // JDBC, whose currentSchema Django's URLs have too
  currentschema: alias("search_path"),
  applicationname: alias("application_name"),
  connecttimeout: alias("connect_timeout"),
  logintimeout: (seconds) => (seconds === "0" ? {} : { connect_timeout: seconds }),
  sockettimeout: queryTimeout("s"),
  querytimeout: queryTimeout("s"),
  channelbinding: alias("channel_binding"),
  requireauth: alias("require_auth"),
  sslnegotiation: alias("sslnegotiation"),
  gssencmode: (mode) => ({ gssencmode: mode === "allow" ? "prefer" : mode }),
  tcpkeepalive: oneOf({ true: { keepalives: "1" }, false: { keepalives: "0" } }),
  readonly: oneOf({ true: { default_transaction_read_only: "on" }, false: {} }),
  loadbalancehosts: oneOf({ true: { load_balance_hosts: "random" }, false: {} }),
  targetservertype: oneOf({
    any: {},
    primary: { target_session_attrs: "read-write" },
    master: { target_session_attrs: "read-write" },
    secondary: { target_session_attrs: "read-only" },
    slave: { target_session_attrs: "read-only" },
    preferPrimary: { target_session_attrs: "prefer-primary" },
    preferSecondary: { target_session_attrs: "prefer-standby" },
    preferSlave: { target_session_attrs: "prefer-standby" },
  }),
  sslfactory: oneOf({
    "org.postgresql.ssl.LibPQFactory": {},
    "org.postgresql.ssl.DefaultJavaSSLFactory": { sslrootcert: "system" },
    "org.postgresql.ssl.NonValidatingFactory": { sslaccept: "accept_invalid_certs" },
  }),
};

/** Undefined if no driver that we know has this key. */
export function translateKey(name: string, value: string): Keywords | undefined {
  const key = name.toLowerCase();
  if (Object.hasOwn(TRANSLATIONS, key)) return TRANSLATIONS[key]?.(value, name);
  // Go's drivers and node-postgres pass these to the server.
  if (isServerSetting(key)) return { [key]: value };
  return ignored.has(key) ? {} : undefined;
}

const PRISMA_KEYS = ["schema", "sslaccept", "sslidentity", ...WITHOUT_EFFECT.prisma.split(/\s+/)];

export const isPrismaKey = (name: string): boolean => PRISMA_KEYS.includes(name);
