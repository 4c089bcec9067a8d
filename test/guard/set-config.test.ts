// set_config, or a function that calls it, is how a program gives row-level security its tenant.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startRelay } from "../connect/support/proxies.ts";
import { describeWith } from "../connect/support/servers.ts";
import { afpsql, home, openPipe, tempFile } from "../support/afpsql.ts";
import { connect, useDatabase } from "../support/database.ts";
import { serve } from "../support/serve.ts";
import { usePooler } from "./pooler.ts";

const plpgsql = (signature, body, clauses = "") =>
  `create function ${signature} returns void language plpgsql ${clauses} as $$ declare old text; begin ${body}; end $$;`;

const SETUP = `create table tenant (name text); insert into tenant values ('b');
  ${plpgsql("set_local(t text)", "perform set_config('app.tenant', t, true)")}
  ${plpgsql("set_session(t text)", "perform set_config('app.tenant', t, false)")}
  ${plpgsql("set_any(k text, v text)", "perform set_config(k, v, false)")}
  ${plpgsql("nested(t text)", "perform set_session(t)", "security definer set search_path = public")}
  ${plpgsql("by_set()", "set app.tenant = 'b'")}
  ${plpgsql("by_format(t text)", "execute format('set app.tenant = %L', t)")}
  ${plpgsql("by_quoting(t text)", "execute 'set app.tenant = ' || quote_literal(t)")}
  ${plpgsql("by_joining(t text)", "execute 'set app.tenant = ' || t")}
  ${plpgsql("may_update(c text)", "if c is not null then execute 'update tenant' || ' set ' || quote_ident(c) || ' = null'; end if")}
  ${plpgsql("searches(term text)", "execute 'select from tenant where name like $1' using term")}
  ${plpgsql("runs(sql text)", "execute sql")}
  ${plpgsql("tunes()", "set local work_mem = '77MB'; set enable_seqscan = off; execute 'select ' || 1")}
  ${plpgsql("becomes()", "set local role pg_monitor")}
  ${plpgsql("with_clause()", "set local app.tenant = 'z'; execute 'select ' || 1", "set app.tenant = 'y'")}
  ${plpgsql(
    "restores()",
    `old := current_setting('app.tenant', true); perform set_config('app.tenant', 'z', false);
    execute 'select ' || 1; perform set_config('app.tenant', old, false)`,
  )}
  ${plpgsql("notifies()", "perform set_session('b'); perform pg_notify('news', 'x')")}
  ${plpgsql("listens()", "perform set_session('b'); listen news")}
  ${plpgsql("fills()", "perform set_session('b'); insert into scratch values (1)")}
  create function parsed(t text) returns text return set_config('app.tenant', t, false);
  create view sets_b as select set_config('app.tenant', 'b', false);
  create schema own;
  create function own.set_config(text, text, bool) returns void language plpgsql as $$ begin insert into scratch values (1); end $$;`;
const db = useDatabase(SETUP);
const blind = useDatabase(
  `${plpgsql("tells()", "perform pg_notify('news', 'x')")} revoke select on pg_proc from public`,
);
const NOW = "select current_setting('app.tenant', true) as now";

async function open(args = ["--dsn-secret", db.dsn], options = {}) {
  const pipe = openPipe(args, options);
  const tenant = async () => (await pipe.query(NOW)).rows[0].now;
  await pipe.query("set app.tenant = 'a'");
  return { ...pipe, tenant };
}
const script = (pipe, text) => pipe.send({ code: "query", sql_file: tempFile("script.sql", text) });
const lost = (why) => ({
  error_code: "invalid_request",
  error: expect.stringContaining(why),
  hint: expect.any(String),
});

const FOR_SESSION = [
  "select set_config('app.tenant', 'b', false)",
  "select set_config('app.tenant', name, false), now() from tenant",
  "select set_session('b')",
  "select set_any('app.tenant', 'b')",
  "select nested('b')",
  "select by_set()",
  "select by_format('b')",
  "select by_quoting('b')",
  "select parsed('b')",
  "table sets_b",
  "explain analyze select set_session('b')",
];

