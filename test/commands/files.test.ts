// SQL files, dry runs and rehearsals of them, and transactions, away from the command line.
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../dist/index.js";
import { openMcp } from "../mcp/support.ts";
import { openPipe, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase("create table t (n int primary key)");
beforeEach(() => db.rows("truncate t"));
const kept = () => db.value("select coalesce(array_agg(n order by n), '{}') from t");

const TWO_WRITES = "insert into t values (1);\ninsert into t values (2);";
const FAULT_FIRST = "select nope from t;\nselect n from t;";
const MIGRATION = "alter table t alter n type bigint;\ninsert into t values (1);";

describe("a pipe", () => {
  test("runs a file in one transaction, with one terminal frame", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    await pipe.send({ code: "query", sql_file: tempFile("a.sql", TWO_WRITES), permission: "write" });
    expect(pipe.frames).toMatchObject([{ statement: 1, terminal: false }, { statement: 2 }]);
    expect(
      await pipe.send({ code: "query", script: `insert into t values (3); ${TWO_WRITES}`, permission: "write" }),
    ).toMatchObject({ sqlstate: "23505" });
    expect(await kept()).toEqual([1, 2]);
  });

  test("checks and rehearses a file, but neither rehearses nor commits one inside a transaction", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn, "--permission", "write"]);
    expect(await pipe.send({ code: "dry_run", script: FAULT_FIRST })).toMatchObject({ summary: { faults: 1 } });
    expect(await pipe.send({ code: "query", script: MIGRATION, options: { rehearse: true } })).toMatchObject({
      rolled_back: true,
    });
    await pipe.send({ code: "begin", options: { permission: "write" } });
    for (const request of [
      { code: "rehearse", script: MIGRATION },
      { code: "query", script: `begin; ${TWO_WRITES} commit` },
    ]) {
      expect(await pipe.send(request)).toMatchObject({ error_code: "invalid_request" });
    }
    await pipe.send({ code: "commit" });
    expect(await kept()).toEqual([]);
  });

  test("commits nothing unmeant after a BEGIN or ROLLBACK that was sent as a script", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn, "--permission", "write"]);
    await pipe.send({ code: "query", script: "begin" });
    expect(await pipe.query("insert into t values (1)")).toMatchObject({ error_code: "transaction_lost" });
    await pipe.send({ code: "begin", permission: "write" });
    await pipe.query("insert into t values (2)");
    await pipe.send({ code: "query", sql_file: tempFile("back.sql", "rollback;") });
    expect(await pipe.send({ code: "commit" })).toMatchObject({ error_code: "transaction_lost" });
    await pipe.send({ code: "query", script: "begin; insert into t values (3); commit" });
    await pipe.query("insert into t values (4)");
    expect(await kept()).toEqual([3, 4]);
  });

  test("takes a permission in options or beside them, but not two", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    const both = { permission: "write", options: { permission: "read" } };
    expect(await pipe.query("insert into t values (1)", both)).toMatchObject({ error_code: "invalid_request" });
    await pipe.query("insert into t values (2)", { permission: "write" });
    expect(await kept()).toEqual([2]);
  });
});

