// The guard follows a statement into views, functions and the rest. All of it runs as a superuser unless it says otherwise.
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { profileEnv } from "../gate/support.ts";
import { afpsql, openPipe, tempFile } from "../support/afpsql.ts";
import { connect, uniqueName, useDatabase } from "../support/database.ts";
import { useHostileDatabase } from "../support/hostile.ts";
import { startProxy } from "../support/proxy.ts";
import { FOREIGN_TABLES, HONEST_READS, REACHES, REACHING } from "./reach-fixture.ts";

const reader = uniqueName("reader");
const db = useDatabase(`set check_function_bodies = off; ${REACHING}; create role ${reader} in role pg_read_all_data`);
afterAll(() => db.rows(`drop role ${reader}`));

const LOCKS = `select count(*)::int from pg_locks
  where locktype = 'advisory' and database = (select oid from pg_database where datname = current_database())`;
const open = (dsn = db.dsn) => openPipe(["--dsn-secret", dsn]);
const messageOf = (frame) => frame.error ?? frame.message ?? frame.code;
const refusal = (path) => ({ error_code: "write_refused", error: expect.stringContaining(path) });

test("PostgreSQL takes the lock for each statement that reaches it, and for no honest one", async () => {
  const client = await connect(db.dsn);
  onTestFinished(() => client.end());
  const locking = [];
  for (const sql of [...REACHES.map(([sql]) => sql), ...HONEST_READS]) {
    await client.query(`begin read only; ${sql}\n; rollback`);
    if ((await db.value(LOCKS)) > 0) locking.push(sql);
    await client.query("select pg_advisory_unlock_all()");
  }
  expect(locking).toEqual(REACHES.map(([sql]) => sql));
});

describe.each([
  ["on its own", undefined],
  ["in a transaction with a snapshot", { isolation: "repeatable read", permission: "write" }],
])("a read %s", (_, begin) => {
  test("is refused with its path if it reaches what no rollback undoes, and runs if it is honest", async () => {
    const pipe = open();
    if (begin) expect(await pipe.send({ code: "begin", ...begin })).toMatchObject({ command_tag: "BEGIN" });
    const read = async (sql) => [sql, messageOf(await pipe.query(sql, { options: { permission: "read" } }))];
    expect(await Promise.all(REACHES.map(([sql]) => read(sql)))).toEqual(
      REACHES.map(([sql, path]) => [sql, expect.stringContaining(path)]),
    );
    expect(await Promise.all(HONEST_READS.map(read))).toEqual(HONEST_READS.map((sql) => [sql, "result"]));
    expect(await db.value(LOCKS)).toBe(0);
  });
});

test("a session that has seen nothing refuses each as well", async () => {
  const pipe = open();
  for (const [index, [sql, path]] of REACHES.entries()) {
    pipe.write({ code: "config", sessions: { fresh: { dsn_secret: `${db.dsn}?application_name=a${index}` } } });
    expect(await pipe.query(sql, { session: "fresh" }), sql).toMatchObject(refusal(path));
  }
});

