import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { afpsql, openPipe, tempFile } from "../support/afpsql.ts";
import { dsnWith, uniqueName, useDatabase } from "../support/database.ts";
import { startProxy } from "../support/proxy.ts";
import { commandLine, isFault, SCHEMA, sqlFile, useQueue } from "./support.ts";

const db = useDatabase(SCHEMA);
const run = commandLine(db);
const send = useQueue(db);
const check = async (sql, params = undefined) => (await send({ code: "dry_run", sql, params }))[0];
const checkFiles = (...paths) => run(["--dry-run", ...paths.flatMap((path) => ["--sql-file", path])]);

describe("one statement", () => {
  test("a write needs only the read permission, and leaves no trace", async () => {
    const sql = "insert into people (name, mood) values ($1, $2) returning id";
    const { frames, status } = await run(["--dry-run", "--sql", sql, "--param", "007", "--param", "null"]);
    expect(status).toBe(0);
    expect(frames).toEqual([
      {
        code: "dry_run",
        sql,
        params: ["007", null],
        param_types: ["varchar", "mood"],
        columns: [{ name: "id", type: "int4" }],
        checked: "plan",
        trace: { duration_ms: expect.any(Number) },
      },
    ]);
    expect(await db.value("select last_value::int from people_id_seq")).toBe(2);
  });

  test.each([
    ["delete from notes", "plan"],
    ["create table copy as select nextval('people_id_seq')", "plan"],
    ["explain analyze delete from notes", "types"],
    ["create view copy as select * from notes", "types"],
    ["drop table notes", "syntax"],
    ["do $$ begin delete from notes; end $$", "syntax"],
    ["create table copy as execute p (nextval('people_id_seq'))", "syntax"],
    ["vacuum notes", "syntax"],
  ])("nothing runs, even with the write permission: %s", async (sql, checked) => {
    expect(await send({ code: "dry_run", sql, options: { permission: "write" } })).toMatchObject([{ checked }]);
    const state =
      "select count(*)::int as notes, to_regclass('copy') as copy, (select last_value::int from people_id_seq) from notes";
    expect(await db.rows(state)).toEqual([{ notes: 2, copy: null, last_value: 2 }]);
  });

  test("values are checked, and may be left out altogether", async () => {
    const sql = "update people set name = $1 where id = $2::positive";
    expect(await check(sql, ["a", "one"])).toMatchObject({ sqlstate: "22P02" });
    expect(await check(sql, ["a".repeat(21), "1"])).toMatchObject({ sqlstate: "22001" });
    expect(await check(sql, ["a", "0"])).toMatchObject({ sqlstate: "23514" });
    expect(await check(sql, ["a"])).toMatchObject({ error_code: "invalid_params" });
    expect(await check("drop table notes", ["a"])).toMatchObject({ error_code: "invalid_params" });
    expect(await check(sql)).toMatchObject({ params: [], param_types: ["varchar", "positive"], checked: "types" });
  });

  test("a position counts characters of the user's own SQL, and an unknown name gets suggestions", async () => {
    for (const sql of [
      "select 'é😀', nmae from people",
      "create view v as select 'é😀', nmae from people",
      "comment /* é😀 */ on column people.nmae is ''",
    ]) {
      const position = String([...sql.slice(0, sql.indexOf("nmae"))].length + 1);
      expect(await check(sql)).toMatchObject({ sqlstate: "42703", position });
    }
    expect((await check("select nmae from people")).suggestions.join()).toContain("name");
    expect((await check("alter table poeple add x int")).suggestions.join()).toContain("people");
  });

  test("several statements and transaction control are refused, as in a real run", async () => {
    expect(await check("select 1; delete from notes")).toMatchObject({ error_code: "invalid_request" });
    expect(await check("commit")).toMatchObject({ error_code: "invalid_request" });
  });

  test("in a pipe transaction it sees that transaction's work, and leaves the session as it was", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    const dry = (sql, params = undefined) => pipe.query(sql, { params, options: { dry_run: true } });
    await pipe.send({ code: "begin", permission: "write" });
    await pipe.query("create temp table scratch as select 1 as n");
    expect(await dry("delete from scratch where n = any($1)", [[1, 2]])).toMatchObject({
      params: ['{"1","2"}'],
      checked: "plan",
    });
    expect(await dry("alter table scratch drop column m")).toMatchObject({ sqlstate: "42703" });
    expect(await dry("set search_path = app")).toMatchObject({ checked: "syntax" });
    expect((await pipe.query("select n, name from scratch, people where id = n")).rows).toEqual([{ n: 1, name: "a" }]);
    expect(await pipe.send({ code: "rollback" })).toMatchObject({ command_tag: "ROLLBACK" });
  });
});