describe("MCP", () => {
  test("runs and checks a script, only reading and with no setting changed", async () => {
    const mcp = await openMcp(["--dsn-secret", db.dsn, "--permission", "write"]);
    expect(await mcp.call("query", { script: "select 1; select 2" })).toMatchObject({
      rows: [[2]],
      earlier: [{ rows: [[1]] }],
    });
    const checked = await mcp.client.callTool({ name: "query", arguments: { script: FAULT_FIRST, dry_run: true } });
    expect([checked.isError, JSON.parse(checked.content[0].text).earlier[0].sqlstate]).toEqual([true, "42703"]);
    for (const script of [
      TWO_WRITES,
      "reset role; select 1",
      "select set_config('statement_timeout', '0', true); select 1",
    ]) {
      expect((await mcp.call("query", { script })).code).toMatch(/error$/);
    }
    expect(await mcp.call("query", { sql_file: tempFile("a.sql", "select 1") })).toMatchObject({
      error_code: "invalid_request",
    });
    expect(await mcp.call("rehearse", { script: MIGRATION })).toMatchObject({
      rolled_back: true,
      earlier: [{ rewritten: ["public.t"] }],
    });
    expect(await kept()).toEqual([]);
  });

  test("rehearses only with a write permission and no policy", async () => {
    const policy = ["--permission", "write", "--policy", tempFile("policy.js", "export default {}")];
    for (const flags of [[], policy]) {
      const mcp = await openMcp(["--dsn-secret", db.dsn, ...flags]);
      expect(await mcp.tools()).not.toHaveProperty("rehearse");
      expect(await mcp.call("rehearse", { script: MIGRATION })).toMatchObject({ error_code: "invalid_request" });
    }
  });
});

describe("the library", () => {
  async function open() {
    const opened = await connect(db.dsn, { permission: "write" });
    onTestFinished(opened.close);
    return opened;
  }

  test("has files, dry runs, plans, rehearsals and the gate", async () => {
    const client = await open();
    expect(await client.dry_run("delete from t")).toMatchObject({ checked: "plan" });
    await expect(client.dry_run({ script: FAULT_FIRST })).rejects.toMatchObject({ sqlstate: "42703" });
    expect((await client.explain("select * from t where n = $1", [1])).rows[0]).toHaveProperty("QUERY PLAN");
    expect(await client.query({ script: MIGRATION }, [], { rehearse: true })).toMatchObject({ rolled_back: true });
    expect(await client.gate("status")).toMatchObject({ installed: false });
    expect((await client.query({ sql_file: tempFile("a.sql", TWO_WRITES) })).earlier).toHaveLength(1);
    expect(await kept()).toEqual([1, 2]);
  });

  test("refuses options in place of the SQL, and a stream of what has no rows", async () => {
    const client = await open();
    const refused = { code: "invalid_request" };
    await expect(client.query({ script: TWO_WRITES, permission: "write" })).rejects.toMatchObject(refused);
    await expect(client.stream("select 1", [], { dry_run: true }).next()).rejects.toMatchObject(refused);
  });

  test("gives a transaction's settings and signal to its calls", async () => {
    const client = await open();
    const settings = { statement_timeout_ms: 7000, rows: "arrays" };
    const shown = await client.transaction((tx) => tx.query("select current_setting('statement_timeout')"), settings);
    expect(shown.rows).toEqual([["7s"]]);

    const stop = new AbortController();
    const work = async (tx) => {
      await tx.query("insert into t values (1)");
      setTimeout(() => stop.abort(), 50);
      await expect(tx.query("select pg_sleep(20)")).rejects.toMatchObject({ code: "cancelled" });
    };
    await expect(client.transaction(work, { signal: stop.signal })).rejects.toMatchObject({ code: "cancelled" });
    expect(await kept()).toEqual([]);
  });

  test("commits a transaction that resolves, and rolls back one that throws", async () => {
    const client = await open();
    const add = (session, n) => session.query("insert into t values ($1)", [n]);
    const failing = client.transaction(async (tx) => [await add(tx, 1), await add(tx, 1)]);
    await expect(failing).rejects.toMatchObject({ sqlstate: "23505" });
    const ended = await client.transaction(async (tx) => {
      await add(tx, 2);
      await expect(add(client, 3)).rejects.toThrow("a transaction is open");
      expect(await kept()).toEqual([]);
      return tx;
    });
    await expect(add(ended, 4)).rejects.toThrow("has ended");
    await expect(client.transaction((tx) => add(tx, 5), { read_only: true })).rejects.toMatchObject({
      sqlstate: "25006",
    });
    await add(client, 6);
    expect(await kept()).toEqual([2, 6]);
  });
});
