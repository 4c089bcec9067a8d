import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { loadViews } from "../../src/frontends/views.ts";
import { tableRenderer } from "../../src/output/table/index.ts";
import { RawJson } from "../../src/protocol/raw-json.ts";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const views = await loadViews();

const db = useDatabase(`
  create table items (id int primary key, name text, price numeric);
  insert into items values (1, '日本語', 9007199254740993.10), (2, 'NULL', null), (30, E'a\\x1b[2J\\nb', 5);
  create table big as select n from generate_series(1, 200000) n;
  analyze`);

const table = async (args, options = {}) =>
  (await afpsql(["--dsn-secret", db.dsn, "--output", "table", ...args], options)).stdout;
const lines = (...each) => `${each.join("\n")}\n`;

test.each([[[]], [["--rows", "arrays"]], [["--stream-rows"]]])("aligns exact rows, with %j", async (args) => {
  expect(await table(["--sql", "select id, name, price from items order by id", ...args])).toBe(
    lines(
      "id │ name            │               price",
      "───┼─────────────────┼────────────────────",
      " 1 │ 日本語          │ 9007199254740993.10",
      ' 2 │ "NULL"          │                NULL',
      '30 │ "a\\u001b[2J\\nb" │                   5',
      "(3 rows)",
    ),
  );
});

test("shows a value of several lines on as many", async () => {
  expect(await table(["--sql", "select E'one\\n  two' as a, 1 as b"])).toBe(
    lines("a     │ b", "──────┼──", "one↵  │ 1", "  two │  ", "(1 row)"),
  );
});

test("shows a very long value whole, without widening the other rows", async () => {
  const shown = await table(["--sql", "select repeat('語', n) as a, 1 as b from unnest(array[1, 300000]) n"]);
  expect(shown).toBe(lines("a  │ b", "───┼──", "語 │ 1", `${"語".repeat(300_000)} │ 1`, "(2 rows)"));
});

test("says when rows were cut, there were none, or a write was done", async () => {
  expect(await table(["--sql", "table items", "--inline-max-rows", "1"])).toMatch(/more rows.*--inline-max-rows 1;/);
  expect(await table(["--sql", "select 1 as n where false", "--stream-rows"])).toBe(lines("n", "─", "(0 rows)"));
  const write = ["--permission", "write", "--sql"];
  expect(await table([...write, "update items set id = id where id = 1"])).toBe(lines("(1 row affected)"));
  expect(await table([...write, "do $$ begin raise notice 'hi'; end $$"])).toBe(lines("OK", "NOTICE: hi"));
});

test("puts a caret under the position, in a statement and in a file", async () => {
  const sql = "select 1,\n\t'日本😀', nme from items";
  const expected = (line) => lines(`  ${line} │   '日本😀', nme from items`, `${" ".repeat(18)}^`);
  expect(await table(["--sql", sql])).toMatch(/^error \(42703\): column "nme" does not exist\n.*did you mean: .*name/s);
  expect(await table(["--sql", sql])).toContain(expected(2));
  const file = tempFile("a.sql", `\ufeffselect 'é';\n\n${sql}\n;`.replaceAll("\n", "\r\n"));
  expect(await table(["--sql-file", file])).toContain(expected(4));
  expect(await table(["--dry-run", "--sql-file", tempFile("b.sql", "select 1"), "--sql-file", file])).toContain(
    expected(4),
  );
});

test("draws no caret where it doesn't have the statement's text", async () => {
  const { stdout } = await afpsql(["--mode", "psql", db.dsn, "--output", "table", "-c", "select 1; select nme"]);
  expect(stdout).toContain("42703");
  expect(stdout).not.toContain("^");
});

test("draws a plan as a tree and marks the nodes that have findings", async () => {
  const plan = await table(["--explain-analyze", "--sql", "select count(*) from big where n = 7"]);
  expect(plan).toMatch(/^(Finalize )?Aggregate \(/);
  expect(plan).toMatch(/└─ (Parallel )?Seq Scan on big ◀ .*\n +Filter: \(n = 7\)\n +! /);
});

test("shows a proposal as a diff", async () => {
  const diff = await table(["preview", "--sql", "update items set price = price + 1 where id = 1"]);
  expect(diff).toContain("price: 9007199254740993.10 → 9007199254740994.10");
  expect(diff).toMatch(/^proposal: \S+$/m);
});

test("keeps the streams of a pipe apart", () => {
  const render = tableRenderer(false, views);
  for (const id of ["a", "b"]) render({ code: "result_start", id, columns: [{ name: `of_${id}`, type: "int4" }] });
  expect(render({ code: "result_rows", id: "a", rows: new RawJson('[{"of_a":1}]') })).toBe(
    lines("── a", "of_a", "────", "   1"),
  );
});

const hostile = fc.string({
  unit: fc.constantFrom("a", " ", "語", "😀", "é", "\x1b", "\x9b", "\r", "\n", "\t", "\b", "\u202e", "\u2028"),
  maxLength: 6,
});

test("no text in any frame reaches the terminal as a control", () => {
  const property = fc.property(hostile, (text) => {
    const row = { key: { [text]: text }, label: text, before: { [text]: text }, after: null };
    const effect = { operation: "delete", table: text, row_count: 1, columns: [text], cascades: [], warnings: [] };
    const notices = [{ severity: text, message: text, detail: text }];
    const result = { code: "result", command_tag: "ROWS 1", columns: [{ name: text }], notices, hint: text };
    const plan = [{ Plan: { "Node Type": text, Alias: text, Filter: text, "Total Cost": text } }];
    const frames = [
      { ...result, id: text, file: text, rows: new RawJson(JSON.stringify([[{ [text]: text }], [text]])) },
      { ...result, rows: new RawJson(JSON.stringify([[plan]])), findings: [{ node: 0, message: text, hint: text }] },
      { code: "sql_error", sqlstate: text, message: text, position: "2", suggestions: [text], context: text },
      { code: "error", error_code: "gate_refused", error: text, [`_${text}`]: [{ [text]: text }] },
      { code: "proposal", proposal: text, effect, detail: { rows: [row] } },
      { code: "gate", pending: [{ sql: text, effect, detail: { rows: [row] } }], nested: { [text]: [text, 1] } },
    ];
    for (const frame of frames) {
      expect(tableRenderer(false, views)(frame, { code: "query", sql: text })).not.toMatch(
        /(?!\n)[\p{Cc}\p{Cf}\p{Zl}]/u,
      );
    }
  });
  fc.assert(property, { seed: 7 });
});

test("columns line up for any text", () => {
  const property = fc.property(fc.array(hostile, { minLength: 1 }), (texts) => {
    const rows = new RawJson(JSON.stringify(texts.map((text) => [text, 1])));
    const frame = { code: "result", command_tag: "ROWS 1", columns: [{ name: "a" }, { name: "b" }], rows };
    const grid = tableRenderer(false, views)(frame).split("\n").slice(0, -2);
    expect(grid.filter((line) => line.endsWith("1"))).toHaveLength(texts.length);
    expect(new Set(grid.map((line) => stringWidth(line))).size).toBe(1);
  });
  fc.assert(property, { seed: 7 });
});
