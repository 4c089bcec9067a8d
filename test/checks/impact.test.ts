import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect, dsnWith, uniqueName, useDatabase } from "../support/database.ts";
import { commandLine, isFault, sqlFile, useQueue } from "./support.ts";

const db = useDatabase(`
  create type st as enum ('a');
  create type other as enum ('a');
  create table acct (id int primary key, s st, name varchar(20) constraint named check (name is not null), total numeric(8, 2), note text);
  insert into acct select n, 'a', 'x', 1 from generate_series(1, 20000) n;
  create view totals as select id, total from acct;
  create table media (id int, size int);
  insert into media values (1, 1);
  create table unused (id int);
  create table author (id int primary key);
  create table post (id serial primary key, author int references author, flag int default 0, state varchar(9) default 'a', n text default 0);
  create table events (id int, at date) partition by range (at);
  create table legacy (id int primary key);
  insert into legacy values (-1);
  alter table legacy add check (id > 0) not valid;
  create table private (id int primary key);
  alter table private enable row level security, force row level security;
  create publication feed for table unused;
  analyze acct`);
const send = useQueue(db);
const afpsql = commandLine(db);
const files = (...texts) => texts.map((text, at) => ({ path: `${at}.sql`, text }));
const dryRun = (text, more = {}) => send({ code: "dry_run", sql_file: files(text), ...more });
const alarmsIn = (frames) =>
  frames.flatMap(({ findings = [], line }) => findings.map(({ code, severity }) => `${line} ${code} ${severity}`));
const write = { permission: "write" };

describe("a failure that the catalog foretells", () => {
  test.each([
    ["55P04", "alter type st add value 'b'; alter table acct alter s set default 'b'"],
    ["55P04", "alter type st add value 'b'; update acct set s = 'b' where id = 1"],
    ["55P04", "alter type st add value 'b'; create index on acct (id) where s in ('a', 'b')"],
    ["42601", "create function f() returns int language plpgsql as $$ begin retrun 1; end $$"],
    ["42601", "create function f() returns int language sql as 'selct 1'"],
    ["42601", "do $$ begin if true then null; end; end $$"],
    ["23502", "alter table media add x int not null"],
    ["23502", "create table t (a int); insert into t values (1); alter table t add b int not null"],
    ["23502", "alter table media add x int; alter table media alter x set not null"],
    ["2BP01", "drop type st"],
    ["2BP01", "drop table acct"],
    ["2BP01", "alter table acct drop total"],
    [
      "2BP01",
      "create view v as select m.* from media m; alter table media rename size to bytes; alter table media drop bytes",
    ],
    ["2BP01", "create table t (id int references acct); drop view totals; drop table acct"],
    ["42846", "alter table acct alter s type other using s::other"],
    ["42846", "create type third as enum ('a'); alter table acct alter s type third using s::third"],
    ["42804", "alter table acct alter note type int"],
    ["42804", "alter table post alter flag type boolean using flag <> 0"],
    ["42804", "alter table post alter id type uuid using gen_random_uuid()"],
    ["42804", "alter table post alter state type int using length(state)"],
    ["42804", "alter table post add x text default '1'; alter table post alter x type int using x::int"],
    ["42804", "alter table post alter author type text"],
    ["42804", "create table t (id uuid references acct)"],
    ["55P04", "alter type st add value 'b'; create function f() returns st language sql as $$ select 'b'::st $$"],
    ["0A000", "alter table events add primary key (id)"],
    ["0A000", "alter table acct alter total type numeric(10, 2)"],
    ["42830", "create table t (id int references media (id))"],
  ])("%s: %s", async (sqlstate, text) => {
    expect((await dryRun(text)).filter(isFault)).toMatchObject([{ sqlstate }]);
    expect((await send({ code: "rehearse", sql_file: files(text), options: write })).at(-1)).toMatchObject({
      sqlstate,
    });
  });

  test.each([
    "drop view totals; alter table acct drop total",
    "alter table post alter flag drop default, alter flag type boolean using flag <> 0, alter flag set default false",
    "alter table post alter n type int using n::int, alter author type bigint",
    "alter table post alter flag type text; alter table post alter flag type int using flag::int",
    "create table t (id int primary key, up int references t); alter table t alter id type text, alter up type text",
    "alter table media add constraint one unique (id), cluster on one",
    "create or replace view totals as select id, 0::numeric(8, 2) as total from acct; alter table acct drop total",
    "alter table acct alter s type other using s::text::other; drop type st",
    "delete from media; alter table media add x int not null",
    "alter table unused add x int not null",
    "alter table media add x int; update media set x = 1; alter table media alter x set not null",
    "do $$ declare a st; b int; begin for a, b in select s, id from acct limit 1 loop end loop; end $$",
    "do $$ begin drop view totals; end $$; drop table acct",
    "set local check_function_bodies = off; create function f() returns int language plpgsql as 'begin retrun 1; end'",
    "create function f() returns int language plpgsql as 'declare m public.media; begin m.id := 1; return m.id; end'",
  ])("is none in: %s", async (text) => {
    expect((await dryRun(text)).filter(isFault)).toEqual([]);
    expect((await send({ code: "rehearse", sql_file: files(text), options: write })).at(-1).rolled_back).toBe(true);
  });

  test("a new enum value may be used once it is committed", async () => {
    const [add, use] = ["alter type st add value 'b'", "alter table acct alter s set default 'b'"];
    expect((await dryRun(`${add}; ${use}`, { autocommit: true })).filter(isFault)).toEqual([]);
    expect((await send({ code: "dry_run", sql_file: files(add, use) })).filter(isFault)).toEqual([]);
  });

  test("a renamed table's old name gets the new one as its suggestion", async () => {
    const frames = await dryRun("alter table media rename to assets; alter table media add x int");
    expect(frames[1]).toMatchObject({ sqlstate: "42P01", suggestions: ["assets"] });
  });
});

