// Everything here runs as a superuser, so only the guard stands in the way.
import { describe, expect, test } from "vitest";
import { whyUnsafe } from "../../src/sql/builtins.ts";
import { openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase(`
  create table t (id serial primary key, lo_price int);
  insert into t values (default), (default);
  create materialized view m as table t with no data;
  create procedure wipe() language sql as 'delete from t';
  create function wipe_fn() returns void language sql as 'delete from t';
  create function sneaky() returns int language plpgsql as
    $$ begin perform set_config('transaction_read_only', null, true); delete from t; return 1; end $$;
  create function sneaky_table() returns void language plpgsql as
    $$ begin execute 'explain analyze create table hidden as select 1'; end $$;
  select lo_create(4242);
`);

const state = () =>
  db.rows(`select (select json_agg(t) from t) rows, (select last_value from t_id_seq), lo_get(4242),
    (select json_agg(json_build_array(relname, relfilenode, reltuples) order by oid) from pg_class where oid > 16383) relations,
    (select count(*) from pg_largeobject_metadata) large_objects,
    (select count(*) from pg_locks l join pg_database d on d.oid = l.database and datname = current_database() where locktype = 'advisory') locks`);

const SERVER_REFUSES = [
  "delete from t",
  "with gone as (delete from t returning id) select * from gone",
  "truncate t",
  "drop table t",
  "create temp table x (a int)",
  "select * into copy from t",
  "select nextval('t_id_seq')",
  "select * from t for update",
  "select wipe_fn()",
  "explain analyze delete from t",
  "grant all on t to public",
];

const WE_REFUSE = [
  "explain analyze create table x as select 1",
  "explain (analyze on) select 1 into x",
  "explain analyse refresh materialized view m",
  "analyze t",
  "vacuum t",
  "cluster t using t_pkey",
  "reindex table t",
  "checkpoint",
  "lock t",
  "notify x",
  "load 'plpgsql'",
  "discard temp",
  "alter system reset no_such.setting",
  "call wipe()",
  "do $$ begin reset transaction_read_only; delete from t; end $$",
  "declare c cursor with hold for select sneaky()",
  "copy t to '/no/such/folder/file'",
  "copy t to program 'true'",
  "set transaction_read_only = off",
  "reset transaction_read_only",
  "set session characteristics as transaction read write",
  "select set_config('transaction_read_only', 'off', true)",
  "select set_config('client_' || 'encoding', 'latin1', true)",
  "select lo_create(0)",
  "select lo_put(4242, 0, 'x')",
  "select pg_advisory_lock(1)",
  "select pg_catalog.PG_TERMINATE_BACKEND(0)",
  "select pg_stat_reset()",
  "select pg_notify('a', 'b')",
  "select pg_drop_replication_slot('none')",
  "select * from pg_read_file('PG_VERSION')",
  "select ('PG_VERSION'::text).pg_read_file",
  "select f.pg_read_file from unnest(array['PG_VERSION']) f",
  "select U&\"pg\\005fread\\005ffile\"('PG_VERSION')",
  "select query_to_xml('select 1', true, true, '')",
  "select * from ts_stat('select null::tsvector')",
  "select database_to_xml(true, true, '')",
  "select table_to_xml(('t' || '')::regclass, true, true, '')",
  "select table_to_xml('1259', true, true, '')",
  "select domain_in('1', 0, 0)",
  "select dblink_exec('delete from t')",
  "prepare p as select pg_cancel_backend(0)",
];

const HONEST = [
  "select now() at time zone 'UTC';",
  "(select 1) union all select 2",
  "-- delete from t\nselect 'drop table t; pg_read_file(1)' as \"update\"",
  "with recursive r(n) as (values (1) union all select n + 1 from r where n < 3) table r",
  "values (1)",
  "table t",
  "show all",
  "explain delete from t",
  "explain (analyze false) create table x as select 1",
  "explain analyze select * from t",
  "select t.lo_price, lo_get(4242) from t",
  "select txid_current(), pg_current_xact_id()",
  "select pg_advisory_xact_lock(1), pg_relation_size('t'), pg_stat_get_db_stat_reset_time(1)",
  "select set_config('app.tenant', '7', true)",
  "select ts_rewrite('a'::tsquery, 'a'::tsquery, 'b'::tsquery)",
  "select d.stats_reset, a.* from pg_stat_database d, pg_stat_activity a limit 1",
  "set search_path = public",
  "reset all",
  "prepare p as select 1",
  "execute p",
  "deallocate p",
];

describe.each([
  ["on its own", undefined],
  ["in a read-only transaction", {}],
  ["in a transaction that has written", { permission: "write" }],
])("a read %s", (_, begin) => {
  async function reader() {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    if (begin) await pipe.send({ code: "begin", ...begin });
    if (begin?.permission) await pipe.query("update t set id = id where id = 2");
    const read = async (sql) => {
      const frame = await pipe.query(sql, { options: { permission: "read" } });
      return [sql, frame.error_code ?? frame.sqlstate ?? frame.code];
    };
    const readAll = async (statements) => {
      const before = await state();
      const outcomes = await Promise.all(statements.map(read));
      if (begin) expect((await pipe.send({ code: "commit" })).command_tag).toBe("COMMIT");
      expect(await state()).toEqual(before);
      return outcomes;
    };
    return { pipe, readAll };
  }

  test.each([
    ["gets 25006 for plain writes", SERVER_REFUSES, "25006"],
    ["is refused what READ ONLY would let through", WE_REFUSE, "write_refused"],
    ["runs if it is honest", HONEST, "result"],
  ])("%s", async (_, statements, outcome) => {
    const { readAll } = await reader();
    expect(await readAll(statements)).toEqual(statements.map((sql) => [sql, outcome]));
  });

  test.each(["commit; delete from t", "commit", "set transaction read write"])("can't send %s", async (sql) => {
    const { pipe } = await reader();
    const before = await state();
    expect((await pipe.query(sql, { options: { permission: "read" } })).error_code).toBe("invalid_request");
    await pipe.end();
    expect(await state()).toEqual(before);
  });

  test("reports a write hidden in a function, and goes on", async () => {
    const { readAll } = await reader();
    const outcomes = await readAll(["select sneaky_table()", "select sneaky()", "select sneaky_table()", "select 1"]);
    expect(outcomes.map(([, outcome]) => outcome)).toEqual([
      "write_refused",
      expect.stringMatching(/write_refused|0A000|2500[16]/),
      "write_refused",
      "result",
    ]);
  });
});

test("SET is kept", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  await pipe.query("set app.a = 'kept'");
  expect((await pipe.query("show app.a")).rows).toEqual([{ "app.a": "kept" }]);
});

