import { describe, expect, test } from "vitest";
import { useDatabase } from "../support/database.ts";
import { GENERATIONS, openMcp } from "./support.ts";

const db = useDatabase(`
  create table items (id int primary key, name text);
  insert into items select n, repeat('é', 100) from generate_series(1, 2000) n;
  create function chatty() returns int language plpgsql as
    $$ begin for n in 1..500 loop raise notice '%', repeat('x', 500); end loop; return 1; end $$`);
const open = (args = [], options = {}) => openMcp(["--dsn-secret", db.dsn, ...args], options);
const sleepers = () =>
  db.value("select count(*)::int from pg_stat_activity where datname = $1 and wait_event = 'PgSleep'", [db.name]);

describe.each(Object.keys(GENERATIONS))("the %s protocol", (generation) => {
  test("is read-only by default, and says so", async () => {
    const mcp = await open([], { generation });
    expect(mcp.client.getNegotiatedProtocolVersion()).toMatch(generation);
    const tools = await mcp.tools();
    expect(Object.keys(tools)).toEqual(["query", "advise", "inspect", "preview", "history"]);
    for (const tool of Object.values(tools)) expect(tool.annotations.readOnlyHint).toBe(true);
    expect(await mcp.query("delete from items")).toMatchObject({
      sqlstate: "25006",
      hint: expect.stringContaining("can't apply"),
    });
    expect(await mcp.call("apply", { proposal: "p" })).toMatchObject({ error_code: "invalid_request" });
    expect(await db.value("select count(*)::int from items")).toBe(2000);
  });

  test("gives exact rows as arrays, and errors with their SQLSTATE and suggestions", async () => {
    const mcp = await open([], { generation });
    const sql = "select 9007199254740993 as x, $1::numeric as x, $2::int[], timestamp '2024-03-05 08:00:00.123456'";
    expect(await mcp.text("query", { sql, params: ["0.10000000000000000001", [1, null]] })).toContain(
      '"rows":[[9007199254740993,0.10000000000000000001,[1,null],"2024-03-05T08:00:00.123456"]]',
    );
    const failed = await mcp.client.callTool({ name: "query", arguments: { sql: "select nme from items" } });
    expect(failed.isError).toBe(true);
    expect(JSON.parse(failed.content[0].text)).toMatchObject({
      sqlstate: "42703",
      position: "8",
      suggestions: [expect.stringContaining("name")],
    });
  });

  test("a cancel reaches the server, and the next call works", async () => {
    const mcp = await open([], { generation });
    const cancel = new AbortController();
    const call = mcp.call("query", { sql: "select pg_sleep(50)" }, { signal: cancel.signal }).catch(() => "cancelled");
    await expect.poll(sleepers, { timeout: 20_000 }).toBe(1);
    cancel.abort();
    expect(await call).toBe("cancelled");
    await expect.poll(sleepers, { timeout: 20_000 }).toBe(0);
    expect((await mcp.query("select 1")).rows).toEqual([[1]]);
  });
});

test("checks, explains and inspects", async () => {
  const mcp = await open();
  const write = "delete from items where id = $1";
  expect(await mcp.query(write, { params: [1], dry_run: true })).toMatchObject({ code: "dry_run", checked: "plan" });
  const plan = await mcp.query(write, { params: [1], explain: true, dry_run: null });
  expect(plan.rows[0][0]).toMatch(/^0 Delete on items/);
  const measured = await mcp.query("select count(*) from items", { explain_analyze: true });
  expect(measured.rows.at(-1)[0]).toMatch(/^total [\d.]+ ms$/);
  expect((await mcp.query("select 1", { explain: true, dry_run: true })).error).toMatch(/only one/);
  expect(await mcp.text("inspect", { action: "schema" })).toContain("items");
  expect((await mcp.call("inspect", { action: "table", name: "items" })).rows.map(([name]) => name)).toEqual([
    "id",
    "name",
  ]);
});