describe("findings", () => {
  const timed = "set lock_timeout = '1s';\n";
  test.each([
    ["alter table acct add x int;\nalter table media add x int", ["1 no_lock_timeout warning"]],
    [
      `${timed}alter table acct alter name type text, alter name set not null, drop constraint named`,
      ["2 blocking_work danger"],
    ],
    [`${timed}alter table acct alter name set not null`, []],
    [`${timed}create index on media (id)`, ["2 blocking_work warning"]],
    [
      `${timed}alter table media add x int;\nupdate acct set note = 'x';\nupdate acct set note = 'y' where id = 1`,
      ["3 lock_held danger"],
    ],
    [`${timed}alter table media drop size`, ["2 data_loss danger", "2 breaking_change warning"]],
    [`${timed}truncate media;\ndelete from acct`, ["2 data_loss danger", "3 data_loss danger", "3 lock_held danger"]],
    [`${timed}alter table media rename to assets`, ["2 breaking_change warning"]],
    [`${timed}alter table media rename to assets;\ncreate view media as table assets`, []],
    [`${timed}alter table unused add x int not null`, ["2 blocking_work warning", "2 required_column warning"]],
    [
      "create table t (id int, a text);\ninsert into t values (1, 'a');\ncreate index on t (a);\nalter table t alter id type bigint, drop a;\ndrop table t",
      [],
    ],
  ])("%s", async (text, alarms) => {
    expect(alarmsIn(await dryRun(text))).toEqual(alarms);
  });

  test("the impact gives the table's size and what is destroyed", async () => {
    const [{ impact }] = await dryRun("alter table acct drop note, alter id set statistics 10");
    const bytes = Number(await db.value("select pg_relation_size('acct')"));
    expect(impact).toEqual({
      work: "instant",
      locks: [{ relation: "public.acct", mode: "AccessExclusiveLock", blocks: "reads and writes" }],
      tables: [{ table: "public.acct", work: "instant", rows: 20000, bytes }],
      destroys: ["column public.acct.note"],
    });
  });

  test("after code that isn't followed, work that depends on the table is unknown", async () => {
    const frames = await dryRun(
      "do $$ begin alter table acct drop constraint named; end $$; alter table acct alter name set not null",
    );
    expect(frames.map(({ impact }) => impact.work)).toEqual(["unknown", "unknown"]);
  });

  test("--fail-on sets the exit status, unless a comment accepts the finding", async () => {
    const statusOf = async (level, text) =>
      (await afpsql(["--dry-run", "--fail-on", level, "--sql-file", sqlFile(text)])).status;
    expect(await statusOf("danger", "alter table media rename to assets")).toBe(0);
    expect(await statusOf("warning", "alter table media rename to assets;\nselect 1")).toBe(1);
    const accepted = "-- afpsql: accept data_loss\nalter table media drop size;\nalter table media drop id";
    expect((await dryRun(accepted, { fail_on: "danger" })).map(({ failed }) => failed)).toEqual([undefined, true]);
  });

  test("--fail-on without --dry-run is refused, and nothing runs", async () => {
    const { status } = await afpsql(["--fail-on", "danger", "--permission", "write", "--sql", "drop table unused"]);
    expect([status, await db.value("select to_regclass('unused')::text")]).toEqual([2, "unused"]);
  });

  test("--output github puts each on its line, with the safer script", async () => {
    const file = sqlFile(["set lock_timeout = 100", "create index on acct (note)"]);
    const { stdout } = await afpsql(["--dry-run", "--output", "github", "--sql-file", file]);
    expect(stdout).toMatch(
      /^::error file=.*,line=2,title=blocking_work::It scans public.acct .*%0Acreate index concurrently on acct \(note\);/,
    );
  });
});