test("a setting lasts as in psql: for the session, unless its transaction is rolled back", async () => {
  const pipe = await open();
  for (const sql of FOR_SESSION) {
    await pipe.send({ code: "begin" });
    expect(await pipe.query(sql), sql).toMatchObject({ code: "result" });
    expect(await pipe.tenant(), sql).toBe("b");
    await pipe.send({ code: "rollback" });
    expect(await pipe.tenant(), sql).toBe("a");
    await pipe.query(sql);
    expect(await pipe.tenant(), sql).toBe("b");
    await pipe.query("set app.tenant = 'a'");
  }
});

test.each(["select set_config('app.tenant', $1, true)", "select set_local($1)"])(
  "%s lasts to the end of its transaction",
  async (sql) => {
    const pipe = await open();
    await pipe.query(sql, { params: ["b"] });
    expect(await pipe.tenant()).toBe("a");
    for (const permission of ["read", "write"]) {
      await pipe.send({ code: "begin", permission });
      await pipe.query(sql, { params: ["b"], options: { permission: "read" } });
      await pipe.query("select 1 / 0");
      expect(await pipe.tenant()).toBe("b");
      expect((await pipe.query("update tenant set name = name")).code).toBe(
        permission === "read" ? "sql_error" : "result",
      );
      await pipe.send({ code: "commit" });
      expect(await pipe.tenant()).toBe("a");
    }
  },
);

test("so do a role, and what a prepared statement or a read past its cap sets", async () => {
  const pipe = await open();
  await pipe.query("prepare p as select set_session($1)");
  await pipe.query("execute p('b')");
  expect(await pipe.tenant()).toBe("b");
  const many = "select set_session('c'), repeat('x', 99) from generate_series(1, 100000)";
  expect(await pipe.query(many, { options: { inline_max_rows: 1 } })).toMatchObject({ truncated: true });
  expect(await pipe.tenant()).toBe("c");
  await pipe.send({ code: "begin" });
  await pipe.query("select becomes()");
  expect((await pipe.query("select current_user")).rows).toEqual([{ current_user: "pg_monitor" }]);
});

test("a script's settings outlast it, and a failed statement's don't", async () => {
  const pipe = await open();
  await script(pipe, "set transaction isolation level serializable; set app.tenant = 'b'; select 1");
  expect(await pipe.tenant()).toBe("b");
  await script(pipe, "begin; select set_session('c'); table tenant; commit");
  expect(await pipe.tenant()).toBe("c");
  expect(await script(pipe, "select set_session('d');\nselect 1 / 0")).toMatchObject({ sqlstate: "22012", line: 2 });
  expect(await pipe.query("select set_session('d'), nothing")).toMatchObject({ sqlstate: "42703", position: "26" });
  expect(await pipe.tenant()).toBe("c");
  expect(await script(pipe, "set app.tenant = 'd'; select restores()")).toMatchObject({
    ...lost("app.tenant"),
    hint: expect.stringContaining("SET LOCAL"),
  });
});

test.each(["select set_session('b')", "select set_config('app.tenant', 'b', false)", "begin; select by_set(); commit"])(
  "%s lasts in psql mode, and in a file that commits each statement",
  async (sql) => {
    const file = tempFile("script.sql", `${sql}; ${NOW};`);
    for (const args of [
      ["--mode", "psql", "--permission", "read", "-f", file],
      ["--sql-file", file, "--autocommit"],
    ])
      expect((await afpsql([...args, "--dsn-secret", db.dsn])).frame.rows).toEqual([{ now: "b" }]);
  },
);

test("a read that can't be kept is refused only if it leaves a setting changed, and something follows", async () => {
  const pipe = await open();
  for (const sql of ["select by_joining('b')", "select listens()", "select set_session('b'), pg_current_xact_id()"]) {
    expect(await pipe.query(sql), sql).toMatchObject(lost("the new value of app.tenant"));
    expect((await afpsql(["--dsn-secret", db.dsn, "--sql", sql])).status).toBe(0);
  }
  await pipe.send({ code: "begin" });
  expect(await pipe.query("select by_joining('b')")).toMatchObject(lost("app.tenant"));
  for (const sql of ["select with_clause()", "select restores()", "select tunes()", "explain select by_joining('b')"])
    expect(await pipe.query(sql), sql).toMatchObject({ code: "result" });
  expect(await pipe.tenant()).toBe("a");
});

