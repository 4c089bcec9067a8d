import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { realPsql } from "../psql/oracle.ts";
import { afpsql, home, openPipe, start, tempFile } from "../support/afpsql.ts";
import { serverBinaries } from "../support/binaries.ts";
import { useDatabase } from "../support/database.ts";
import { openQueue } from "../support/in-process.ts";

const db = useDatabase(String.raw`
  create table note (id serial primary key, body text);
  insert into note (body) values ('=1'), (''), (null), (E'it''s; "a"\n\\.\n-- $$ /* é\t\r'), ('\copy x');
  create table "from" ("to" int);
  select lo_from_bytea(0, 'one'), lo_from_bytea(0, repeat('two', 20000)::bytea), lo_create(0);
  create view outward as select pg_advisory_unlock_all()::text as done;
  create table guarded (n int);
  create function shown() returns bool language plpgsql as 'begin perform pg_advisory_unlock_all(); return true; end';
  alter table guarded enable row level security;
  create policy some_rows on guarded using (shown())`);
const WRITE = { permission: "write" };
const cli = (args, options = {}) => afpsql(["--dsn-secret", db.dsn, ...args], options);
const numbers = async () => (await db.rows('select "to" from "from"')).map(({ to }) => to);
const script = (text) => ({ sql_file: [{ path: "script", text }] });
beforeEach(() => db.rows('truncate "from"'));

function open() {
  const { queue, send } = openQueue(db.dsn);
  onTestFinished(() => queue.close());
  return send;
}

test.each(["copy note to stdout", "copy (table note) to stdout (format csv, header)"])(
  "%s gives psql's bytes",
  async (sql) => {
    expect(await cli(["--sql", sql])).toMatchObject({
      status: 0,
      stdout: realPsql([db.dsn, "-c", sql]).stdout,
      stderr: "",
    });
  },
);

test("binary data goes to a file, and comes back on stdin", async () => {
  const out = join(mkdtempSync(join(home, "copy-")), "rows.dat");
  const sql = "copy (select generate_series(1, 3)) to stdout (format binary)";
  expect((await open()("query", { sql, out })).at(-1)).toMatchObject({ code: "export", row_count: 3 });
  const args = ["--permission", "write", "--sql", 'copy "from" from stdin (format binary)'];
  expect((await cli(args, { input: readFileSync(out) })).frame).toMatchObject({ code: "result", rows_affected: 3 });
  expect(await numbers()).toEqual([1, 2, 3]);
});

test("a COPY that fails ends the process, though its stdin is still open", async () => {
  const child = start(["--dsn-secret", db.dsn, "--permission", "write", "--sql", 'copy "from" from stdin']);
  child.stdin.write(`x\n${"1\n".repeat(1000)}`);
  expect((await once(child, "exit"))[0]).toBe(1);
});

test("stdin is not read twice", async () => {
  const { frame } = await cli(["--permission", "write", "--sql-file", "-"], { input: 'copy "from" from stdin;\n' });
  expect(frame.error).toContain("read already");
});

test("in a pipe, data comes in the script and goes in rows", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn, "--permission", "write"]);
  expect(await pipe.query('copy "from" from stdin')).toMatchObject({ error_code: "invalid_request" });
  const loaded = await pipe.send({ code: "query", script: 'COPY "from" ("to") FROM stdin; -- two\n1\r\n2\r\n\\.\r\n' });
  expect(loaded).toMatchObject({ rows_affected: 2 });
  expect((await pipe.query('copy "from" to stdout csv header')).rows).toEqual([
    { line: "to" },
    { line: "1" },
    { line: "2" },
  ]);
});

test("a bad row undoes the whole file, and the error names the COPY's line", async () => {
  const text = 'copy "from" from stdin;\n1\n\\.\ncopy "from" from stdin;\n2\nx\n\\.\nselect 1';
  expect((await open()("query", script(text), WRITE)).at(-1)).toMatchObject({
    sqlstate: "22P02",
    statement: 2,
    line: 4,
  });
  expect(await numbers()).toEqual([]);
});

test("the read guard follows a COPY to what it reaches", async () => {
  const send = open();
  // A superuser would pass the policy by.
  await send("query", { sql: "set role pg_read_all_data" });
  for (const sql of [
    'copy "from" from stdin',
    "copy (select pg_advisory_lock(1)) to stdout",
    "copy (table outward) to stdout",
    "/* */ copy ((select * from outward)) to stdout with csv",
    "copy guarded to stdout",
    "copy public.guarded (n) to stdout",
    "copy note to program ''",
  ]) {
    expect((await send("query", { sql })).at(-1), sql).toMatchObject({ error_code: "write_refused" });
  }
  await send("query", { sql: "reset role" });
  const [deleting] = await send("query", { sql: "copy (delete from note returning id) to stdout" });
  expect(deleting).toMatchObject({ sqlstate: "25006" });
});