describe("a safer script", () => {
  const saferFor = async (text) =>
    (await dryRun(text)).at(-1).findings.find(({ code }) => code === "blocking_work").safer_sql;

  test.each([
    "alter table legacy add x float default random()",
    "alter table private add x float default random()",
    "alter table unused add x float default random()",
    "alter table acct add x float default random(), alter x set default 0",
    "alter table acct add x float default random() check (x is not null), add y float default random()",
    "alter table media alter id set not null, alter id add generated always as identity",
    "alter table media add constraint one unique (id), cluster on one",
  ])("isn't offered where it could fail or leave other rows: %s", async (text) => {
    expect(await saferFor(text)).toBeUndefined();
  });

  test("fills a column before it validates", async () => {
    expect(await saferFor("alter table media add check (x is not null), add x float default random()")).toMatch(
      /update .*validate /s,
    );
  });

  test("lifts the file's lock timeout for a concurrent build, and puts it back", async () => {
    expect(await saferFor("set lock_timeout = '1s'; create index on acct (note)")).toBe(
      "set lock_timeout = 0;\ncreate index concurrently on acct (note);\nset lock_timeout = '1s';",
    );
  });
});

describe("a role with no privilege", () => {
  const role = uniqueName("onlooker");
  beforeAll(() => db.client.query(`create role ${role} login password 'x'`));
  afterAll(() => db.client.query(`drop role ${role}`));
  const sendAs = useQueue({ dsn: dsnWith(db.dsn, { username: role, password: "x" }) });

  test("gets the impact, and waits for no lock", async () => {
    const holder = await connect(db.dsn);
    await holder.query("begin; lock acct");
    const frames = await sendAs({
      code: "dry_run",
      sql_file: files("alter table acct alter note type varchar(5); alter table acct add x int not null"),
    });
    await holder.end();
    expect(frames[0].impact).toMatchObject({ work: "rewrite", tables: [{ rows: 20000 }] });
    expect(alarmsIn(frames)).toContain("1 required_column danger");
  });
});

describe("autocommit", () => {
  test.each([
    "alter table media add e text; create index concurrently on media (e)",
    "begin; create table a (); commit; begin; create table b (); commit",
    "savepoint s; select 1",
  ])("without it, a dry run, a rehearsal and a run all refuse: %s", async (text) => {
    for (const code of ["dry_run", "rehearse", "query"]) {
      const frames = await send({ code, sql_file: files(text), options: write });
      expect(frames.filter((frame) => frame.error_code)).toMatchObject([{ error_code: "invalid_request" }]);
    }
  });

  test("each statement and each block commits on its own, and an error says what is kept", async () => {
    const text =
      "create table kept (n int);\ncreate index concurrently on kept (n);\nbegin;\ninsert into kept values (1);\nselect 1 / (n - 1) from kept;\ncommit";
    expect((await dryRun(text, { autocommit: true })).filter(isFault)).toEqual([]);
    const frames = await send({ code: "query", sql_file: files(text), autocommit: true, options: write });
    expect(frames.at(-1)).toMatchObject({
      sqlstate: "22012",
      line: 5,
      hint: "The statements before line 3 are committed.",
    });
    expect(
      await db.rows("select (select count(*)::int from kept) as rows, to_regclass('kept_n_idx')::text as index"),
    ).toEqual([{ rows: 0, index: "kept_n_idx" }]);
  });

  test("a file that would be refused halfway doesn't start", async () => {
    const frames = await send({
      code: "query",
      sql_file: files("create table never (); begin; vacuum; commit"),
      autocommit: true,
      options: write,
    });
    expect(frames).toMatchObject([{ error_code: "invalid_request", statement: 3 }]);
    expect(await db.value("select to_regclass('never')")).toBeNull();
  });

  test("a timeout holds for the rest of the file, and no longer", async () => {
    const text =
      "set lock_timeout = '2s'; show lock_timeout; reset lock_timeout; show lock_timeout; set lock_timeout = 70";
    const frames = await send({ code: "query", sql_file: files(text), autocommit: true, options: write });
    frames.push(...(await send({ code: "query", sql: "show lock_timeout" })));
    expect(frames.flatMap(({ rows }) => JSON.parse(String(rows)))).toEqual(
      ["2s", "5s", "5s"].map((lock_timeout) => ({ lock_timeout })),
    );
  });
});

test("a rehearsal shows the plan of an EXPLAIN, with the file's index in it", async () => {
  const text = "create index by_note on acct (note); explain select from acct where note = 'x'";
  const frames = await send({ code: "rehearse", sql_file: files(text), options: write });
  expect(String(frames[1].rows)).toContain("by_note");
});
