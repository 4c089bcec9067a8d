// The guard reads names from tokens, so PostgreSQL's grammar is the oracle for what it must not miss.
import fc from "fast-check";
import { expect, test } from "vitest";
import { mentionsIn } from "../../src/reach/mentions.ts";
import { tokensOf } from "../../src/sql/lexer.ts";
import { loadParser } from "../../src/sql/parser.ts";
import { missedIn } from "./mentions-oracle.ts";

const oneOf = (...choices) => fc.oneof({ maxDepth: 3 }, ...choices);
const words = (text) => fc.constantFrom(...text.split(" "));
/** A template whose holes are generated. Each `@` becomes a number, so that no two names are the same. */
const sql = (parts, ...holes) =>
  fc.tuple(...holes).map((values) => parts.reduce((text, part, at) => text + values[at - 1] + part));

const alias = words("a update materialized within is_ time ordinality conflict recursive loop delete insert execute");
const label = words("as from join where with select table distinct is not only using group order update");
const gap = fc.constantFrom(" ", "\n", "/* ' /* ( */ */", " -- ) '\n");
const { query } = fc.letrec((tie) => {
  const [value, from, query] = [tie("value"), tie("from"), tie("query")];
  return {
    value: oneOf(
      words(`1 .5 1e5 $1 'a''(' E'\\'(' $x$)$x$ "a""(" null`),
      sql`t.${label}`,
      sql`f@x${gap}(${value}, array[${value}, 2])`,
      sql`${words('update s.g@x U&"h\\0061@x"')}(${value})`,
      sql`(${value}${words("=- === +- != <-> || *")}${value})`,
      sql`(${value} is distinct from ${value})`,
      sql`cast(${value} as d@x)::e@x`,
      sql`mode() within group (order by ${value})`,
      sql`(${query})`,
    ),
    from: oneOf(
      sql`${fc.constantFrom("r@x", "s.r@x", "only r@x", "only (r@x)", '"R@x"')} ${alias}`,
      sql`${from} ${fc.constantFrom("join", "left join")}${gap}${from} on ${value}`,
      sql`(${from} natural join ${from})`,
      sql`lateral (${query}) ${alias}`,
      sql`f@x(${value}) ${fc.constantFrom("with ordinality as n", "as (a d@x)", "")}`,
    ),
    query: oneOf(
      fc.constant("table r@x"),
      sql`select ${value} ${words("as as as")} ${label} from${gap}${from}, ${from} where ${value}`,
      sql`select t.${label} ${words("distinct update a")} from ${from}, ${from}`,
      sql`with q@x (a) as (${query}), q@x as materialized (${query}) select from ${from}, ${from}`,
      sql`(${query}) union (${query})`,
    ),
  };
});

test("no relation, call, operator or type of a statement is missed", async () => {
  const parser = await loadParser();
  let parsed = 0;
  for (const template of fc.sample(query, { seed: 12, numRuns: 1500 })) {
    let count = 0;
    const text = template.replaceAll("@", () => ++count);
    let tree;
    try {
      tree = parser.parse(text);
    } catch {
      continue;
    }
    parsed++;
    expect(missedIn(text, tree), text).toEqual([]);
  }
  expect(parsed).toBeGreaterThan(1000);
});

test("a megabyte of nesting, signs or WITH queries is read to its end", () => {
  const many = (part, count) => Array.from({ length: count }, (_, at) => part(at)).join("");
  for (const text of [
    many(() => "select from a, (", 60_000),
    `select 1 ${"+-".repeat(200_000)}1 from (`,
    `with ${many((at) => `q${at} as (table a), `, 40_000)} z as (`,
  ]) {
    expect(mentionsIn(tokensOf(`${text} table last`), "sql")[0].relations.at(-1).name).toBe("last");
  }
});
