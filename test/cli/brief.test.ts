import { expect, test } from "vitest";
import { afpsql } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase(`
  create table film (id int primary key, kind int, plot text);
  insert into film select n, n % 7, repeat('words ', 100) from generate_series(1, 2000) n;
  create table rental (id int primary key, film_id int references film);
  insert into rental select n, n % 2000 + 1 from generate_series(1, 20000) n;
  analyze`);
const run = (args, env = {}) => afpsql(["--dsn-secret", db.dsn, ...args], { env });
const isBefore = (text, first, second) => text.indexOf(first) > 0 && text.indexOf(first) < text.indexOf(second);

test("a brief result is about 30 KB of arrays, unless a flag says otherwise", async () => {
  for (const { stdout, frame } of [
    await run(["--brief", "--sql", "table film"]),
    await run(["--sql", "table film"], { AFPSQL_BRIEF: "1" }),
  ]) {
    expect(stdout.length).toBeLessThan(32_768);
    expect([frame.truncated, frame.rows[0][0]]).toEqual([true, 1]);
  }
  const chosen = await run(["--brief", "--rows", "objects", "--inline-max-bytes", "100000", "--sql", "table film"]);
  expect([chosen.frame.rows.length > 150, chosen.frame.rows[0].id]).toEqual([true, 1]);
});

test("what was cut, and how to get the rest, comes before the rows", async () => {
  for (const args of [
    ["--sql", "table film"],
    ["inspect", "table", "film", "--inline-max-rows", "1"],
  ]) {
    const { stdout } = await run(args);
    expect([isBefore(stdout, '"truncated"', '"rows"'), isBefore(stdout, "--stream-rows", '"rows"')]).toEqual([
      true,
      true,
    ]);
  }
  const { stdout, frame } = await run(["--brief", "preview", "--sql", "delete from rental where id < 500"]);
  expect([isBefore(stdout, '"truncated":true', '"rows"'), frame.detail.derived_sql]).toEqual([true, undefined]);
});

test("a long message is cut too", async () => {
  const { stdout, frame } = await run(["--brief", "--sql", "select repeat('x', 100000)::int"]);
  expect([stdout.length < 32_768, frame.cut]).toEqual([true, ["message"]]);
});

test.each(["--explain", "--explain-analyze"])(
  "%s gives the same findings and every node in a third of the size",
  async (how) => {
    const args = [
      how,
      "--sql",
      "select kind, count(*) from rental r join film f on f.id = film_id where plot like '%x%' or kind = 1 group by 1 order by 2",
    ];
    const [whole, brief] = [await run(args), await run(["--brief", ...args])];
    const nodes = (plan) => [plan["Node Type"], ...(plan.Plans ?? []).flatMap(nodes)];
    const expected = nodes(whole.frame.rows[0]["QUERY PLAN"][0].Plan).map((type, index) =>
      expect.stringMatching(`^ *${index} ${type}`),
    );
    expect(brief.frame.rows.flat().slice(0, expected.length)).toEqual(expected);
    expect(JSON.stringify(brief.frame.rows).length).toBeLessThan(JSON.stringify(whole.frame.rows).length / 3);
    expect(isBefore(brief.stdout, '"findings"', '"rows"')).toBe(true);
  },
);
