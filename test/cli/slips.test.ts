import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { withProfiles } from "../mcp/support.ts";
import { afpsql, home, openPipe } from "../support/afpsql.ts";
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
  [["--dsn", "postgresql://me:hunter2@db/shop", "--sql", "select 1"], "Use --dsn-secret."],
  [["inspect", "tables", "--database-url=postgresql://me:hunter2@db/shop"], "Use --dsn-secret."],
  [["--password", "hunter2", "--sql", "select 1"], "Use --password-secret."],
  [["run", "a", "s=new"], "--arg NAME=VALUE"],
  [["run", "a", "password=hunter2"], "--arg NAME=VALUE"],
  [["--sql", "\\dt"], "`afpsql inspect` replaces"],
  [["--dry-run", "--sql", "\\d t"], "`afpsql inspect` replaces"],
  [["--sql", "\\copy t to stdout"], "Use COPY"],
  [["--sql", "select * from t where n=?", "--param", "1"], "$1"],
  [["--explain", "--sql", "select * from t where n = :n", "--param", "1"], "$1"],
  [["preview", "--sql", "insert into t values (?)", "--param", "1"], "$1"],
  [["--dry-run", "--sql", "delete from t where n = ? and true", "--param", "1"], "$1"],
  [["apply", "prp_5d1e0c9a7b3f2468"], "--permission write"],
  [["import", "u.csv", "--table", "t"], "--permission write"],
  [["--sql", "copy t from stdin"], "--permission write"],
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

test.each(["select '{}'::jsonb ? 'a' frm t x", "select '\\ ?' from from", "select (array[1])[1:n] from from"])(
  "%s is taken for no placeholder or meta-command",
  async (sql) => {
    const { sqlstate, hint } = await run("--sql", sql);
    expect([sqlstate, hint]).toEqual(["42601", undefined]);
  },
);

test.each([
  ["help", ""],
  ["help preview", "preview"],
  ["help query", "query"],
  ["help gate propose", "gate propose"],
  ["inspect help", "inspect"],
])("%s gives the help", async (typed, words) => {
  const { status, stdout } = await afpsql(typed.split(" "));
  expect(stdout).toContain(`Usage: afpsql ${words}`);
  expect([status, stdout]).toEqual([0, (await afpsql(`${words} --help`.trim().split(" "))).stdout]);
});

test("the key dsn of a profile or a session is told ours, without its value", async () => {
  const dsn = "postgresql://me:hunter2@db/shop";
  const inProfile = await afpsql(["--profile", "p", "--sql", "select 1"], { env: withProfiles({ p: { dsn } }) });
  const inSession = await openPipe(["--dsn-secret", db.dsn]).send({ code: "config", sessions: { s: { dsn } } });
  for (const frame of [inProfile.frame, inSession]) {
    expect(frame.error).toContain('"dsn" (use dsn_secret)');
    expect(JSON.stringify(frame)).not.toContain("hunter2");
  }
});

test("serve on a port that is in use names the flag for another", async () => {
  const taken = createServer();
  await once(taken.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void taken.close());
  expect((await run("serve", "--listen", `127.0.0.1:${taken.address().port}`)).hint).toContain("--listen HOST:PORT");
});
