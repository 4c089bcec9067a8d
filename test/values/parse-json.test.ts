import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeJson, parseJson } from "../../src/protocol/json.ts";
import { afpsql } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase(`
  create table big (id int primary key, body text, amount numeric);
  insert into big select n, repeat(md5(n::text), 600), 12345678901234567890.10 from generate_series(1, 500) n`);

const outcomeOf = (read) => {
  try {
    return read();
  } catch (error) {
    return error.name;
  }
};

test("a text is valid, and has a value, just as for JSON.parse", () => {
  const piece = fc.constantFrom(
    ...'"\\[]{}:,-+.eE 0019',
    '\\"',
    "\\\\",
    '"1":',
    '"__proto__":',
    "null",
    "1.50",
    "1e400",
  );
  const spliced = fc
    .tuple(fc.json(), fc.nat(), fc.array(piece, { maxLength: 3 }))
    .map(([json, at, pieces]) => json.slice(0, at % json.length) + pieces.join("") + json.slice(at % json.length));
  const soup = fc.array(piece).map((pieces) => `[${pieces.join("")}]`);
  fc.assert(
    fc.property(fc.oneof(spliced, soup), (text) => {
      expect(outcomeOf(() => JSON.parse(encodeJson(parseJson(text))))).toEqual(outcomeOf(() => JSON.parse(text)));
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test.each([
  ['{"b":1.10,"2":-0,"1":1E+400,"b":9007199254740993}', '{"1":1E+400,"2":-0,"b":9007199254740993}'],
  ['{"__proto__":{"a":1.0},"t":"\\\\","u":"\\"7"}', '{"__proto__":{"a":1.0},"t":"\\\\","u":"\\"7"}'],
])("%s keeps its digits", (text, expected) => {
  expect(encodeJson(parseJson(text))).toBe(expected);
});

test.each([
  ['{"a":1.50,"password": hunter2}', 22],
  ["[1.50,]", 6],
  ['{"a":1.50,}', 10],
  ["[1.50,", 6],
  ["x at position 99", 0],
])("the error for %s gives the position, and quotes nothing", (text, position) => {
  expect(() => parseJson(text)).toThrow(new SyntaxError(`not valid JSON at position ${position}`));
});

test("thousands of numbers each keep their own digits", () => {
  const text = `[${Array.from({ length: 3000 }, (_, n) => [n, -n - 1, `${n}.10`]).join()}]`;
  expect(encodeJson(parseJson(text))).toBe(text);
});

test("a long text may have millions of escapes, but no malformed number", () => {
  const long = JSON.stringify('"\\'.repeat(3_000_000));
  expect(encodeJson(parseJson(`[${long},1.0]`)) === `[${long},1.0]`).toBe(true);
  for (const number of ["01", "1.", "-", "1e", "1-1", ".5"])
    expect(() => parseJson(`[${long},7,${number}]`)).toThrow(SyntaxError);
});

// Strings that were built by characters would take twice this heap.
const env = { NODE_OPTIONS: "--max-old-space-size=150" };

test("10 MB of values are shown in a small heap", async () => {
  const run = (...args) => afpsql([...args, "--dsn-secret", db.dsn], { env });
  const { proposal } = (await run("preview", "--sql", "delete from big")).frame;
  for (const output of ["table", "plain", "yaml"]) {
    const { status, stdout } = await run("show", proposal, "--output", output);
    expect([status, stdout.length > 9e6, stdout.includes("12345678901234567890.10")], output).toEqual([0, true, true]);
  }
});

test("so is a json column of that size", async () => {
  const args = ["--sql", "select to_jsonb(big) from big", "--inline-max-bytes", "20000000", "--output", "table"];
  const { status, stdout } = await afpsql([...args, "--dsn-secret", db.dsn], { env });
  expect([status, stdout.length > 9e6]).toEqual([0, true]);
});
