import { execFile } from "node:child_process";
import { promisify } from "node:util";
import fc from "fast-check";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { AfpsqlError, connect, definePolicy, ExactNumber } from "../../dist/index.js";
import { cleanEnv, home } from "../support/afpsql.ts";
import { dsnWith, useDatabase } from "../support/database.ts";

const db = useDatabase(`
  create table accounts (id int primary key, balance numeric not null check (balance >= 0));
  insert into accounts values (1, 9007199254740993.01), (2, 5);
  create table log (n int)`);
beforeAll(() => {
  vi.stubEnv("AFPSQL_STATE_DIR", home);
});

async function open(settings = {}) {
  const opened = await connect(db.dsn, settings);
  onTestFinished(opened.close);
  return opened;
}

const backends = (condition) =>
  db.value(
    `select count(*)::int from pg_stat_activity where datname = $1 and pid <> pg_backend_pid() and ${condition}`,
    [db.name],
  );

describe("values", () => {
  test("come back exact", async () => {
    const { query } = await open();
    const { rows } = await query(`
      select 1::int8 as small, 1.10 as price, 0.1::float8 + 0.2 as float, 'NaN'::float8 as nan, 1 as __proto__,
        timestamp '2024-03-05 08:00:00.123456' as at, '[9007199254740993, 1e400, 1.5, "1"]'::json as doc`);
    const [{ doc }] = rows;
    expect(Object.entries(rows[0]).slice(0, -1)).toEqual([
      ["small", "1"],
      ["price", "1.10"],
      ["float", 0.1 + 0.2],
      ["nan", "NaN"],
      ["__proto__", 1],
      ["at", "2024-03-05T08:00:00.123456"],
    ]);
    expect(doc).toStrictEqual([new ExactNumber("9007199254740993"), new ExactNumber("1e400"), 1.5, "1"]);
  });

  test("any JSON number survives being read and written back", async () => {
    const { query } = await open();
    const number = fc.stringMatching(/^-?(0|[1-9]\d{0,22})(\.\d{1,22})?([eE]-?[1-4]?\d{1,2})?$/);
    const property = fc.asyncProperty(number, async (digits) => {
      const [{ doc }] = (await query("select $1::json as doc", [`{"n":${digits}}`])).rows;
      const { rows } = await query("select $1::jsonb = $2::jsonb as same", [doc, `{"n":${digits}}`]);
      expect(rows).toEqual([{ same: true }]);
    });
    await fc.assert(property, { seed: 7, numRuns: 500 });
  });

  test("bind as JavaScript means them", async () => {
    const { query } = await open({ rows: "arrays" });
    const sql = "select $1::int8, $2::timestamptz = 'epoch', $3::bytea, $4::float8[], $5::jsonb->>'n', $6::text";
    const params = [
      2n ** 63n - 1n,
      new Date(0),
      Buffer.from([0, 255]),
      [Number.NaN, -Infinity],
      { n: 2n ** 64n },
      null,
    ];
    expect((await query(sql, params)).rows).toEqual([
      ["9223372036854775807", true, "\\x00ff", ["NaN", "-Infinity"], "18446744073709551616", null],
    ]);
    for (const value of [undefined, new Map(), new Date(Number.NaN), () => 1, [undefined]]) {
      await expect(query("select $1::text", [value])).rejects.toMatchObject({ code: "invalid_params" });
    }
  });
});

test("a query gives all its rows or an error, unless the caller set a cap", async () => {
  const { query } = await open();
  const sql = "select generate_series(1, 5000)";
  expect((await query(sql)).rows).toHaveLength(5000);
  expect(await query(sql, [], { inline_max_rows: 2 })).toMatchObject({ row_count: 2, truncated: true });
  await expect(query("select repeat('x', 1048576) from generate_series(1, 65)")).rejects.toMatchObject({
    code: "result_too_large",
  });
});

test("only a write permission writes", async () => {
  const { query } = await open();
  const sql = "insert into log values (1)";
  await expect(query(sql)).rejects.toMatchObject({ code: "sql_error", sqlstate: "25006" });
  expect(await query(sql, [], { permission: "write" })).toMatchObject({ rows_affected: 1 });
  const { stream } = await open({ permission: "write" });
  await expect(stream(`${sql} returning n`).next()).rejects.toMatchObject({ sqlstate: "25006" });
  expect(await db.value("select count(*)::int from log")).toBe(1);
});

test("every failure is an AfpsqlError", async () => {
  const opened = await open();
  const failures = [
    [() => connect(dsnWith(db.dsn, { pathname: "no_such_database" })), { code: "connect_failed" }],
    [() => connect({ database: "x" }), { code: "invalid_request", message: expect.stringContaining("database") }],
    [() => opened.query("select nope"), { sqlstate: "42703", frame: { position: "8" } }],
    [() => connect(undefined), { code: "invalid_request" }],
    [() => opened.query(7), { code: "invalid_request" }],
    [() => opened.query("select 1", [], { lock_timeout_ms: "1; select 2" }), { code: "invalid_request" }],
    [() => opened.query("select 1", [], { dryRun: true }), { code: "invalid_request" }],
    [() => opened.query("select pg_sleep(50)", [], { signal: AbortSignal.timeout(50) }), { code: "cancelled" }],
    [() => opened.inspect("everything"), { code: "invalid_request" }],
    [() => opened.apply(undefined), { code: "invalid_request" }],
    [() => opened.close().then(() => opened.query("select 1")), { message: "the connection is closed" }],
  ];
  for (const [attempt, expected] of failures) {
    const error = await attempt().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(AfpsqlError);
    expect(error).toMatchObject(expected);
  }
});

