import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { looksLikeFormula } from "../../src/features/export/formulas.ts";
import { openMcp } from "../mcp/support.ts";
import { afpsql, home, start } from "../support/afpsql.ts";
import { dsnWith, useDatabase } from "../support/database.ts";
import { openQueue } from "../support/in-process.ts";

const db = useDatabase(`
  create table mixed as select n, n * -9007199254740993::numeric / 7 as big, n / 3::float8 as third, n % 2 = 0 as even,
    timestamptz '2020-01-01' + n * interval '1.000001 s' as at, n * interval '-1 day' as span, array[n, null] as list,
    jsonb_build_object('a', 'x,"y"') as doc, decode(md5(n::text), 'hex') as raw, nullif(repeat('é', n % 3), 'é') as word
  from generate_series(1, 3000) n;
  create table loaded (like mixed);
  create table queue (n int)`);
const WRITE = { permission: "write" };

let folder;
beforeEach(() => {
  folder = mkdtempSync(join(home, "export-"));
});
const read = (name) => readFileSync(join(folder, name), "utf8");
const cli = (args, options = {}) => afpsql(["--dsn-secret", db.dsn, ...args], { cwd: folder, ...options });

function open(dsn = db.dsn) {
  const { queue, send } = openQueue(dsn);
  onTestFinished(() => queue.close());
  const to = async (name, inputs, options = undefined) =>
    (await send("query", { ...inputs, out: join(folder, name) }, options)).at(-1);
  return { send, to };
}
const script = (text) => ({ sql_file: [{ path: "script", text }] });

test.each([
  ["usual settings", ""],
  ["settings that round floats and reorder dates", "options=-c extra_float_digits=-3 -c DateStyle=SQL,DMY"],
  ["a setting that rounds floats", "options=-c extra_float_digits=-3"],
])("COPY reads a CSV back to the same values, under %s", async (_, search) => {
  const frame = await open(dsnWith(db.dsn, { search })).to("a.csv", { sql: "table mixed" });
  expect(frame).toMatchObject({ code: "export", row_count: 3000, bytes: statSync(join(folder, "a.csv")).size });
  expect(frame.columns[1]).toEqual({ name: "big", type: "numeric" });
  await open().send(
    "query",
    script(`truncate loaded;\ncopy loaded from stdin csv header;\n${read("a.csv")}\\.\n`),
    WRITE,
  );
  expect(await db.value("select count(*)::int from (table mixed intersect table loaded) same")).toBe(3000);
});

test("any text comes back from a CSV, and none of it starts like a formula", async () => {
  const unit = fc.constantFrom(...`'" ,;\t\r\n=+-@＝\\.a1é`);
  const texts = [null, "", "\\.", ...fc.sample(fc.string({ unit, maxLength: 4 }), { seed: 1, numRuns: 2000 })];
  const { send, to } = open();
  await to("a.csv", { sql: "select unnest($1::text[]) as word", params: [texts] });
  await send(
    "query",
    script(`truncate loaded;\ncopy loaded (word) from stdin csv header;\n${read("a.csv")}\\.\n`),
    WRITE,
  );
  const cells = (await db.rows("select word from loaded")).map(({ word }) => word);
  expect(cells.filter((cell) => /^ *[-=+@\t\r\n＝]/.test(cell ?? ""))).toEqual([]);
  expect(cells.map((cell) => (cell && looksLikeFormula(cell) ? cell.slice(1) : cell))).toEqual(texts);
});

const SAMPLE = `select -5 as "=n", '=1+1' as f, '' as e, null as z, E'a|b\\n<i>*NULL*</i> snake_case _x_ ' as m`;

test.each([
  ["csv", `'=n,f,e,z,m\n-5,'=1+1,"",,"a|b\n<i>*NULL*</i> snake_case _x_ "\n`],
  [
    "markdown",
    "| =n | f | e | z | m |\n| ---: | --- | --- | --- | --- |\n" +
      "| -5 | =1+1 |  | *NULL* | a\\|b<br>\\<i\\>\\*NULL\\*\\</i\\> snake_case \\_x\\_&#32; |\n",
  ],
  ["jsonl", `{"=n":-5,"f":"=1+1","e":"","z":null,"m":"a|b\\n<i>*NULL*</i> snake_case _x_ "}\n`],
])("--output %s writes only rows", async (format, stdout) => {
  expect(await cli(["--output", format, "--sql", SAMPLE])).toMatchObject({ status: 0, stdout, stderr: "" });
});

test("a Markdown cell keeps a space at either end, and one that is not ASCII", async () => {
  const sql = "select ' a' as a, 'b ' as b, 'c d' as c, U&'\\00a0e' as d, 'é' as e";
  expect((await cli(["--output", "markdown", "--sql", sql])).stdout).toMatch("| &#32;a | b&#32; | c d | &#160;e | é |");
});

test("JSON Lines hold what to_json gives, past the inline caps", async () => {
  await open().to("a.jsonl", { sql: "table mixed order by n" });
  const expected = await db.value("select string_agg(to_json(m)::text || E'\\n', '' order by n) from mixed m");
  expect(read("a.jsonl")).toBe(expected.replaceAll('": "', '":"'));
});

