import { expect, test } from "vitest";
import { parse } from "yaml";
import { afpsql } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase();
const run = (sql, ...args) => afpsql(["--dsn-secret", db.dsn, "--sql", sql, ...args]);
const AWKWARD = `select 9007199254740993 as big, 1.10 as "on", 'null' as word, null as nothing, E'a b\\n\\x1b[2J' as "x.y"`;

test.each(["1.1", "1.2"])("yaml %s reads back the same values", async (version) => {
  const { stdout } = await run(AWKWARD, "--output", "yaml");
  expect(stdout).toContain('code: "result"');
  expect(parse(stdout, { version, intAsBigInt: true }).rows).toEqual([
    { big: 9007199254740993n, on: 1.1, word: "null", nothing: null, "x.y": "a b\n\x1b[2J" },
  ]);
});

test("yaml of many rows reads back as the JSON does", async () => {
  const sql = `select n, array[n, 2] as pair, repeat('],["\\', 30) as text from generate_series(1, 900) n`;
  expect(parse((await run(sql, "--output", "yaml")).stdout).rows).toEqual((await run(sql)).frame.rows);
});

test("plain is one line of pairs that can't be misread", async () => {
  const { stdout } = await run(AWKWARD, "--output", "plain");
  expect(stdout).toMatch(/^code=result command_tag="ROWS 1" .*\n$/);
  expect(stdout).toContain(
    'rows.0.big=9007199254740993 rows.0.on=1.10 rows.0.word="null" rows.0.nothing=null rows.0."x.y"="a b\\n\\u001b[2J"',
  );
});

test("rows can be arrays, and wide numbers strings", async () => {
  const { frame } = await run("select 1, 2::int8, array[1.50], 0.5::float8", "--rows", "arrays", "--numbers", "string");
  expect(frame.rows).toEqual([[1, "2", ["1.50"], 0.5]]);
});

test("a usage error comes in the format that was asked for", async () => {
  expect((await afpsql(["--output", "plain", "--nope"])).stdout).toMatch(/^code=error error_code=invalid_request/);
});
