import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { encodeJson } from "../../src/protocol/json.ts";
import { connect, dsnWith } from "../support/database.ts";
import { useHostileDatabase } from "../support/hostile.ts";
import { openQueue } from "../support/in-process.ts";
import { hasHypopg, startRecording } from "./server.ts";

const SHOP = readFileSync("test/advise/shop.sql", "utf8");

function opened(dsn) {
  const { queue, send } = openQueue(dsn);
  return { queue, ask: async (...request) => JSON.parse(encodeJson((await send(...request)).at(-1))) };
}

/** A statement, and the indexes that it needs, after `ON`. */
const CASES = [
  ["select * from orders where customer_id = $1", ["orders (customer_id)"]],
  ['select * from orders order by "Total" desc, id limit $1', ['orders ("Total" DESC, id)']],
  ["select * from orders where shipped_on is null", ["orders (shipped_on) WHERE shipped_on IS NULL"]],
  ["select * from customers where lower(email) = $1", ["customers ((lower((email)::text)))"]],
  ["select * from customers where email like 'User12%'", ["customers (email text_pattern_ops)"]],
  ["select * from customers where email = $1 or name = $2", ["customers (email)", "customers (name)"]],
  ["select * from orders where details ->> 'ref' = 'r7'", ["orders ((details ->> 'ref'::text))"]],
  [`select * from orders where details @> '{"ref": "r7"}'`, ["orders USING gin (details)"]],
  ["select max(placed_at) from orders", ["orders (placed_at)"]],
  ["select * from big_orders", ['orders ("Total")']],
  ["delete from orders where customer_id = any ($1)", ["orders (customer_id)"]],
  [
    "select * from orders o join customers c on c.id = o.customer_id where c.name = $1",
    ["customers (name)", "orders (customer_id)"],
  ],
  ["select * from orders where placed_at::date = '2024-01-03'", []],
  ["select * from orders where id = $1 and status = $2", []],
  ["select count(*) from orders where status = 'paid'", []],
  ["select * from tiny where n = $1", []],
];

describe.each([
  ["without HypoPG", false],
  ["with HypoPG", true],
])("%s", (_, withHypopg) => {
  const check = test.skipIf(withHypopg && !hasHypopg);
  let cluster;
  let client;
  let session;
  beforeAll(async () => {
    if (withHypopg && !hasHypopg) return;
    cluster = await startRecording({ withHypopg });
    client = await connect(cluster.dsn);
    await client.query(`${SHOP}; create schema tools; ${withHypopg ? "create extension hypopg schema tools;" : ""}
      create role reader login; grant usage on schema tools to reader; grant all on all tables in schema public to reader`);
    session = opened(dsnWith(cluster.dsn, { username: "reader" }));
  });
  afterAll(async () => {
    await session?.queue.close();
    await client?.end();
    await cluster?.stop();
  });
  const advise = (inputs) => session.ask("advise", inputs);
  const indexes = ({ rows }) => rows.map(({ sql }) => sql.replace("CREATE INDEX CONCURRENTLY ON ", "")).sort();

  check.each(CASES)("%s", async (sql, expected) => {
    expect(indexes(await advise({ sql }))).toEqual(expected);
    if (expected.length === 0) return;
    // Once they exist, they are not advised again.
    const names = expected.map((_, at) => `made_${at}`);
    for (const [at, index] of expected.entries()) await client.query(`create index ${names[at]} on ${index}`);
    const again = await advise({ sql }).finally(() => client.query(`drop index ${names}`));
    expect(again.rows).toEqual([]);
  });

  check("says whether the planner was asked", async () => {
    const { rows, hint } = await advise({ sql: "select * from orders where customer_id = $1", params: [7] });
    expect(rows[0].verified).toBe(withHypopg);
    if (!withHypopg) return expect(hint).toContain("unverified");
    expect(rows[0].cost_after).toBeLessThan(rows[0].cost_before / 10);
    expect(rows[0].size_bytes).toBeGreaterThan(100_000);
  });

  check("a partitioned table's index is built in steps that work", async () => {
    const sql = "select * from events where kind = $1 and day = $2";
    for (const step of (await advise({ sql })).rows[0].sql.split("; ")) await client.query(step);
    expect((await advise({ sql })).rows).toEqual([]);
  });

  check("leaves nothing on the backend, even after a failure", async () => {
    await client.query(
      `create function slow() returns int immutable language plpgsql as 'begin perform pg_sleep(9); return 1; end'`,
    );
    const sql = "select * from orders where customer_id = $1 and id > slow()";
    expect(await session.ask("advise", { sql }, { statement_timeout_ms: 500 })).toMatchObject({ sqlstate: "57014" });
    const left = `select from pg_prepared_statements where from_sql ${withHypopg ? "union all select from tools.hypopg()" : ""}`;
    expect(await session.ask("query", { sql: left })).toMatchObject({ row_count: 0 });
  });

  check("says how to turn pg_stat_statements on, and then ranks and advises from it", async () => {
    for (const command of ["inspect queries", "advise"]) {
      const hint = expect.stringContaining("CREATE EXTENSION pg_stat_statements");
      expect(await session.ask(command, {})).toMatchObject({ rows: [], hint });
    }
    await client.query("create extension pg_stat_statements schema tools; select tools.pg_stat_statements_reset()");
    for (let id = 1; id <= 20; id++) {
      await client.query(`select * from orders where customer_id = ${id} and placed_at > now() - interval '9 years'`);
      await client.query(`select * from orders where customer_id = ${id}`);
      await client.query(`select * from customers where id = ${id}`);
    }
    await client.query("alter role reader password 'hunter2'");
    await client.query("create temp table gone as table orders; select * from gone where id = 1");
    expect((await session.ask("inspect queries", {})).hint).toContain("pg_read_all_stats");
    await client.query("grant pg_read_all_stats to reader");

    const { rows } = await session.ask("inspect queries", {});
    expect(JSON.stringify(rows)).not.toMatch(/hunter2|pg_catalog/);
    expect(rows.map(({ total_ms }) => total_ms)).toEqual(rows.map(({ total_ms }) => total_ms).sort((a, b) => b - a));
    for (const { query, calls } of rows.filter(({ query }) => query.includes("from orders"))) {
      expect(calls).toBe(20);
      expect(await session.ask("explain", { sql: query })).toMatchObject({ findings: [{ code: "discards_rows" }] });
    }
    expect(await advise({})).toMatchObject({
      rows: [{ sql: expect.stringContaining("orders (customer_id"), statements: 2 }],
      hint: expect.stringContaining("1 statement(s) could not be planned"),
    });
  });

  check("a statement's own fault is the reply", async () => {
    expect(await advise({ sql: "select * from ordres" })).toMatchObject({ suggestions: ["orders"] });
    expect(await advise({ sql: "drop table orders" })).toMatchObject({ error_code: "unsupported_statement" });
    expect(await advise({ sql: "select $1, $2", params: [1] })).toMatchObject({ error_code: "invalid_params" });
  });
});

describe("among look-alikes of everything built in", () => {
  const db = useHostileDatabase("create table big as select n from generate_series(1, 20000) n; analyze big");

  test("the advice is the same", async () => {
    const { queue, ask } = opened(db.dsn);
    const frame = await ask("advise", { sql: "select * from big where n operator(pg_catalog.=) $1" });
    await queue.close();
    expect(frame).toMatchObject({ rows: [{ sql: "CREATE INDEX CONCURRENTLY ON big (n)" }] });
  });
});