describe("a stream", () => {
  const ENDLESS = "select generate_series(1, 2000000000) as n";

  test("gives every row in order, then any error", async () => {
    const { stream } = await open();
    let count = 0;
    for await (const { n } of stream("select generate_series(1, $1::int) as n", [25_001])) if (n === count + 1) count++;
    expect(count).toBe(25_001);
    const failing = async () => {
      for await (const _ of stream("select 1 / (5000 - n) from generate_series(1, 5000) n"));
    };
    await expect(failing()).rejects.toMatchObject({ sqlstate: "22012" });
  });

  test("holds the server back, refuses other calls, and is cancelled by leaving the loop", async () => {
    const { stream, query } = await open();
    for await (const _ of stream(ENDLESS)) {
      await expect.poll(() => backends("wait_event = 'ClientWrite'"), { timeout: 20_000 }).toBe(1);
      await expect(query("select 1")).rejects.toThrow(/stream is still open/);
      break;
    }
    expect(await backends("state = 'active'")).toBe(0);
    expect((await query("select 1 as n")).rows).toEqual([{ n: 1 }]);
  });

  test.each([ENDLESS, "select generate_series(1, 1500)"])(
    "cut short by close never ends as if whole: %s",
    async (sql) => {
      const { stream, close } = await open();
      const reading = async () => {
        for await (const _ of stream(sql)) await close();
      };
      await expect(reading()).rejects.toMatchObject({ code: "cancelled" });
    },
  );
});

test("inspects", async () => {
  const { inspect } = await open();
  const { rows, details } = await inspect("table", { name: "accounts", full: true });
  expect(rows.map(({ name }) => name)).toEqual(["id", "balance"]);
  expect(details).toContainEqual(expect.objectContaining({ name: "accounts_pkey" }));
});

test("advises on the statement in its options, or on the workload", async () => {
  await db.rows("create table visit as select n from generate_series(1, 50000) n; analyze visit");
  const { advise } = await open();
  const { rows } = await advise({ sql: "select * from visit where n = $1", params: [7], top: 1 });
  expect(JSON.stringify(rows)).toContain("visit (n)");
  expect(await advise({ top: 1 })).toMatchObject({ rows: [], hint: expect.stringContaining("pg_stat_statements") });
});

test("previews, applies under a policy, and undoes", async () => {
  const { preview, apply, undo } = await open();
  const balance = () => db.value("select balance from accounts where id = 1");
  const proposal = await preview("update accounts set balance = balance + $1 where id = 1", [1]);
  expect(proposal.effect).toMatchObject({ table: "public.accounts", row_count: 1 });
  expect(proposal.detail.rows[0].after).toEqual({ balance: "9007199254740994.01" });

  const policy = definePolicy({
    "postgres.update": ({ environment }) => ({ decision: environment === "test" ? "allow" : "deny" }),
  });
  const write = { permission: "write", policy };
  await expect(apply(proposal)).rejects.toMatchObject({ code: "invalid_request" });
  await expect(apply(proposal, write)).rejects.toMatchObject({ code: "policy_denied" });
  const receipt = await apply(proposal, { ...write, environment: "test" });
  expect([receipt.keys, await balance()]).toEqual([[{ id: 1 }], "9007199254740994.01"]);

  await apply(await undo(receipt), { permission: "write" });
  expect(await balance()).toBe("9007199254740993.01");
});

test("leaves the process alone: no signal handlers, no output, nothing open after close", async () => {
  const program = `
    import { connect } from "afpsql";
    const db = await connect({});
    await db.query("select 1");
    for await (const row of db.stream("select generate_series(1, 1000000)")) break;
    await db.close();
    console.log(["SIGINT", "SIGTERM", "SIGHUP", "uncaughtException"].map((name) => process.listenerCount(name)).join());`;
  const env = cleanEnv({ AFPSQL_DSN_SECRET: db.dsn });
  const output = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], { env });
  expect(output).toEqual({ stdout: "0,0,0,0\n", stderr: "" });
});

test("any number of calls may share a signal", async () => {
  const warned = vi.spyOn(process, "emitWarning");
  onTestFinished(() => warned.mockRestore());
  const [opened, controller] = [await open(), new AbortController()];
  const many = (sql) => Array.from({ length: 30 }, () => opened.query(sql, [], { signal: controller.signal }));
  await Promise.all(many("select 1"));
  const sleepers = Promise.allSettled(many("select pg_sleep(60)"));
  controller.abort();
  expect((await sleepers).map(({ reason }) => reason.code)).toEqual(Array(30).fill("cancelled"));
  expect(warned).not.toHaveBeenCalled();
});