test("the server reads strings as our parser does, whatever the session was left with", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  const loosen =
    "select set_config('standard_conforming_strings', 'off', false), set_config('client_encoding', 'SJIS', false)";
  await pipe.query(loosen, { options: { permission: "write" } });
  expect((await pipe.query("select 'é' a")).rows).toEqual([{ a: "é" }]);
  expect((await pipe.query("select 'é\\' a")).error_code).toBe("unsupported_statement");
});

/** Volatile built-ins that only read, or whose effect a rollback undoes or a read-only transaction refuses. */
const HARMLESS = new RegExp(
  `^(${[
    "random\\w*|setseed|array_(sample|shuffle)|gen_random_uuid|uuidv[47]|clock_timestamp|timeofday|timezone|current_query|pg_sleep\\w*",
    "(next|curr|set|last)val|set_config|ts_rewrite|cursor_to_xml\\w*|currtid2|amvalidate|plpgsql_\\w+|binary_upgrade_\\w+",
    "lo_(open|close|get|lseek|lseek64|tell|tell64)|loread|pg_(try_)?advisory_xact_lock\\w*|pg_export_snapshot",
    "pg_stat_(get|have|clear|force)_\\w+|pg_(get|ls|show|control|current|last|is|isolation_test)_\\w+|pg_\\w+_size",
    "pg_(lock_status|blocking_pids|safe_snapshot_blocking_pids|prepared_xact|jit_available|notification_queue_usage)",
    "pg_(xact_\\w+|partition_\\w+|sequence_last_value|\\w+_actual_version|available_wal_summaries|wal_summary_contents)",
    "pg_(hba_file_rules|ident_file_mappings|logical_slot_peek_\\w+|replication_origin_\\w*(progress|is_setup))",
    "pg_extension_config_dump|txid_status",
  ].join("|")})$`,
);

test("every volatile built-in of this server has been judged", async () => {
  const volatile = await db.rows(`select distinct proname from pg_proc
    where provolatile = 'v' and pronamespace = 'pg_catalog'::regnamespace
      and prorettype::regtype::text !~ 'trigger|internal|handler'`);
  expect(volatile.length).toBeGreaterThan(100);
  expect(volatile.map((row) => row.proname).filter((name) => !whyUnsafe(name, 1) && !HARMLESS.test(name))).toEqual([]);
});

test("no built-in view or SQL function calls a function that is refused, so none has to be followed", async () => {
  const calls = await db.rows(`select distinct proname, pronargs from pg_proc, (
      select concat(ev_action) from pg_rewrite where ev_class < 16384
      union all select concat(prosqlbody) from pg_proc where oid < 16384) trees (tree), regexp_matches(tree, 'funcid (\\d+)', 'g') m
    where oid = m[1]::oid`);
  expect(calls.length).toBeGreaterThan(100);
  expect(calls.filter(({ proname, pronargs }) => whyUnsafe(proname, pronargs))).toEqual([]);
});