test("errors and notices go to stderr, and other commands' rows are formatted too", async () => {
  const failed = await cli(["--output", "csv", "--sql", "select 1/0"]);
  expect([failed.status, failed.stdout, JSON.parse(failed.stderr).sqlstate]).toEqual([1, "", "22012"]);
  expect(await cli(["--output", "csv", "--nope"])).toMatchObject({ status: 2, stdout: "" });
  const noticed = await cli(["--output", "csv", "--permission", "write", "--sql", "drop table if exists absent"]);
  expect([noticed.stdout, JSON.parse(noticed.stderr).notices.length]).toEqual(["", 1]);
  expect((await cli(["--output", "csv", "inspect", "tables"])).stdout).toMatch(/^\w+(,\w+)+\n(.*\n)*public,mixed,/);
});

test("a file is replaced only when that is asked for, and stays private", async () => {
  writeFileSync(join(folder, "a.txt"), "mine");
  chmodSync(join(folder, "a.txt"), 0o600);
  const args = ["--output", "csv", "--out", "a.txt", "--sql", "select 1 as n where false"];
  expect(JSON.parse((await cli(args)).stderr).hint).toContain("--overwrite");
  expect((await cli([...args, "--overwrite"], { binary: resolve("bin/afpsql-readonly.cjs") })).status).toBe(2);
  expect(read("a.txt")).toBe("mine");
  expect((await cli([...args, "--overwrite"])).frame).toMatchObject({ code: "export", path: "a.txt", row_count: 0 });
  expect([read("a.txt"), statSync(join(folder, "a.txt")).mode & 0o777]).toEqual(["n\n", 0o600]);
});

test("a failed export leaves no file, and keeps no write", async () => {
  const { to } = open();
  const insert = "insert into queue values (1)";
  const failures = [
    await to("a.csv", { sql: "select 1 / (100000 - n) from generate_series(1, 100000) n" }),
    await to("a.csv", { sql: insert }, WRITE),
    await to("a.xlsx", { sql: `${insert} returning n` }, WRITE),
    await to("absent/a.csv", { sql: `${insert} returning n` }, WRITE),
    await to("a.csv", script(`${insert} returning n; select 2`), WRITE),
  ];
  expect(failures.map(({ message, error }) => message ?? error)).toEqual(
    [/by zero/, /no statement returns rows/, /names no format/, /no such file/, /second statement/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
  expect([readdirSync(folder), await db.rows("table queue")]).toEqual([[], []]);
});

test("a file of statements exports the one that returns rows", async () => {
  const text = "begin; insert into queue values (7); delete from queue returning n; set local work_mem = '1MB'; commit";
  expect(await open().to("a.csv", script(text), WRITE)).toMatchObject({
    code: "export",
    row_count: 1,
    rows_affected: 1,
  });
  expect(read("a.csv")).toBe("n\n7\n");
});

test("a write's rows outlive a file that takes their name meanwhile", async () => {
  await db.rows("select pg_advisory_lock(1)");
  const exporting = open().to("a.csv", { sql: "select 7 as n from pg_advisory_xact_lock(1)" }, WRITE);
  await expect.poll(() => readdirSync(folder)).toHaveLength(1);
  writeFileSync(join(folder, "a.csv"), "mine");
  await db.rows("select pg_advisory_unlock(1)");
  const { committed, hint } = await exporting;
  expect([committed, read("a.csv"), readFileSync(/in (\S+)\. /.exec(hint)[1], "utf8")]).toEqual([
    true,
    "mine",
    "n\n7\n",
  ]);
});

test("an interrupted export leaves nothing", async () => {
  const child = start(["--dsn-secret", db.dsn, "--out", "a.csv", "--sql", "select generate_series(1, 1e9)"], {
    cwd: folder,
  });
  await expect
    .poll(() => readdirSync(folder).map((name) => statSync(join(folder, name)).size > 0), { timeout: 20_000 })
    .toEqual([true]);
  expect(readdirSync(folder)).not.toContain("a.csv");
  child.kill("SIGINT");
  await once(child, "close");
  expect(readdirSync(folder)).toEqual([]);
});

test("a model has `out` only in the operator's folder", async () => {
  const bare = await openMcp(["--dsn-secret", db.dsn]);
  expect((await bare.tools()).query.inputSchema.properties).not.toHaveProperty("out");
  expect(await bare.query("select 1", { out: join(folder, "a.csv") })).toMatchObject({ error_code: "invalid_request" });

  symlinkSync(home, join(folder, "up"));
  symlinkSync(join(home, "absent.csv"), join(folder, "link.csv"));
  const mcp = await openMcp(["--dsn-secret", db.dsn, "--files", folder]);
  expect((await mcp.tools()).query.inputSchema.properties).toHaveProperty("out");
  for (const out of ["../a.csv", "up/a.csv", "link.csv", "run.sh"]) {
    expect(await mcp.query("copy queue to stdout", { out }), out).toMatchObject({ error_code: "invalid_request" });
  }
  expect(await mcp.query("table mixed", { out: "a.csv" })).toMatchObject({ code: "export", row_count: 3000 });
  expect(await mcp.query("select 1", { out: "a.csv", overwrite: true })).toMatchObject({ code: "error" });
  expect(readdirSync(folder)).toEqual(["a.csv", "link.csv", "up"]);
});

test("intervals in the SQL standard's style mean the same to a server with another", async () => {
  const sql = "select i, array[i, -i] as list from (select interval '-1 day -2 hours' as i) one";
  await open(dsnWith(db.dsn, { search: "options=-c IntervalStyle=sql_standard" })).to("a.csv", { sql });
  expect(read("a.csv")).toBe('i,list\n-1 -2:00:00,"{""-1 -2:00:00"",""1 2:00:00""}"\n');
  expect(await db.value("select interval '-1 -2:00:00' = interval '-26 hours'")).toBe(true);
});
