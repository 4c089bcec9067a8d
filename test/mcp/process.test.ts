import { mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { afpsql, home } from "../support/afpsql.ts";
import { freePort } from "../support/cluster.ts";
import { connect, dsnWith, uniqueName, useDatabase } from "../support/database.ts";
import { callLine, openMcp, openRaw, withProfiles } from "./support.ts";

const db = useDatabase();
const other = useDatabase();
const sleepers = () =>
  db.value("select count(*)::int from pg_stat_activity where datname = $1 and wait_event = 'PgSleep'", [db.name]);

test("numbers in the arguments keep every digit", async () => {
  const raw = openRaw(["--dsn-secret", db.dsn]);
  const params = '[9007199254740993, {"n": 0.10000000000000000001}, [1.10]]';
  raw.write(callLine(1, "query", `{"sql": "select $1::int8, $2::json, $3::numeric[]", "params": ${params}}`));
  expect((await raw.next()).result.content[0].text).toContain(
    '[[9007199254740993,{"n":0.10000000000000000001},[1.10]]]',
  );
});

test("a bad line gets an error, and the server goes on", async () => {
  const raw = openRaw(["--dsn-secret", db.dsn]);
  const bad = ["{", "null", '{"method":"tools/call","id":1}', Buffer.from([0x22, 0xff, 0x22]), "x".repeat(2 ** 20 + 1)];
  for (const line of bad) {
    raw.write(line);
    expect((await raw.next()).error.code).toBeLessThan(0);
  }
  raw.write(callLine(2, "nothing", "{}"));
  expect(await raw.next()).toMatchObject({ id: 2, error: { message: 'unknown tool "nothing"' } });
  raw.write(`\r\n${callLine(3, "query", '{"sql":"select 1"}')}\r`);
  expect(await raw.next()).toMatchObject({ id: 3, result: { isError: false } });
});

test("a call that is too large is answered under its own id", async () => {
  const mcp = await openMcp(["--dsn-secret", db.dsn]);
  await expect(mcp.query("select $1", { params: ["x".repeat(2 ** 20)] })).rejects.toThrow(/limit of 1 MiB/);
  expect((await mcp.query("select 1")).rows).toEqual([[1]]);
});

test.each([
  ["the end of input", (child) => child.stdin.end()],
  ["SIGTERM", (child) => child.kill()],
])("%s cancels what runs and ends the process", async (_, end) => {
  const raw = openRaw(["--dsn-secret", db.dsn, "--statement-timeout-ms", "0"]);
  raw.write(callLine(1, "query", '{"sql":"select pg_sleep(600)"}'));
  await expect.poll(sleepers, { timeout: 20_000 }).toBe(1);
  end(raw.child);
  expect(await raw.next()).toMatchObject({
    id: 1,
    error: { code: -32603, message: expect.stringMatching(/cancelled/) },
  });
  expect(await raw.closed).toEqual([0, null]);
  expect(await sleepers()).toBe(0);
});

test("a call that is piped in waits for a fresh demo to start, and a slow one is still cut short, once", async () => {
  const env = { XDG_STATE_HOME: mkdtempSync(join(home, "state-")) };
  const input = ["select count(*) from orders", "select pg_sleep(600)"]
    .map((sql, id) => callLine(id, "query", JSON.stringify({ sql })))
    .join("\n");
  const { frames, status } = await afpsql(["mcp", "--demo", "--statement-timeout-ms", "0"], { input, env });
  expect(frames).toMatchObject([
    { id: 0, result: { content: [{ text: expect.stringContaining('"rows":[[200]]') }] } },
    { id: 1, error: { code: -32603 } },
  ]);
  expect(status).toBe(0);
}, 60_000);

test("logs go to stderr, so that stdout is only the protocol", async () => {
  const input = '{"jsonrpc":"2.0","id":1,"method":"ping"}';
  const { frames, stderr, status } = await afpsql(["--log", "all", "mcp", "--dsn-secret", db.dsn], { input });
  expect([status, frames]).toEqual([0, [{ jsonrpc: "2.0", id: 1, result: {} }]]);
  expect(stderr).toContain('"event":"startup"');
});

test.each([
  [["--permission", "ssh-write"], {}, /does not match/],
  [["--permission", "write"], { binary: resolve("bin/afpsql-readonly.cjs") }, /read-only/],
  [["--policy", "missing.ts"], {}, /missing\.ts/],
  [["--sql", "select 1"], {}, /can't be used/],
  [["--profile", "missing"], {}, /profile/],
  [["--rows", "sideways"], {}, /--rows/],
  [["--nonsense"], {}, /unknown option/],
])("refuses to start with %j", async (args, options, error) => {
  const { status, stdout, stderr } = await afpsql(["mcp", "--dsn-secret", db.dsn, ...args], options);
  expect([status, stdout, JSON.parse(stderr).error]).toEqual([2, "", expect.stringMatching(error)]);
});

test("starts while the database is down, and says so in each call", async () => {
  const mcp = await openMcp(["--host", "127.0.0.1", "--port", String(await freePort())]);
  expect(await mcp.tools()).toHaveProperty("query");
  expect(await mcp.query("select 1")).toMatchObject({ error_code: "connect_failed" });
});

test("serves several profiles, each within its own ceiling and limits", async () => {
  const env = withProfiles({
    live: { dsn_secret: db.dsn, limits: { inline_max_bytes: 100 } },
    staging: { dsn_secret: other.dsn, max_permission: "write" },
    unserved: { dsn_secret: db.dsn },
  });
  const mcp = await openMcp(["--profile", "live", "--profile", "staging", "--permission", "write"], { env });
  const { query, apply } = await mcp.tools();
  expect(query.inputSchema.properties.profile.enum).toEqual(["live", "staging"]);
  expect(apply.inputSchema.properties.profile.enum).toEqual(["staging"]);

  const name = "select current_database()";
  expect((await mcp.query(name, { profile: "live" })).rows).toEqual([[db.name]]);
  expect((await mcp.query(name, { profile: "staging" })).rows).toEqual([[other.name]]);
  expect(await mcp.query("select repeat('x', 200)", { profile: "live" })).toMatchObject({ truncated_at_bytes: 100 });
  for (const profile of [undefined, "unserved"]) {
    expect((await mcp.query(name, { profile })).error).toBe("profile: expected one of live, staging");
  }
  expect((await mcp.call("apply", { profile: "live", proposal: "p" })).error).toMatch(/no write permission/);
  expect((await afpsql(["mcp", "--profile", "live", "--profile", "typo"], { env })).stderr).toContain("typo");
});

test("a call that waits for a lock holds no other back, and the lock can be looked at", async () => {
  await db.rows("create table held (id int)");
  const holder = await connect(db.dsn);
  onTestFinished(() => holder.end());
  await holder.query("begin; lock table held");
  const mcp = await openMcp(["--dsn-secret", db.dsn, "--lock-timeout-ms", "0"]);
  const blocked = [1, 2, 3].map(() => mcp.query("select count(*) from held"));
  const waiting = "select count(*) from pg_locks where relation = 'held'::regclass and not granted";
  await expect.poll(async () => (await mcp.query(waiting)).rows).toEqual([[3]]);
  await holder.query("commit");
  expect((await Promise.all(blocked)).map(({ rows }) => rows)).toEqual([[[0]], [[0]], [[0]]]);
});

test("calls wait their turn where the server has no room for another connection", async () => {
  const role = uniqueName("single");
  await db.rows(`create role ${role} login connection limit 1`);
  const mcp = await openMcp(["--dsn-secret", dsnWith(db.dsn, { username: role })]);
  const replies = await Promise.all([0.4, 0, 0].map((s) => mcp.query(`select pg_backend_pid(), pg_sleep(${s})`)));
  expect(new Set(replies.map(({ rows }) => rows[0][0])).size).toBe(1);
});
