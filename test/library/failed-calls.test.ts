import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { SessionQueue } from "../../src/core/session-queue.ts";
import { localOrigin } from "../../src/frontends/origin.ts";
import { home } from "../support/afpsql.ts";
import { errorOf, useLibrary } from "./support.ts";

const { db, open } = useLibrary("create table t (n int primary key)");
beforeEach(async () => {
  await db.rows("truncate t");
});
const kept = async () => (await db.rows("select n from t order by n")).map(({ n }) => n);
const WRITE = { permission: "write" };

const INSERT = "insert into t select generate_series(101, 170)";
const TOO_LARGE = `${INSERT} returning repeat('x', 1000000)`;
const TOO_DEEP = "insert into t values (101) returning (repeat('[', 9000) || '1e400' || repeat(']', 9000))::json";

test.each([
  ["too large", TOO_LARGE],
  ["too large, from a WITH clause", `with w as (${TOO_LARGE}) table w`],
  ["too large, in the middle of a script", { script: `insert into t values (9); ${TOO_LARGE}; select 1` }],
  ["too deep to decode", TOO_DEEP],
])("a transaction goes on without a write whose reply is %s", async (_, sql) => {
  const { transaction } = await open();
  await transaction(async (tx) => {
    await tx.query("insert into t values (1)");
    // The next call is already queued when this one fails.
    const [error] = await Promise.all([errorOf(tx.query(sql)), tx.query("insert into t values (2)")]);
    expect(error.code).toBe("result_too_large");
    expect(error.frame.committed).toBeUndefined();
  }, WRITE);
  expect(await kept()).toEqual([1, 2]);
});

test("a failed call takes back no other call's work", async () => {
  const { transaction } = await open();
  const file = join(home, "twice.csv");
  writeFileSync(file, "n\n7\n1\n");
  await transaction(async (tx) => {
    await tx.query("insert into t values (1)");
    await errorOf(tx.query("selec"));
    await errorOf(tx.query("insert into t values (1)"));
    await errorOf(tx.import(file, { table: "t" }));
    await errorOf(tx.query("insert into t select n from i", [], { input: [`i(n int)=${file}`] }));
    await errorOf(tx.preview("insert into t values (1)"));
    await errorOf(tx.explain_analyze("insert into t values (1)"));
    await errorOf(tx.query({ script: "insert into t values (8); select 1 / 0" }));
    await tx.query("insert into t values (2)");
  }, WRITE);
  expect(await kept()).toEqual([1, 2]);
});

test("outside a transaction, the error says that the write was committed", async () => {
  const { query } = await open();
  const large = await errorOf(query(TOO_LARGE, [], WRITE));
  expect(large.frame.committed).toBe(true);
  expect(large.hint).not.toContain("stream");
  const script = "delete from t; select repeat('x', 70000000)";
  expect((await errorOf(query({ script }, [], WRITE))).hint).toContain("The write was committed");
  expect((await errorOf(query(TOO_DEEP, [], WRITE))).frame.committed).toBe(true);
  expect(await kept()).toEqual([101]);
});

test("work that the savepoint no longer covers takes the whole transaction with it", async () => {
  const queue = new SessionQueue("default", { dsn_secret: db.dsn }, { origin: localOrigin({ frontEnd: "library" }) });
  onTestFinished(() => queue.close());
  await queue.connect();
  const [session] = queue.sessions;
  const guard = { access: "write", statementTimeoutMs: 30_000, lockTimeoutMs: 5000 };
  await session.begin("write");
  await session.run(guard, [{ sql: "insert into t values (1)" }]);
  await session.run({ ...guard, access: "read" }, [{ sql: "select 1" }]);
  await session.takeBack(0);
  await expect(session.commit(session.transaction, 30_000)).rejects.toMatchObject({ code: "transaction_lost" });
  expect(await kept()).toEqual([]);
});
