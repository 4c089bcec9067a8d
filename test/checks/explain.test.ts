import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { encodeJson } from "../../src/protocol/json.ts";
import { home, openPipe, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { commandLine, useQueue } from "./support.ts";

const db = useDatabase(`
  create table big (id int primary key, owner int, "Tag" varchar(9), a int, b int) with (autovacuum_enabled = off);
  insert into big select n, n % 2000, 't' || n, n % 20, n % 20 from generate_series(1, 30000) n;
  create table small (id int primary key, name text);
  insert into small select n, 'n' || n from generate_series(1, 100) n;
  create table parts (n int, k int) partition by hash (n);
  create table parts_0 partition of parts for values with (modulus 2, remainder 0);
  create table parts_1 partition of parts for values with (modulus 2, remainder 1);
  insert into parts select n, n from generate_series(1, 8000) n;
  create schema other;
  create table other.big as select id, owner from big;
  analyze;
  create table kept (n int);
  create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(0.12); return null; end';
  create trigger slow after update on kept execute function slow();
`);
const run = commandLine(db);
const send = useQueue(db);
const explain = async (sql, { analyze, ...rest } = {}) =>
  JSON.parse(encodeJson((await send({ code: analyze ? "explain_analyze" : "explain", sql, ...rest }))[0]));
const analyze = (sql, rest = {}) => explain(sql, { analyze: true, ...rest });
/** Which node is hot depends on the machine's speed. */
const steady = ({ findings }) => findings.filter(({ code }) => code !== "hot_node");

describe("plans", () => {
  test("--explain gives PostgreSQL's own JSON plan", async () => {
    const { frame, status } = await run([
      "--explain",
      "--sql",
      "delete from big where id = $1",
      "--param",
      "42",
      "--stream-rows",
    ]);
    expect(frame).toMatchObject({ code: "result", findings: [] });
    expect(frame.rows).toEqual(await db.rows("explain (format json) delete from big where id = 42"));
    expect([status, await db.value("select count(*)::int from big")]).toEqual([0, 30000]);
  });

  test("--explain-analyze needs the write permission for a write, and keeps it", async () => {
    const args = ["--explain-analyze", "--sql", "insert into kept values (1)"];
    expect((await run(args)).frame).toMatchObject({ sqlstate: "25006" });
    expect((await run([...args, "--permission", "write"])).frame.rows[0]["QUERY PLAN"][0]).toHaveProperty(
      "Execution Time",
    );
    expect(await db.rows("table kept")).toEqual([{ n: 1 }]);
  });

  test("under a profile's policy, --explain-analyze runs a read and no write", async () => {
    const policy = tempFile("policy.js", "export default {};");
    const profiles = `version = 1\n[profiles.guarded]\ndsn_secret = "${db.dsn}"\nmax_permission = "write"\npolicy = "${policy}"`;
    mkdirSync(join(home, ".config/afpsql"), { recursive: true });
    writeFileSync(join(home, ".config/afpsql/profiles.toml"), profiles, { mode: 0o600 });
    const pipe = openPipe(["--profile", "guarded"]);
    const ask = (sql, permission) => pipe.query(sql, { options: { explain_analyze: true, permission } });
    expect(await ask("table small", "read")).toMatchObject({ findings: [] });
    expect(await ask("delete from small", "read")).toMatchObject({ sqlstate: "25006" });
    expect(await ask("delete from small", "write")).toMatchObject({ error_code: "policy_denied" });
    expect(await db.value("select count(*)::int from small")).toBe(100);
  });

  test.each(["create table made as select 1", "select 1 into made", "select pg_advisory_lock(1)"])(
    "the read guard holds: %s",
    async (sql) => {
      expect(await analyze(sql)).toMatchObject({ error_code: "write_refused" });
      expect(await db.value("select to_regclass('made')")).toBeNull();
    },
  );

  test.each([
    "analyze delete from small",
    "(analyze) delete from small",
    "select 1; delete from small",
    "explain analyze delete from small",
  ])("the SQL can't add options or statements: %s", async (sql) => {
    expect((await explain(sql, { options: { permission: "write" } })).code).toMatch(/error$/);
    expect(await db.value("select count(*)::int from small")).toBe(100);
  });

  test("errors are those of the user's own SQL", async () => {
    for (const look of [explain, analyze]) {
      const frame = await look("select nmae from small");
      expect([frame.position, frame.suggestions.join()]).toEqual(["8", expect.stringContaining("name")]);
      expect(await look("select $1::int", { params: ["1", "2"] })).toMatchObject({ error_code: "invalid_params" });
      expect(await look("drop table small")).toMatchObject({ error_code: "unsupported_statement" });
    }
  });

  test("a plan past the cap is left out, and its findings stay", async () => {
    const frame = await explain("select from big where owner = 1", { options: { inline_max_bytes: 10 } });
    expect(frame).toMatchObject({ rows: [], truncated_at_bytes: 10, findings: [{ code: "discards_rows" }] });
  });

  test("both are options of a pipe query", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    const planOf = async (options) =>
      (await pipe.query("select $1::int[]", { params: [[1]], options })).rows[0]["QUERY PLAN"][0];
    expect(await planOf({ explain: true })).not.toHaveProperty("Execution Time");
    expect(await planOf({ explain_analyze: true })).toHaveProperty("Execution Time");
  });
});

