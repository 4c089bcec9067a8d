// A user's statement means what it means in psql, and its values come back exact.
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../dist/index.js";
import { startPgBouncer } from "../connect/support/proxies.ts";
import { describeWith, useCluster } from "../connect/support/servers.ts";
import { afpsql, openPipe, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { asOptions, UNUSUAL_SETTINGS } from "../support/hostile.ts";
import { startProxy } from "../support/proxy.ts";

const db = useDatabase(`
  create table readings (id int primary key, f float4 default 1234567.9, d date default '2024-03-05', tags text[]);
  insert into readings (id) values (1);
  create view as_text as select f::text, d::text from readings where id = 1;
  create sequence counter;
  create procedure committing(inout f float8) language plpgsql as 'begin commit; end';
`);

const ROUNDING = { extra_float_digits: "0" };
const ODD = { ...ROUNDING, DateStyle: "SQL, DMY" };
const under = (settings) => ({ env: { PGOPTIONS: asOptions(settings) } });
const pipeUnder = (settings, dsn = db.dsn) => openPipe(["--dsn-secret", dsn], under(settings));
const write = { options: { permission: "write" } };

const COLUMNS = "f, d, f::text as ft, d::text as dt, row(f, d) as r";
const ROW = { f: 1234567.9, d: "2024-03-05", ft: "1.23457e+06", dt: "05/03/2024", r: "(1.2345679e+06,2024-03-05)" };
const SELECT = `select ${COLUMNS} from readings where id = 1`;
const UPDATE = `update readings set id = id where id = 1 returning ${COLUMNS}`;
const rowsIn = (frames) => frames.flatMap((frame) => frame.rows ?? []);

describe.each([
  ["floats and dates", ODD, ROW],
  ["floats", ROUNDING, { ...ROW, dt: "2024-03-05" }],
])("where the session prints %s its own way, casts follow it and values are exact", (_, settings, row) => {
  test.each([
    ["a read", SELECT, {}],
    ["a streamed read", SELECT, { stream_rows: true }],
    ["a read under a write permission", SELECT, { permission: "write" }],
    ["a write", UPDATE, { permission: "write" }],
    ["a streamed write", UPDATE, { permission: "write", stream_rows: true }],
  ])("in %s, the first time and the next, in a transaction too", async (_, sql, options) => {
    for (const isInTransaction of [false, true]) {
      const pipe = pipeUnder(settings);
      if (isInTransaction) await pipe.send({ code: "begin", permission: options.permission });
      await pipe.query(sql, { options });
      const last = await pipe.query(sql, { options });
      expect(last.rows_affected).toBe(sql === UPDATE ? 1 : undefined);
      await pipe.query("table as_text", { options });
      expect(rowsIn(pipe.frames)).toEqual([row, row, { f: row.ft, d: row.dt }]);
      await pipe.end();
    }
  });

  test.each([
    ["a file", ["--dsn-secret", "DSN", "--sql-file", "FILE"], `${SELECT}; ${SELECT} and true;`],
    [
      "a file that writes",
      ["--dsn-secret", "DSN", "--permission", "write", "--sql-file", "FILE"],
      `${UPDATE}; ${SELECT}`,
    ],
    ["psql mode", ["--mode", "psql", "-d", "DSN", "-f", "FILE"], `${UPDATE}; ${SELECT}`],
    ["a transaction in psql mode", ["--mode", "psql", "-d", "DSN", "-1", "-f", "FILE"], `${UPDATE}; ${SELECT}`],
  ])("in %s", async (_, args, sql) => {
    const argsFor = (text) => args.map((arg) => ({ DSN: db.dsn, FILE: tempFile("a.sql", text) })[arg] ?? arg);
    expect(rowsIn((await afpsql(argsFor(sql), under(settings))).frames)).toEqual([row, row]);
    const sets = Object.entries(settings).map(([name, value]) => `set ${name} = '${value}';`);
    expect(rowsIn((await afpsql(argsFor(sets.join("") + sql))).frames)).toEqual([row, row]);
  });
});

test("a read that the guard must first look into is exact too", async () => {
  await db.rows(
    "create function third() returns float8 language sql return 1 / 3::float8; create view thirds as select third()",
  );
  expect((await pipeUnder(ROUNDING).query("table thirds")).rows).toEqual([{ third: 1 / 3 }]);
});

test("a write that finds its floats rounded runs once", async () => {
  const frame = await pipeUnder(ROUNDING).query("select nextval('counter') as n, 0.1::float8 + 0.2 as f", write);
  expect(frame.rows).toEqual([{ n: 1, f: 0.30000000000000004 }]);
});

test.each([
  ["floats", ROUNDING],
  ["dates", { DateStyle: "German" }],
])("a read whose %s would be altered runs once", async (_, settings) => {
  // A rollback leaves a prepared statement, so a second run would fail.
  await db.rows(`create or replace function once() returns int language plpgsql as $$ begin
    execute concat('prep', 'are once as select'); return 1; end $$`);
  const { rows } = await pipeUnder(settings).query("select once(), f, d from readings");
  expect(rows).toEqual([{ once: 1, f: ROW.f, d: ROW.d }]);
});

test("a FETCH loses no row, and a procedure may still commit", async () => {
  const script = `call committing(0.5); set extra_float_digits = 0;
    begin; declare c cursor for select n / 3::float8 as f from generate_series(1, 2) n; fetch c; fetch c; commit`;
  const { frames } = await afpsql(["--mode", "psql", "-d", db.dsn, "-f", tempFile("a.sql", script)]);
  expect(rowsIn(frames)).toEqual([{ f: 0.5 }, { f: 1 / 3 }, { f: 2 / 3 }]);
});

test("a statement whose rows are held keeps its count, notices, errors and timeout, and its transaction goes on", async () => {
  await db.rows(`create table log (d date default '2024-03-05');
    create function noisy() returns date language plpgsql as $$ begin raise notice 'hi'; return '2024-03-05'; end $$`);
  const pipe = pipeUnder(ODD);
  const query = (sql, options = {}) => pipe.query(sql, { options: { permission: "write", ...options } });
  const day = { d: "2024-03-05" };
  await pipe.send({ code: "begin", permission: "write" });
  expect(await query("insert into log values (default), (default) returning d", { inline_max_rows: 1 })).toMatchObject({
    rows: [day],
    rows_affected: 2,
    truncated: true,
  });
  expect(await query("select noisy() as d")).toMatchObject({ rows: [day], notices: [{ message: "hi" }] });
  expect(await query("select d + 1 / (d - d) from log")).toMatchObject({ sqlstate: "22012" });
  const slow = await query("select d from log, pg_sleep(30)", { statement_timeout_ms: 100 });
  expect(slow).toMatchObject({ sqlstate: "57014" });
  await query("prepare days as with gone as (delete from log returning d) select distinct d from gone");
  expect((await query("execute days")).rows).toEqual([day]);
  expect((await query("select current_setting('DateStyle') as style")).rows).toEqual([{ style: "SQL, DMY" }]);
  expect(await pipe.send({ code: "commit" })).toMatchObject({ command_tag: "COMMIT" });
});

test("the library gets exact values too", async () => {
  const client = await connect(`${db.dsn}?options=${encodeURIComponent(asOptions(ODD))}`);
  onTestFinished(() => client.close());
  expect((await client.query(SELECT)).rows).toEqual([ROW]);
});

describeWith("behind PgBouncer", ["pgbouncer"], () => {
  const cluster = useCluster({
    setup: `alter role postgres set extra_float_digits = 0; alter role postgres set datestyle = 'SQL, DMY';
      create table readings as select 1 as id, 1234567.9::float4 as f, date '2024-03-05' as d`,
  });

  test("reads and writes are exact", async () => {
    const pooler = await startPgBouncer(cluster, { shared: "pool_size=1" });
    onTestFinished(() => pooler.stop());
    const dsn = pooler.dsn("shared");
    for (const [sql, rest] of [[SELECT], [UPDATE, write], [SELECT, { options: { stream_rows: true } }]]) {
      const pipe = pipeUnder({}, dsn);
      await pipe.query(sql, rest);
      await pipe.query(sql, rest);
      expect(rowsIn(pipe.frames)).toEqual([ROW, ROW]);
    }
    const script = tempFile("a.sql", `${UPDATE}; begin; ${SELECT}; commit`);
    expect(rowsIn((await afpsql(["--mode", "psql", "-d", dsn, "-f", script])).frames)).toEqual([ROW, ROW]);
  });
});

test.each([
  ["n / 3::float8", 1 / 3],
  ["array[n / 3::float8]", [1 / 3]],
])("a read of %s past its cap still stops, and says so", async (value, f) => {
  const endless = `select ${value} as f from (select generate_series(1, 1e12::int8) n) numbers`;
  const frame = await pipeUnder(ROUNDING).query(endless, { options: { inline_max_rows: 1 } });
  expect(frame).toMatchObject({ rows: [{ f }], truncated: true, stopped: true });
});

test("a delete takes the rows that it takes in psql", async () => {
  await db.rows(`create table refs (d date, ref text);
    insert into refs values ('2024-03-05', '05/03/2024'), ('2024-03-06', '06/03/2024'), ('2024-03-07', 'other')`);
  expect(await pipeUnder(ODD).query("delete from refs where d::text <> ref", write)).toMatchObject({
    rows_affected: 1,
  });
});

test("plain float columns leave the statement as the server knows it, and a stream starts before it ends", async () => {
  const pipe = pipeUnder(ROUNDING);
  const sql = "select current_query() as q, 0.1::float8 + 0.2 as f, 1234567.9::float4 as g, null::float8 as n";
  for (const rest of [write, {}]) {
    expect((await pipe.query(sql, rest)).rows).toEqual([{ q: sql, f: 0.1 + 0.2, g: 1234567.9, n: null }]);
  }
  const options = { stream_rows: true, batch_rows: 1 };
  const failing = await pipe.query("select 1 / n::float8 as f from generate_series(3, 0, -1) n", { options });
  expect(failing).toMatchObject({ sqlstate: "22012" });
  expect(pipe.frames.find(({ code }) => code === "result_rows").rows).toEqual([{ f: 1 / 3 }]);
});

test("a statement whose columns have since changed is still exact", async () => {
  const pipe = pipeUnder(ROUNDING);
  await db.rows("create table shifting as select 1 as v");
  await pipe.query("table shifting");
  await db.rows("alter table shifting alter v type float8 using 1 / 3::float8");
  expect((await pipe.query("table shifting")).rows).toEqual([{ v: 1 / 3 }]);
  for (const [change, row] of [
    ["add w float8 default 0.5", { v: 1 / 3, w: 0.5 }],
    ["add x int default 7", { v: 1 / 3, w: 0.5, x: 7 }],
    ["alter w type int8", { v: 1 / 3, w: 0, x: 7 }],
  ]) {
    await db.rows(`alter table shifting ${change}`);
    expect((await pipe.query("table shifting")).rows).toEqual([row]);
  }
});

test("a query takes one round trip, but for its first sight where floats are rounded", async () => {
  const proxy = await startProxy(db.dsn);
  onTestFinished(proxy.close);
  const tripsUnder = async (settings) => {
    const pipe = pipeUnder(settings, proxy.dsn);
    await pipe.query("select 1");
    const trips = [];
    for (const [sql, rest] of [["select id, d from readings"], [SELECT], [SELECT], [UPDATE, write], [UPDATE, write]]) {
      trips.push(await proxy.count(() => pipe.query(sql, rest)));
    }
    return trips;
  };
  expect(await tripsUnder({})).toEqual([1, 1, 1, 1, 1]);
  expect(await tripsUnder(ROUNDING)).toEqual([2, 2, 1, 2, 1]);
});

test("with array_nulls off, a parameter's null is null, and the statement's own NULL is text", async () => {
  const frame = await pipeUnder(UNUSUAL_SETTINGS).query(
    "select $1::text[] as a, '{NULL}'::text[] as b, $2::float8[] as c",
    {
      params: [[null, "NULL"], [[1 / 3, null]]],
    },
  );
  expect(frame.rows).toEqual([{ a: [null, "NULL"], b: ["NULL"], c: [[1 / 3, null]] }]);
});

describe("with standard_conforming_strings off", () => {
  const OFF = { standard_conforming_strings: "off" };
  const REFUSED = {
    error_code: "unsupported_statement",
    error: expect.stringContaining("standard_conforming_strings"),
  };

  test("only a backslash in a plain string is refused", async () => {
    const pipe = pipeUnder(OFF);
    expect(await pipe.query("select length('a\\nb')")).toMatchObject(REFUSED);
    expect(await pipe.send({ code: "query", sql: "select 'a\\b'", dry_run: true })).toMatchObject({ code: "error" });
    const { rows } = await pipe.query(
      "select E'a\\nb' as a, $$\\$$ as \"\\\", current_setting('standard_conforming_strings') as s -- '\\'",
    );
    expect(rows).toEqual([{ a: "a\nb", "\\": "\\", s: "off" }]);
  });

  test("what psql reads as the inside of a string never runs", async () => {
    const script = "select 1; select 'a\\'; delete from readings; --';";
    const { frames } = await afpsql(["--mode", "psql", "-d", db.dsn, "-f", tempFile("a.sql", script)], under(OFF));
    expect(frames.at(-1)).toMatchObject(REFUSED);
    expect(await db.value("select count(*)::int from readings")).toBe(1);
  });
});
