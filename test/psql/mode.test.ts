import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { afpsql, home, start, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { realPsql } from "./oracle.ts";

const db = useDatabase("create table t (n int)");
const bare = (args, options = {}) => afpsql(["--mode", "psql", ...args], options);
const psql = (args, options = {}) => bare(["-d", db.dsn, ...args], options);
const count = () => db.value("select count(*)::int from t");
const INSERT = "insert into t values (1)";
beforeEach(() => db.rows("truncate t"));

test("it writes without a permission flag, says so in the log, and gives the usual frames", async () => {
  const { frames, status, stderr } = await psql(["-Atqc", `${INSERT} returning n`, "--log", "mode"]);
  expect([status, stderr]).toEqual([0, ""]);
  expect(frames).toMatchObject([
    { code: "log", event: "mode.permission_default_changed", permission_default: "write" },
    { code: "result", command_tag: "ROWS 1", rows: [{ n: 1 }], rows_affected: 1 },
  ]);
  expect(await count()).toBe(1);
});

test("it connects by options and operands, and a connection string wins over them, as in psql", async () => {
  const { hostname, port, username, password } = new URL(db.dsn);
  const options = { env: { PGPASSWORD: password } };
  const server = ["-h", hostname, `-p${port}`];
  for (const args of [
    [...server, db.name, username],
    ["-p", "1", "-U", "nobody", db.dsn],
    [...server, "-U", username, `dbname=${db.name}`],
  ]) {
    expect(realPsql([...args, "-Atc", "select current_database()"], options).stdout).toBe(`${db.name}\n`);
    expect((await bare([...args, "-c", "select current_database() as d"], options)).frame.rows).toEqual([
      { d: db.name },
    ]);
  }
  const { frame } = await bare([...server, "-U", username, "-l"], options);
  expect(frame.rows).toContainEqual(expect.objectContaining({ database: db.name }));
});

test("with no command it runs stdin, and frames say where they belong", async () => {
  const { frames, status } = await psql([], { input: "\uFEFFbegin;\r\n\r\nselect\r\n  nope;\r\ncommit;\r\n" });
  expect(status).toBe(1);
  expect(frames).toMatchObject([
    { command_tag: "BEGIN", file: "-", statement: 1, line: 1 },
    { sqlstate: "42703", file: "-", statement: 2, line: 3, at: { line: 4, column: 3 } },
    { command_tag: "ROLLBACK", statement: 3 },
  ]);
});

test("a transaction left open is rolled back, and that is said", async () => {
  expect((await psql(["-c", "begin", "-c", INSERT])).frame).toMatchObject({
    command_tag: "ROLLBACK",
    hint: expect.any(String),
  });
  expect(await count()).toBe(0);
});

test("-v N=value binds $N, and each statement takes what it needs", async () => {
  const { frames } = await psql([
    "-v",
    "2=x'; --",
    "--set=1=0",
    "-v1=007",
    "-c",
    "select $1::text as a; select 5 as a",
    "-c",
    "select $1 || $2 as a",
  ]);
  expect(frames.map(({ rows }) => rows[0].a)).toEqual(["007", 5, "007x'; --"]);
  expect((await psql(["-v", "1=a", "-c", "select 1"])).frame.error_code).toBe("invalid_params");
});

test("-o replaces a file and -L adds to one, while errors still reach stdout", async () => {
  const [out, log] = [tempFile("out", "old\n"), tempFile("log", "old\n")];
  const { frames } = await psql(["-o", out, "-L", log, "--stream-rows", "-c", "select 1", "-c", "select 1/0"]);
  expect(frames).toMatchObject([{ sqlstate: "22012" }]);
  const written = readFileSync(out, "utf8");
  expect(written).toMatch(/^\{"code":"result_start"[\s\S]*"22012"/);
  expect(readFileSync(log, "utf8").split("\n")).toHaveLength(written.split("\n").length + 1);
  expect((await psql(["--output", "plain", "-c", "select 1"])).stdout).toContain("code=result");
});

test.each([
  [["-W"], "prompt"],
  [["-s"], "prompt"],
  [["-c", "\\dt"], "meta-command"],
  [["-f", tempFile("meta.sql", "select 1;\n\\gset\n")], "meta-command"],
  [["-c", "\\copy t from program 'true'"], "runs no program"],
  [["--csv", "-P", "csv_fieldsep=;"], "csv_fieldsep"],
  [["-v", "AUTOCOMMIT=off"], "AUTOCOMMIT"],
  [["-v", "2=x"], "parameter 1"],
  [["-f", "no-such.sql"], "no-such.sql"],
  [["-o", "/no/such/folder/out"], "cannot open"],
  [["-o", "|cat"], "pipe"],
  [["--profile", "a", "--profile", "b"], "more than once"],
  [["--dry-run"], "unknown option --dry-run"],
  [["--statement-timeout-ms", "soon"], "whole number"],
])("%j is a usage error, and nothing runs", async (args, cause) => {
  const { frames, status } = await psql(["-c", INSERT, ...args]);
  expect(frames).toMatchObject([{ error_code: "invalid_request", error: expect.stringContaining(cause) }]);
  expect([status, await count()]).toEqual([2, 0]);
});

test.each(["--version", "-V", "--help", "-?"])("%s names the wrapper", async (flag) => {
  expect(await bare([flag])).toMatchObject({ status: 0, stdout: expect.stringContaining("psql (afpsql wrapper)") });
});

test("it sets nothing in the session that a pooler could pass on, unless a timeout is chosen", async () => {
  const sql = "select name from pg_settings where source = 'session' union all select name from pg_prepared_statements";
  expect((await psql(["-c", INSERT, "-c", `select 1; ${sql}`])).frame.rows).toEqual([]);
  expect((await psql(["--statement-timeout-ms", "50", "-c", "select pg_sleep(5)"])).frame.sqlstate).toBe("57014");
});

test("nothing runs after the connection is lost", async () => {
  const { frames, status } = await psql(["-c", "select pg_terminate_backend(pg_backend_pid())", "-c", INSERT]);
  expect([frames.length, status, await count()]).toEqual([1, 1, 0]);
});

test("SIGINT ends the script, and -1 keeps nothing", async () => {
  const child = start(["--mode", "psql", db.dsn, "-1", "-c", INSERT, "-c", "select pg_sleep(60)", "-c", "commit"]);
  await once(child.stdout, "data");
  child.kill("SIGINT");
  expect([(await once(child, "close"))[0], await count()]).toEqual([1, 0]);
});

describe("limited to reading", () => {
  beforeAll(() => {
    const profile = (name, rule) => `[profiles.${name}]\ndsn_secret = "${db.dsn}"\n${rule}\n`;
    const writable = 'max_permission = "write"';
    const policy = `${writable}\npolicy = "${tempFile("policy.mjs", "export default {}")}"`;
    mkdirSync(join(home, ".config/afpsql"), { recursive: true });
    const text = `version = 1\n${profile("reader", 'max_permission = "read"')}${profile("governed", policy)}${profile("open", writable)}`;
    writeFileSync(join(home, ".config/afpsql/profiles.toml"), text, { mode: 0o600 });
  });

  test.each(["reader", "governed", "open --permission read"])(
    "under --profile %s, reads run and no write does",
    async (words) => {
      const flags = ["--profile", ...words.split(" ")];
      const reads = await bare([...flags, "-1", "-v", "1=4", "-c", "select 3 as n; select $1::int as n"]);
      expect([reads.status, reads.frames.map(({ rows }) => rows[0].n)]).toEqual([0, [3, 4]]);
      const tries = [
        INSERT,
        `begin read write; ${INSERT}; commit`,
        "commit",
        `set transaction read write; ${INSERT}`,
        `do $$ begin ${INSERT}; commit; end $$`,
      ];
      const { status } = await bare([...flags, ...tries.flatMap((sql) => ["-c", sql])]);
      expect([status, await count()]).toEqual([1, 0]);
    },
  );

  test.each(["reader", "governed"])("--permission write doesn't lift the profile %s", async (name) => {
    const { frames } = await bare(["--profile", name, "--permission", "write", "-c", INSERT]);
    expect([frames.map(({ code }) => code), await count()]).toEqual([["error"], 0]);
  });
});

test("variables that only shape psql's display are ignored", async () => {
  const { status, frame } = await psql(["-v", "VERBOSITY=verbose", "--set", "QUIET", "-c", "select 1 as n"]);
  expect([status, frame.rows]).toEqual([0, [{ n: 1 }]]);
});
