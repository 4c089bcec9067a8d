import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { afpsql, home } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase("create table t (n int)");
const run = async (...args) => (await afpsql(args, { env: { AFPSQL_DSN_SECRET: db.dsn } })).frame;

test("query takes its SQL as an argument, with any flag of a query", async () => {
  expect((await run("query", "select $1::int as n", "--param", "7")).rows).toEqual([{ n: 7 }]);
  expect(await run("--dry-run", "query", "delete from t")).toMatchObject({ code: "dry_run" });
  expect((await run("query", "--sql=select 1 as n")).rows).toEqual([{ n: 1 }]);
  expect((await run("query", "select 1", "--sql", "select 2")).error).toMatch(/more than once/);
});

test.each([
  [["select 'hunter2'"], "afpsql --sql 'SQL'"],
  [["preview", "update t set n = 1 -- hunter2"], "afpsql preview --sql 'SQL'"],
  [["query", "select", "hunter2"], "Quote it: afpsql query 'select 1'"],
  [["-c", "select 'hunter2'"], "afpsql --sql SQL"],
  [["-h", "hunter2", "--sql", "select 1"], "afpsql --host HOST"],
  [["--sql", "select 1", "--parm", "1"], "--param"],
  [["postgresql://me:hunter2@db/shop"], "--dsn-secret-env NAME"],
  [["inspct", "schema"], "afpsql inspect"],
  [["preveiw", "--sql", "delete from t"], "afpsql preview"],
  [["gate", "propse", "--sql", "delete from t"], "afpsql gate propose"],
  [["export", "t"], "--out FILE.csv"],
  [["explain", "--sql", "select 1"], "afpsql --explain --sql SQL"],
  [["--sql", "select", "hunter2"], "Quote it"],
  [["tables"], "afpsql inspect tables"],
  [["inspect", "shema"], "afpsql inspect schema"],
  [["gate"], "whoami, discover, propose"],
  [["--dry-run", "--sql-file", "a.sql", "b.sql"], "--sql-file A.sql --sql-file B.sql"],
  [["fix.sql"], "afpsql --sql-file FILE"],
  [["--sql", "delete from t"], "afpsql preview --sql SQL. To run it as it is, add --permission write."],
])("%j gets the right command", async (args, command) => {
  const frame = await run(...args);
  expect(frame.hint).toContain(command);
  expect(JSON.stringify(frame)).not.toContain("hunter2");
});

test("DATABASE_URL is not used unasked, but a connection that nobody chose mentions it", async () => {
  const PGHOST = mkdtempSync(join(home, "no-server-"));
  const { frame } = await afpsql(["--sql", "select 1"], { env: { PGHOST, DATABASE_URL: db.dsn } });
  expect(frame).toMatchObject({
    error_code: "connect_failed",
    hint: expect.stringContaining("--dsn-secret-env DATABASE_URL"),
  });
});