test("a refusal says what to do", async () => {
  await db.rows("create view report as select by_plpgsql()");
  expect(await open().query("table report")).toMatchObject({
    error:
      "refused under a read permission: view public.report → public.by_plpgsql() → pg_advisory_lock(), which takes or frees a lock that outlives the transaction",
    path: ["view public.report", "public.by_plpgsql()", "pg_advisory_lock()"],
    hint: expect.stringMatching(/add "public.by_plpgsql" to the profile's trusted_functions.*permission.*write/),
  });
});

test("a body's commands are judged, and so is another name for a built-in", async () => {
  await db.rows(`
    create function analyzes() returns void language plpgsql as $$ begin if true then analyze t; end if; end $$;
    create function copies() returns void language sql as $$ copy t to '/no/such/folder/file' $$;
    create function alias(bigint) returns void language internal stable as 'pg_advisory_lock_int8';
    create function compiled() returns void language c as '$libdir/plpgsql', 'plpgsql_call_handler'`);
  const pipe = open();
  expect(await pipe.query("select analyzes()")).toMatchObject(refusal("public.analyzes() → ANALYZE"));
  expect(await pipe.query("select copies()")).toMatchObject(refusal("public.copies() → COPY"));
  expect(await pipe.query("select alias(1)")).toMatchObject(refusal("public.alias() takes or frees a lock"));
  expect(await pipe.query("select compiled()")).toMatchObject(refusal("can't read its language, c"));
});

test("a function in another language is refused if it is volatile, and its strings are followed if it is not", async () => {
  await db.rows(`
    create language foreign_tongue handler plpgsql_call_handler;
    create function acts() returns int language foreign_tongue as 'begin return 1; end';
    create function computes() returns int language foreign_tongue immutable as 'begin return 1; end';
    create function asks() returns int language foreign_tongue stable as $$ return spi("select * from locker") $$`);
  const pipe = open();
  expect(await pipe.query("select acts()")).toMatchObject(refusal("can't read its language, foreign_tongue"));
  expect(await pipe.query("select asks()")).toMatchObject(refusal("public.asks() → view public.locker"));
  expect((await pipe.query("select computes()")).rows).toEqual([{ computes: 1 }]);
});

test("a hidden function counts only for a call that gets past the one that hides it", async () => {
  const pipe = open();
  await pipe.query("set search_path = pg_temp, public, other");
  expect((await pipe.query("select pair(1), twin() from t limit 1")).rows).toEqual([
    { pair: "harmless", twin: "harmless" },
  ]);
  expect(await pipe.query("select pair()")).toMatchObject(refusal("other.pair()"));
});

test("a policy counts for the roles that it binds", async () => {
  const pipe = open();
  expect((await pipe.query("table guarded")).code).toBe("result");
  await pipe.query(`set role ${reader}`);
  expect(await pipe.query("table guarded")).toMatchObject(
    refusal("policy watch on public.guarded → public.by_string()"),
  );
});

test("a prepared statement and a cursor are judged when they are used", async () => {
  const pipe = open();
  const write = { options: { permission: "write" } };
  await pipe.query("prepare bad as table locker", write);
  await pipe.query("prepare good as table t");
  expect(await pipe.query("execute bad")).toMatchObject(refusal("prepared statement bad → view public.locker"));
  expect((await pipe.query("execute good")).row_count).toBe(2);

  await pipe.send({ code: "begin", permission: "write" });
  await pipe.query("declare bad cursor for select by_string()", write);
  const read = { options: { permission: "read" } };
  await pipe.query("declare good cursor for select twin from public.twin()", read);
  expect(await pipe.query("fetch forward 1 from bad", read)).toMatchObject(refusal("cursor bad → public.by_string()"));
  expect((await pipe.query("fetch good", read)).row_count).toBe(1);
  expect(await db.value(LOCKS)).toBe(0);
});

describe("every way to run a statement", () => {
  const file = (sql) => ["--sql-file", tempFile("read.sql", sql)];
  test.each([
    ["a stream", ["--stream-rows", "--sql", "select '{1}'::checked[]"], "domain checked"],
    ["a file", file("table t; set search_path = other; table t; select 1"), "view other.t"],
    ["--explain-analyze", ["--explain-analyze", "--sql", "table locker"], "view public.locker"],
    ["--explain", ["--explain", "--sql", "select lies()"], "public.lies()"],
    ["a dry run", ["--dry-run", "--sql", "update t set id = lies()"], "public.lies()"],
    [
      "a dry run of a file",
      ["--dry-run", ...file("table t; set search_path = other, public; select lies()")],
      "public.lies()",
    ],
    ["a preview", ["preview", "--sql", "update t set name = x from locker"], "view public.locker"],
    ["a preview of a default", ["preview", "--sql", "insert into stamped values (1)"], "public.lies()"],
  ])("%s", async (_, args, path) => {
    const { frame } = await afpsql([...args, "--dsn-secret", db.dsn]);
    expect(frame).toMatchObject(refusal(path));
  });

  test("psql mode", async () => {
    const { frame } = await afpsql(["--mode", "psql", "--profile", "p", "-c", "table locker"], {
      env: profileEnv(db.dsn, ""),
    });
    expect(frame).toMatchObject(refusal("view public.locker"));
  });

  test("a dry run passes what it doesn't run", async () => {
    const sql = "update t set name = by_plpgsql(); table locker; drop view nested; create view v as table locker";
    const { frame } = await afpsql(["--dry-run", ...file(sql), "--dsn-secret", db.dsn]);
    expect(frame.summary).toMatchObject({ statements: 4, faults: 0 });
  });

  test("a file goes on in its transaction after a closer look", async () => {
    const sql = "set local app.x = 'kept'; table t; select twin(); select current_setting('app.x') as x, calls_twin()";
    const { frame } = await afpsql([...file(sql), "--dsn-secret", db.dsn]);
    expect(frame.rows).toEqual([{ x: "kept", calls_twin: "harmless" }]);
  });
});

describe("a session that has seen a name", () => {
  const plain = useDatabase(`
    create extension citext; create extension hstore;
    create table t (id int, name citext); create domain positive as int check (value > 0 and length(value::text) < 9);
    create function f() returns text language sql as 'select ''''';
    create view v as select id, f() from t;
    create schema later; create view later.v as select pg_advisory_lock(1)::text as id`);
  const LOCK = "pg_advisory_lock(1)::text";
  let proxy;
  beforeAll(async () => {
    proxy = await startProxy(plain.dsn);
    return proxy.close;
  });

  test("takes one round trip, and on plain tables it does from the start", async () => {
    const pipe = open(proxy.dsn);
    const trips = (sql) => proxy.count(async () => expect(messageOf(await pipe.query(sql))).toBe("result"));
    await pipe.query("select 1");
    expect(
      await trips("select count(*), max(id), lower(min(name)::text) from t where name = 'a' and id in (1, 2)"),
    ).toBe(1);
    await pipe.query("select f() from v");
    await plain.rows("insert into t values (1); create table unrelated (); analyze");
    expect(await trips("select a.id as other from t a join v using (id) where f() <> 'x'")).toBe(1);
    for (let count = 0; count < 12; count++) expect(await trips(`select ${count} from v`)).toBe(1);
  });

  test("prepares its check, which a statement can't replace", async () => {
    const pipe = open(plain.dsn);
    const prepared = () => pipe.query("select name, parameter_types::text[] as types from pg_prepared_statements");
    for (let count = 0; count < 12; count++) await prepared();
    const [{ name, types }] = (await prepared()).rows;
    await pipe.query(`deallocate ${name}`);
    expect((await pipe.query(`prepare ${name} (${types}) as select`)).code).toBe("result");
    expect(await pipe.query("table later.v")).toMatchObject(refusal("view later.v"));
    expect((await pipe.query("discard all", { options: { permission: "write" } })).code).toBe("result");
    expect((await prepared()).code).toBe("result");
  });

  test.each(["SELECT ON pg_proc", "EXECUTE ON FUNCTION set_config"])(
    "is refused where its role lacks %s, unless its profile trusts every function",
    async (privilege) => {
      await plain.rows(`create or replace view open as select 1; grant select on open to public;
        revoke ${privilege} from public`);
      onTestFinished(() => plain.rows(`grant ${privilege} to public`));
      const dsn = `${plain.dsn}?options=-crole%3Dpg_monitor`;
      expect(await open(dsn).query("table open")).toMatchObject({
        ...refusal(`lacks ${privilege}`),
        hint: expect.stringContaining(`GRANT ${privilege}`),
      });
      const env = profileEnv(dsn, 'trusted_functions = ["*"]');
      const trusting = openPipe(["--profile", "p"], { env });
      expect(await trusting.query("table open")).toMatchObject({ row_count: 1 });
      expect((await trusting.query("select set_config('role', 'none', true), f()")).sqlstate).toBe("42501");
    },
  );

  test.each([
    [
      "its view is replaced",
      "create view w as select ''::text",
      "table w",
      `create or replace view w as select ${LOCK} as text`,
    ],
    [
      "a function under its view is replaced",
      "create function g() returns text return ''; create view x as select g()",
      "table x",
      `create or replace function g() returns text language sql as 'select ${LOCK}'`,
    ],
    ["its table becomes a view", "create table y ()", "table y", `drop table y; create view y as select ${LOCK}`],
    ["a built-in is overloaded", "", "select abs('1')", `create function abs(text) returns text return ${LOCK}`],
    [
      "what hid a view is dropped",
      `create table z (); create view later.z as select ${LOCK}`,
      "table z",
      "drop table z",
    ],
  ])("refuses it once %s", async (_, setup, sql, change) => {
    await plain.rows(setup);
    const pipe = open(plain.dsn);
    await pipe.query("set search_path = public, later");
    for (let count = 0; count < 12; count++) expect((await pipe.query(sql)).code).toBe("result");
    await plain.rows(change);
    expect(await pipe.query(sql)).toMatchObject(refusal("pg_advisory_lock()"));
    expect(await plain.value(LOCKS)).toBe(0);
  });

  test("follows the search path, and a view that is mended", async () => {
    const pipe = open(plain.dsn);
    expect((await pipe.query("table v")).code).toBe("result");
    await pipe.query("set search_path = later, public");
    expect(await pipe.query("table v")).toMatchObject(refusal("view later.v"));
    await plain.rows("create or replace view later.v as select ''::text as id");
    expect((await pipe.query("table v")).code).toBe("result");
  });

  test.each([
    ["a view", "create view p as select ''::text", `create or replace view p as select ${LOCK} as text`, "table p"],
    ["a table", "create table q ()", `drop table q; create view q as select ${LOCK}`, "table q"],
  ])("waits for DDL that is replacing %s", async (_, setup, change, sql) => {
    await plain.rows(setup);
    const pipe = open(plain.dsn);
    await pipe.query(sql);
    const migration = await connect(plain.dsn);
    onTestFinished(() => migration.end());
    await migration.query(`begin; ${change}`);
    const reply = pipe.query(sql);
    const isBlocked =
      "select exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')";
    await vi.waitUntil(() => plain.value(isBlocked), { timeout: 20_000 });
    await migration.query("commit");
    expect(await reply).toMatchObject(refusal("pg_advisory_lock()"));
  });

  test("refuses what has changed since its transaction's snapshot", async () => {
    await plain.rows("create view r as select ''::text; create function h() returns text return ''");
    const pipe = open(plain.dsn);
    await pipe.send({ code: "begin", isolation: "repeatable read" });
    expect((await pipe.query("select h() from r")).code).toBe("result");
    await plain.rows(`
      create or replace view r as select ${LOCK} as text; create or replace function h() returns text return ${LOCK};
      create view brand_new as select ${LOCK}; create function brand_new() returns text return ${LOCK};
      create table new_table (); alter table t add column extra int`);
    for (const sql of ["table r", "select h()", "table public.brand_new", "select brand_new()"]) {
      expect((await pipe.query(sql)).error_code, sql).toBe("state_changed");
    }
    expect((await pipe.query("select from t, new_table")).code).toBe("result");
    expect(await plain.value(LOCKS)).toBe(0);
  });
});

describe("under another search path and unusual settings", () => {
  const hostile = useHostileDatabase(`
    create table t (id int); create view fine as table t; create view locker as select pg_advisory_lock(1)::text;
    create function f() returns int language sql as 'select 1 from public.locker'`);

  test("the guard's own queries mean the same", async () => {
    const pipe = open(hostile.dsn);
    await pipe.send({ code: "begin" });
    expect(messageOf(await pipe.query("select from fine where id = 1"))).toBe("result");
    expect(await pipe.query("select f()")).toMatchObject(refusal("public.f() → view public.locker"));
  });
});

test("a foreign table that runs a program is refused, and one that reads a file is read", async () => {
  await db.rows(FOREIGN_TABLES);
  const pipe = open();
  expect(await pipe.query("table piped")).toMatchObject(refusal("foreign table public.piped → COPY"));
  expect(await pipe.query("table major")).toMatchObject({ row_count: 1 });
});

test("under exit_on_error, a check that fails leaves the session alive", async () => {
  const pipe = open(`${db.dsn}?options=${encodeURIComponent("-c exit_on_error=on -c extra_float_digits=0")}`);
  expect((await pipe.query("select 1 / 3::float8 as f")).rows).toEqual([{ f: 1 / 3 }]);
  await pipe.send({ code: "begin" });
  expect(await pipe.query("table honest_xml")).toMatchObject({ row_count: 1 });
  expect(await pipe.send({ code: "commit" })).toMatchObject({ command_tag: "COMMIT" });
});

test("a read that names a chunk may take a transaction id, but only where TimescaleDB is loaded", async () => {
  await db.rows("create view _hyper_1_1_chunk as select pg_current_xact_id() is not null as locked");
  expect(await open().query("table _hyper_1_1_chunk")).toMatchObject(refusal("wrote data or locked rows"));
  const pipe = open(`${db.dsn}?options=${encodeURIComponent("-c timescaledb.restoring=off")}`);
  await pipe.send({ code: "begin" });
  expect(await pipe.query("table _hyper_1_1_chunk")).toMatchObject({ row_count: 1 });
  expect(await pipe.query("table t")).toMatchObject({ code: "result" });
});