describe("findings", () => {
  test.each([
    "select * from big where id = 7",
    "select * from big limit 3",
    "select * from big where id > 0 order by id limit 3",
    "select * from small where name = 'n1'",
    "select count(*) from big where a < 10",
    "select * from small join big using (id)",
    "select exists (select from big)",
    "select id not in (select owner from big) from small",
    "select * from big join small on small.id = big.a where small.name = 'none' and big.id < 100",
  ])("a healthy plan has none: %s", async (sql) => {
    expect((await explain(sql)).findings).toEqual([]);
    expect(steady(await analyze(sql))).toEqual([]);
  });

  test.each([
    ["select * from big where owner = 5", "CONCURRENTLY ON big (owner)"],
    [`select * from big where b > 3 and 't9' = "Tag"`, 'CONCURRENTLY ON big ("Tag", b)'],
    [`select * from big where lower("Tag") in ('t1', 't2')`, 'CONCURRENTLY ON big (lower("Tag"))'],
    ["select * from big where owner = (select max(id) from small)", "CONCURRENTLY ON big (owner)"],
    ["select * from other.big where id = 5", "CONCURRENTLY ON other.big (id)"],
    ["select (select max(a) from big where owner = small.id) from small limit 60", "CONCURRENTLY ON big (owner)"],
  ])("the candidate index clears the finding: %s", async (sql, index) => {
    const expected = [
      { code: expect.stringMatching(/discards_rows|repeated_scan/), candidate_index: `CREATE INDEX ${index}` },
    ];
    expect((await explain(sql)).findings).toMatchObject(expected);
    expect(steady(await analyze(sql))).toMatchObject(expected);
    await db.client.query(`CREATE INDEX ${index.replace("ON ", "trial ON ")}`);
    const after = steady(await analyze(sql));
    await db.client.query(`drop index ${sql.includes("other") ? "other." : ""}trial`);
    expect(after).toEqual([]);
  });

  test("a partitioned table gets no index that would block its writes", async () => {
    const { findings } = await explain("select * from parts where k = 5");
    expect(findings).toMatchObject([{ relation: "parts", hint: expect.stringContaining("advise") }]);
    expect(findings[0].candidate_index).toBeUndefined();
  });

  test.each([`"Tag" like '%x%'`, "id::text = '5'", "owner = id + 1", "owner = 1 or id + 0 = 2"])(
    "no index is offered for %s",
    async (filter) => {
      const findings = steady(await analyze(`select from big where ${filter}`));
      expect(findings).toMatchObject([{ code: "discards_rows", relation: "big", node: 0 }]);
      expect(findings[0].candidate_index).toBeUndefined();
    },
  );

  test("a scan that loops", async () => {
    const sql = "select (select sum(n) from parts_0 where n + k > small.id) from small";
    for (const look of [explain, analyze]) {
      expect(steady(await look(sql))).toMatchObject([
        { code: "repeated_scan", message: expect.stringContaining("in 100 runs") },
      ]);
    }
  });

  test("a bad estimate is reported where it starts", async () => {
    const { findings } = await analyze("select * from big where a + 0 = b + 0 order by owner");
    expect(findings.filter(({ code }) => code === "bad_estimate")).toMatchObject([
      { node: 1, message: "Seq Scan on big returned 30,000 rows where the planner expected 150" },
    ]);
  });

  test("a spill to disk, of a sort and of a hash join", async () => {
    await send({ code: "query", sql: "set work_mem = '64kB'" });
    const sort = await analyze(`select * from big order by "Tag"`);
    const hash = await analyze(`select from big x join big y using ("Tag")`);
    await send({ code: "query", sql: "reset work_mem" });
    expect(steady(sort)).toMatchObject([{ code: "spill", node_type: "Sort" }]);
    expect(steady(hash)).toMatchObject([{ code: "spill", node_type: "Hash Join" }]);
  });

  test("time goes to the node or the trigger that spent it", async () => {
    const { findings } = await analyze("with c as materialized (select pg_sleep(0.12)) select * from c");
    expect(findings).toMatchObject([{ code: "hot_node", node_type: "Result" }]);
    const update = await analyze("update kept set n = n", { options: { permission: "write" } });
    expect(update.findings).toMatchObject([{ code: "hot_node", message: expect.stringContaining("the trigger slow") }]);
  });
});