describe("privileges", () => {
  const role = uniqueName("reader");
  const dsn = dsnWith(db.dsn, { username: role, password: "secret" });
  beforeAll(() => db.client.query(`create role ${role} login password 'secret'; grant select on people to ${role}`));
  afterAll(() => db.client.query(`drop owned by ${role}; drop role ${role}`));

  test("are checked with and without values, unless an earlier statement may grant them", async () => {
    const file = sqlFile([
      "select name from people",
      "delete from people",
      "delete from people where id = $1",
      "alter table notes add column n int",
      `grant delete on people to ${role}`,
      "delete from people",
    ]);
    const { frames } = await afpsql(["--dsn-secret", dsn, "--dry-run", "--sql-file", file]);
    expect(frames.map((frame) => frame.sqlstate ?? frame.checked)).toEqual([
      "plan",
      "42501",
      "42501",
      "syntax",
      "syntax",
      "types",
    ]);
    expect(frames[5].unchecked).toContain(`${file}:5`);
  });
});

describe("files", () => {
  test("every fault is reported with its file, line and column, and later files build on earlier ones", async () => {
    const first = tempFile(
      "1.sql",
      "\uFEFFbegin;\r\ncreate table t (n int);\r\n-- é\r\nselect 'é',\r\n  'é', nope from people;\r\ncommit;\r\n",
    );
    const second = tempFile("2.sql", "insert into t (n) values (1); selec 1;\n  select 1 / 0;\nselect $a$;$a$");
    const { frames, frame, status } = await checkFiles(first, second);
    expect(frames.filter(isFault)).toMatchObject([
      { file: first, statement: 3, line: 4, at: { line: 5, column: 8 }, sqlstate: "42703" },
      { file: second, statement: 2, at: { line: 1, column: 31 }, sqlstate: "42601" },
      { file: second, statement: 3, at: { line: 2, column: 3 }, sqlstate: "22012" },
    ]);
    expect(frame).toMatchObject({
      sql: "select $a$;$a$",
      summary: { statements: 8, faults: 3, plan: 1, types: 0, syntax: 4 },
    });
    expect(status).toBe(1);
  });

  test("a broken CREATE is the only fault, and settings end with their transaction or file", async () => {
    const first = sqlFile([
      "create table t (n int,)",
      "select n from t",
      "begin",
      "set local search_path = app",
      "commit",
      "select name from people",
      "set search_path = app",
    ]);
    const { frames } = await commandLine(db)([
      "--dry-run",
      "--autocommit",
      "--sql-file",
      first,
      "--sql-file",
      sqlFile("select name from people"),
    ]);
    expect(frames.filter(isFault)).toMatchObject([{ statement: 1, sqlstate: "42601" }]);
  });

  test("a meta-command, undecodable bytes and an empty file are named", async () => {
    const file = tempFile("m.sql", "select 1;\n\\i other.sql\n");
    expect((await checkFiles(file)).frames).toMatchObject([
      { checked: "plan" },
      { file, line: 2, error: expect.stringContaining("\\i") },
    ]);
    expect((await checkFiles(tempFile("l.sql", Buffer.from("select 'é'", "latin1")))).frame.error).toMatch(
      /l\.sql is not valid UTF-8/,
    );
    expect(await checkFiles(tempFile("e.sql", "-- nothing"))).toMatchObject({ status: 2 });
  });

  test("values go to a file's only statement", async () => {
    const files = (text) => ({ code: "dry_run", sql_file: [{ path: "f", text }], params: ["1"] });
    expect((await send(files("begin; select $1::int; commit")))[1]).toMatchObject({ params: ["1"], checked: "plan" });
    expect(await send(files("select $1::int; select $1::int"))).toMatchObject([{ error_code: "invalid_params" }]);
  });

  test("a thousand statements share a few round trips, and each fault lands on its own statement", async () => {
    const proxy = await startProxy(db.dsn);
    const wrong = [1, 2, 350, 1000];
    const lines = Array.from(
      { length: 1000 },
      (_, index) => `select ${wrong.includes(index + 1) ? "1 / 0" : `id as c${index}`} from people`,
    );
    const { frames } = await afpsql(["--dsn-secret", proxy.dsn, "--dry-run", "--sql-file", sqlFile(lines)]);
    proxy.close();
    expect(frames.map((frame) => frame.columns?.[0].name ?? frame.line)).toEqual(
      lines.map((_, index) => (wrong.includes(index + 1) ? index + 1 : `c${index}`)),
    );
    expect(proxy.roundTrips).toBeLessThan(60);
  });
});

test("--output github writes one escaped annotation for each fault and doubt", async () => {
  const file = sqlFile(
    ["select 1", 'select "100%\n::stop-commands::x" from people', "do $$ begin end $$"],
    "a,b:c.sql",
  );
  const { stdout, status } = await run(["--dry-run", "--sql-file", file, "--output", "github"]);
  const place = `file=${file.replace(",", "%2C").replace(":", "%3A")}`;
  expect(stdout.split("\n")).toEqual([
    `::error ${place},line=2,col=8,title=SQLSTATE 42703::column "100%25%0A::stop-commands::x" does not exist`,
    `::notice ${place},line=4,title=Not fully checked::the code in a DO block is not checked`,
    "3 statement(s): 1 fault(s); checked as far as plan 1, types 0, syntax 1",
    "",
  ]);
  expect(status).toBe(1);
  const result = await run(["--sql", "select '##[error]x' as x", "--output", "github"]);
  expect(result.stdout).not.toContain("##[");
  expect(result.frame.rows).toEqual([{ x: "##[error]x" }]);
});