test("neither an UPDATE's SET nor a search term is taken for a setting", async () => {
  const pipe = await open();
  for (const sql of ["select may_update(null)", "select searches('set %')", "select searches('Set 2')"])
    expect(await pipe.query(sql), sql).toMatchObject({ code: "result" });
  for (const sql of ["select runs('set app.tenant = b')", "select runs('reset all')"])
    expect(await pipe.query(sql), sql).toMatchObject(lost("later statements would not see"));
});

test("a function that was refused runs once it is mended", async () => {
  const pipe = await open();
  await db.rows(plpgsql("mended(k text)", "execute 'set ' || k || ' = b'"));
  expect(await pipe.query("select mended('app.tenant')")).toMatchObject(lost("a setting"));
  await db.rows(plpgsql("mended(k text)", "perform set_any(k, 'b')").replace("create", "create or replace"));
  await pipe.query("select mended('app.tenant')");
  expect(await pipe.tenant()).toBe("b");
});

test("a read that is kept is still no write, and leaves the guard's settings alone", async () => {
  const pipe = await open();
  await pipe.query("create temp table scratch (n int)", { options: { permission: "write" } });
  await script(pipe, "set default_transaction_read_only = on; select 1");
  for (const code of ["ping", "begin"]) {
    await pipe.send({ code });
    for (const sql of [
      "select fills()",
      "select own.set_config('app.tenant', 'b', false)",
      "select set_any('standard_conforming_strings', 'off')",
      "select set_any('client_encoding', 'latin1')",
      "select set_any('default_transaction_read_only', 'off')",
    ])
      expect(await pipe.query(sql), sql).toMatchObject({ error_code: "write_refused" });
    await pipe.query("select set_any('statement_timeout', '0')");
    const slow = await pipe.query("select pg_sleep(5)", { options: { statement_timeout_ms: 50 } });
    expect(slow).toMatchObject({ sqlstate: "57014" });
    expect((await pipe.query("table scratch")).rows).toEqual([]);
    expect(await pipe.tenant()).toBe("a");
  }
});

test("a trusted function's setting lasts, unless keeping it would keep another effect", async () => {
  const profile = `version = 1\n[profiles.p]\ndsn_secret = "${db.dsn}"\ntrusted_functions = ["public.*"]`;
  mkdirSync(join(home, "afpsql"), { recursive: true });
  writeFileSync(join(home, "afpsql/profiles.toml"), profile, { mode: 0o600 });
  const pipe = await open(["--profile", "p"], { env: { XDG_CONFIG_HOME: home } });
  expect(await pipe.query("select notifies()")).toMatchObject(lost("app.tenant"));
  await pipe.query("select nested('c')");
  expect(await pipe.tenant()).toBe("c");
});

test("a script that can't be followed is not kept for its SET", async () => {
  const profile = `version = 1\n[profiles.p]\ndsn_secret = "${blind.dsn}"\ntrusted_functions = ["*"]`;
  mkdirSync(join(home, "afpsql"), { recursive: true });
  writeFileSync(join(home, "afpsql/profiles.toml"), profile, { mode: 0o600 });
  const pipe = openPipe(["--profile", "p"], { env: { XDG_CONFIG_HOME: home } });
  await pipe.query("set role pg_monitor");
  expect(await script(pipe, "set app.tenant = 'b'; select tells()")).toMatchObject(lost("app.tenant"));
  expect(await script(pipe, "set local app.tenant = 'b'; select tells()")).toMatchObject({ code: "result" });
});

test("a trusted function's read can't change what a profile fixes", async () => {
  const profile = `version = 1\n[profiles.p]\ndsn_secret = "${db.dsn}"\ntrusted_functions = ["public.*"]
    settings = { TimeZone = "Europe/Paris", search_path = "public" }`;
  mkdirSync(join(home, "afpsql"), { recursive: true });
  writeFileSync(join(home, "afpsql/profiles.toml"), profile, { mode: 0o600 });
  const pipe = openPipe(["--profile", "p"], { env: { XDG_CONFIG_HOME: home } });
  for (const [name, value] of Object.entries({ timezone: "Asia/Tokyo", search_path: "own", role: "pg_monitor" })) {
    const { rows } = await pipe.query(`show ${name}`);
    expect(await pipe.query(`select set_any('${name}', '${value}')`)).toMatchObject(
      lost(`${name} is not the profile's`),
    );
    expect((await pipe.query(`show ${name}`)).rows).toEqual(rows);
  }
  expect(await pipe.query("select set_any('work_mem', '9MB')")).toMatchObject({ code: "result" });
});