test("a dry run checks a COPY's names, and a rehearsal its data too", async () => {
  const send = open();
  const text = 'copy "from" from stdin;\n1\n\\.\ncopy (select id from note) to stdout;\ncopy binary note to stdout';
  expect((await send("dry_run", script(text))).map(({ code, line }) => [code, line])).toEqual(
    [1, 4, 5].map((line) => ["dry_run", line]),
  );
  const faults = await send(
    "dry_run",
    script("copy note (bdy) from stdin;\nx\n\\.\ncopy (select 1 + body from note) to stdout"),
  );
  expect(faults).toMatchObject([{ sqlstate: "42703" }, { sqlstate: "42883", at: { line: 4, column: 16 } }]);
  expect(await send("rehearse", script(text), WRITE)).toMatchObject([
    { rows_affected: 1 },
    { command: "COPY" },
    { rolled_back: true },
  ]);
  expect(await numbers()).toEqual([]);
});

describe.each([
  ["--sql-file", (dsn, file) => ["--dsn-secret", dsn, "--permission", "write", "--sql-file", file]],
  ["psql mode", (dsn, file) => ["--mode", "psql", "-d", dsn, "-f", file]],
])("%s", (_, argsFor) => {
  const restored = useDatabase();
  const dump = ({ dsn }) => execFileSync(join(serverBinaries(), "pg_dump"), [dsn], { encoding: "utf8" });
  const withoutKeys = (text) => text.replace(/^\\(un)?restrict .*$/gm, "");

  test("loads a default pg_dump", async () => {
    const original = dump(db);
    expect((await afpsql(argsFor(restored.dsn, tempFile("dump.sql", original)))).status).toBe(0);
    expect(withoutKeys(dump(restored))).toBe(withoutKeys(original));
  });
});

test("only the BEGIN and COMMIT around large objects are passed over", async () => {
  const check = async (block) =>
    (await cli(["--dry-run", "--sql-file", tempFile("a.sql", `select 1; ${block} select 2;`)])).stdout;
  const write = "select lo_open(1, 131072); select lo_close(0);";
  expect(await check(`begin; ${write} commit;`)).not.toContain("transaction control");
  for (const block of [`begin; ${write} rollback;`, `begin read only; ${write} commit;`, "begin; select 1; commit;"]) {
    expect(await check(block)).toContain("transaction control");
  }
});

test.each([
  [["-c", "\\copy note to out.txt csv header"], ""],
  [["-c", "\\COPY (select 'to' from note) TO 'out.txt' with (format csv);", "-c", "\\copy note(id) to stdout"], ""],
  [["-c", `\\copy "from" ("to") from 'it''s.txt'`, "-c", 'copy "from" to stdout', "-o", "out.txt"], ""],
  [["-c", 'copy "from" from stdin', "-c", 'copy "from" to stdout'], "4\n5\n"],
  [
    [
      "-f",
      tempFile("a.sql", '\\copy "from" from pstdin\n\\copy "from" from stdin\n6\n\\.\n\\copy "from" to out.txt'),
      "--csv",
    ],
    "7\n",
  ],
  [["--csv"], 'copy "from" from stdin;\nx\n1\n\\.\ncopy "from" from stdin;\n8\n9\n'],
  [["--csv", "-c", "select id, id > 2 as late, 'a,b' as text from note", "-c", "select 1 as n"], ""],
  [["-P", "format=csv", "-t", "-o", "out.txt", "-c", "select id from note"], ""],
])("psql mode does as psql -q does with %j", async (args, input) => {
  const outcome = async (run) => {
    const cwd = mkdtempSync(join(home, "psql-"));
    writeFileSync(join(cwd, "it's.txt"), "1\n2\n");
    writeFileSync(join(cwd, "out.txt"), "old");
    await db.rows('truncate "from"');
    const { stdout } = await run(["-q", "-d", db.dsn, ...args], { cwd, input });
    return [stdout.replace(/^\{"code":"export".*\n/, ""), readFileSync(join(cwd, "out.txt"), "utf8"), await numbers()];
  };
  expect(await outcome((all, options) => afpsql(["--mode", "psql", ...all], options))).toEqual(await outcome(realPsql));
});