test("a reply fits 32 KB and says what was cut", async () => {
  const mcp = await open();
  const reply = async (sql) => {
    const text = await mcp.text("query", { sql });
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(32_768);
    return JSON.parse(text);
  };
  const many = await reply("select * from items order by id");
  expect(many).toMatchObject({ truncated: true, hint: expect.stringContaining(`first ${many.rows.length} rows`) });
  expect(many.rows.at(-1)).toEqual([many.rows.length, "é".repeat(100)]);
  expect(await reply("select repeat('x', 100000)")).toMatchObject({
    rows: [],
    hint: expect.stringContaining("substr"),
  });
  expect(await reply("select repeat('x', 100000)::int")).toMatchObject({ sqlstate: "22P02", cut: ["message"] });
  const noisy = await reply("select chatty(), repeat('y', 20000)");
  expect(noisy).toMatchObject({ rows: [[1, "y".repeat(20_000)]], cut: expect.arrayContaining(["notices"]) });
});

test("a cut listing says how to narrow it, in the tool's own words", async () => {
  const mcp = await open();
  const listing = await mcp.call("inspect", { action: "functions", schema: "pg_catalog" });
  expect(listing).toMatchObject({ truncated: true, hint: expect.stringContaining("with schema or like") });
});

test("the operator's row style and caps apply", async () => {
  const mcp = await open(["--rows", "objects", "--numbers", "string", "--inline-max-bytes", "100000"]);
  expect((await mcp.query("select 1::int8 as n")).rows).toEqual([{ n: "1" }]);
  expect((await mcp.query("select repeat('x', 90000) as s")).rows[0].s).toHaveLength(90_000);
});

test("query never writes, and no argument or statement loosens the operator's terms", async () => {
  const env = { PGOPTIONS: "-c role=pg_read_all_data" };
  const mcp = await open(["--permission", "write", "--statement-timeout-ms", "20000"], { env });
  const terms = "select current_user, current_setting('statement_timeout'), current_setting('search_path')";
  const before = (await mcp.query(terms)).rows;
  expect(before[0].slice(0, 2)).toEqual(["pg_read_all_data", "20s"]);

  for (const extra of [{ permission: "write" }, { options: { permission: "write" } }, { statement_timeout_ms: 0 }]) {
    expect(await mcp.query("select 1", extra)).toMatchObject({ error_code: "invalid_request" });
  }
  const refused = ["set role none", "reset all", "prepare p as select 1", "begin", "commit; delete from items"];
  for (const sql of refused) {
    expect(await mcp.query(sql), sql).toMatchObject({ error_code: "invalid_request", hint: /Each call/ });
    await mcp.query(sql, { dry_run: true });
  }
  const setConfig = "select set_config('role', 'none', false), set_config('search_path', 'x', false)";
  for (const look of [{}, { explain_analyze: true }]) {
    await mcp.query(setConfig, look);
    expect(await mcp.query("delete from items", look)).toMatchObject({ code: "sql_error" });
  }
  expect((await mcp.query(terms)).rows).toEqual(before);
  expect(await db.value("select count(*)::int from items")).toBe(2000);
});

test("reconnects after its backend has gone", async () => {
  const mcp = await open();
  const [[pid]] = (await mcp.query("select pg_backend_pid()")).rows;
  await db.rows("select pg_terminate_backend($1, 10000)", [pid]);
  await expect.poll(async () => (await mcp.query("select 1")).rows).toEqual([[1]]);
});

test("no hint names a flag, which a model can't give", async () => {
  await db.rows("create schema elsewhere; create table elsewhere.t ()");
  const [mcp, offline] = await Promise.all([open(), openMcp(["--dsn-secret", db.dsn, "--dbname", "absent"])]);
  const hints = [
    [await mcp.query("drop table items", { explain: true }), /DDL with dry_run\.$/],
    [await mcp.call("preview", { sql: "drop table items" }), /^Use dry_run to try/],
    [await mcp.call("preview", { sql: "delete from items" }), /operator/],
    [await mcp.call("inspect", { action: "schema" }), /Use schema or all_schemas/],
    [await mcp.query("copy binary items to stdout"), /\w/],
    [await mcp.query("select 1; select 2", { explain: true }), /\w/],
    [await mcp.query("begin", { dry_run: true }), /of its own\.$/],
    [await offline.query("select 1"), /operator/],
  ];
  for (const [{ hint }, advice] of hints) {
    expect(hint).toMatch(advice);
    expect(hint).not.toContain("--");
  }
});

test("an argument of the wrong type is named in JSON's terms", async () => {
  expect((await (await open()).query(1)).error).toMatch(/^sql: .*expected string, received number$/);
});