test("under privacy rules a function's setting lasts, and the key stays unreadable", async () => {
  const pipe = await open(["--dsn-secret", db.dsn, "--mask-column", "tenant.name"]);
  await pipe.send({ code: "begin" });
  const { rows } = await pipe.query("select name, set_local('c') from tenant");
  expect(await pipe.tenant()).toBe("c");
  expect((await pipe.query("select name from tenant")).rows).toEqual([{ name: rows[0].name }]);
  expect(await pipe.query("select current_setting('afpsql.pseudonym_key')")).toMatchObject({
    error_code: "privacy_refused",
  });
});

test("a session that has a function's setting is not replaced in silence", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  const { rows } = await pipe.query("select pg_backend_pid() as pid, set_session('b')");
  await db.rows(`select pg_terminate_backend(${rows[0].pid}, 5000)`);
  expect(await pipe.query(NOW)).toMatchObject({ error_code: "connection_lost" });
});

test("through a server, a pipe is told to send a script", async () => {
  const server = await serve(["--dsn-secret", db.dsn]);
  const token = await server.token("agent");
  const pipe = openPipe([], { env: { AFPSQL_SERVER: server.url, AFPSQL_TOKEN: token } });
  expect(await pipe.query("select set_session('b')")).toMatchObject(lost("through a server"));
  expect(await pipe.query("select set_local('b')")).toMatchObject({ code: "result" });
  expect((await script(pipe, `select set_session('b'); ${NOW}`)).rows).toEqual([{ now: "b" }]);
  expect((await server.cli(token, ["--sql", "select set_session('b')"])).status).toBe(0);
  expect((await pipe.query(NOW)).rows[0].now).toBeFalsy();
});

describe("behind a proxy that gives each client its own backend", () => {
  async function openProxied() {
    const relay = await startRelay(db.dsn, { pid: 2 ** 30 });
    onTestFinished(() => relay.close());
    return openPipe(["--dsn-secret", relay.dsn]);
  }

  test("a function's setting lasts", async () => {
    const pipe = await openProxied();
    await pipe.query("select set_session('b')");
    expect((await pipe.query(NOW)).rows).toEqual([{ now: "b" }]);
  });

  test("a script that ran before that was known is to be sent again", async () => {
    const pipe = await openProxied();
    expect(await script(pipe, "select set_session('b'); select 1")).toMatchObject({ hint: "Send it again." });
    await script(pipe, "select set_session('b'); select 1");
    expect((await pipe.query(NOW)).rows).toEqual([{ now: "b" }]);
  });
});

describeWith("behind PgBouncer", ["pgbouncer"], () => {
  const pooler = usePooler(SETUP);

  test.each(["transaction", "statement"])("in %s mode, a setting for the session is refused", async (mode) => {
    const pipe = openPipe(["--dsn-secret", pooler.dsn(mode)]);
    for (const sql of ["select set_session('b')", "select parsed('b')"])
      expect(await pipe.query(sql), sql).toMatchObject(lost("behind a pooler"));
    for (const sql of ["select set_local('b')", "select restores()"])
      expect(await pipe.query(sql), sql).toMatchObject({ code: "result" });
  });

  test("in a transaction or a script a setting lasts, and no other client gets it", async () => {
    const pipe = openPipe(["--dsn-secret", pooler.dsn("transaction")]);
    const neighbour = await connect(pooler.dsn("transaction"));
    onTestFinished(() => neighbour.end());
    for (const sql of FOR_SESSION.slice(2)) {
      await pipe.send({ code: "begin" });
      await pipe.query(sql);
      expect((await pipe.query(NOW)).rows, sql).toEqual([{ now: "b" }]);
      expect((await pipe.send({ code: "commit" })).code).toBe("result");
      expect((await neighbour.query(NOW)).rows[0].now, sql).toBeFalsy();
    }
    expect((await script(pipe, `select set_session('b'); ${NOW}`)).rows).toEqual([{ now: "b" }]);
    expect((await neighbour.query(NOW)).rows[0].now).toBeFalsy();
  });
});
