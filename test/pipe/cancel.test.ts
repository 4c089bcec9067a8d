import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase("create table t (n int)");
const open = () => openPipe(["--dsn-secret", db.dsn, "--permission", "write"]);
const outcome = (frame) => frame.error_code ?? frame.sqlstate ?? frame.code;
const keptNumbers = () => db.value("select array(select n from t order by 1)");

test("a running and a queued query are cancelled, and a late cancel is only an echo", async () => {
  const pipe = open();
  await pipe.query("select");
  const running = pipe.query("select pg_sleep(60)", { id: "running" });
  const queued = pipe.query("insert into t values (1)", { id: "queued" });
  pipe.write({ code: "cancel", id: "queued" });
  expect(outcome(await queued)).toBe("cancelled");
  pipe.write({ code: "cancel", id: "running" });
  expect(outcome(await running)).toBe("cancelled");
  pipe.write({ code: "cancel", id: "running" });
  expect((await pipe.query("table t")).rows).toEqual([]);
  expect(pipe.frames.at(-2)).toMatchObject({ id: "running", error: "query already finished", terminal: false });
  pipe.write({ code: "cancel", id: "never sent" });
  await pipe.send({ code: "ping" });
  expect(pipe.frames.at(-2)).toMatchObject({ error: "no queued or running query has this id", terminal: false });
});

test.each([false, true])(
  "cancelled means not kept, and never hits the next query (in a transaction: %s)",
  async (inTransaction) => {
    await db.rows("truncate t");
    const pipe = open();
    if (inTransaction) await pipe.send({ code: "begin", permission: "write" });
    const won = [];
    for (const [n, ms] of fc.sample(fc.nat(8), { seed: 1, numRuns: 150 }).entries()) {
      const racing = pipe.query("insert into t select $1 from pg_sleep($2)", { id: `w${n}`, params: [n, ms / 1000] });
      const next = pipe.query("select pg_sleep(0.002)");
      await sleep(n % 3);
      pipe.write({ code: "cancel", id: `w${n}` });
      expect(["cancelled", "result"]).toContain(outcome(await racing));
      if ((await racing).code === "result") won.push(n);
      expect(outcome(await next)).toBe("result");
    }
    if (inTransaction) expect(outcome(await pipe.send({ code: "commit" }))).toBe("result");
    expect(await keptNumbers()).toEqual(won);
  },
);

test("under load over 8 sessions, with cancels, no request is lost, doubled or out of order", async () => {
  await db.rows("truncate t");
  const count = 20_000;
  const pipe = open();
  const names = Array.from({ length: 8 }, (_, index) => `s${index}`);
  await pipe.send({ code: "config", sessions: Object.fromEntries(names.map((name) => [name, {}])) });
  for (const [n, back] of fc.sample(fc.noBias(fc.nat(60_000)), { seed: 2, numRuns: count }).entries()) {
    pipe.write({ code: "query", id: String(n), session: names[n % 8], sql: "insert into t values ($1)", params: [n] });
    if (back < 3000) pipe.write({ code: "cancel", id: String(n - back) });
  }
  expect(await pipe.end()).toBe(0);

  const ends = pipe.frames.filter((frame) => frame.session && frame.terminal !== false);
  const sorted = (frames) => frames.map((frame) => Number(frame.id)).toSorted((a, b) => a - b);
  expect(sorted(ends)).toEqual([...Array(count).keys()]);
  expect(new Set(ends.map(outcome))).toEqual(new Set(["result", "cancelled"]));
  const results = ends.filter((frame) => frame.code === "result");
  expect(await keptNumbers()).toEqual(sorted(results));
  for (const name of names) {
    const own = results.filter((frame) => frame.session === name);
    expect(own.map((frame) => Number(frame.id))).toEqual(sorted(own));
  }
});

test("a statement outside a transaction is called cancelled only if it left nothing", async () => {
  const pipe = open();
  const cancelWhenWaiting = async (sql, lock) => {
    await db.rows(`begin; lock t in ${lock} mode`);
    const frame = pipe.query(sql, { id: "alone" });
    const isWaiting =
      "select exists (select from pg_locks where not granted and pg_backend_pid() = any (pg_blocking_pids(pid)))";
    await expect.poll(() => db.value(isWaiting), { timeout: 20_000 }).toBe(true);
    pipe.write({ code: "cancel", id: "alone" });
    return frame.finally(() => db.rows("rollback"));
  };
  expect(outcome(await cancelWhenWaiting("vacuum t", "exclusive"))).toBe("cancelled");
  expect(await cancelWhenWaiting("create index concurrently half on t (n)", "row exclusive")).toMatchObject({
    sqlstate: "57014",
    hint: expect.stringContaining("invalid index half"),
  });
});
