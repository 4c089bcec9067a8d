import { describe, expect, onTestFinished, test } from "vitest";
import { afpsql, openPipe } from "../support/afpsql.ts";
import { dsnWith, useDatabase } from "../support/database.ts";
import { startProxy } from "../support/proxy.ts";

const db = useDatabase("create type mood as enum ('ok', 'a,b'); create table t (n int)");
const open = () => openPipe(["--dsn-secret", db.dsn]);
const batch = (input) => afpsql(["--mode", "pipe", "--dsn-secret", db.dsn], { input });
const WRITE = { options: { permission: "write" } };

test("frames carry the id and the session, and queued work is finished at the end of input", async () => {
  const { frames, status, stderr } = await batch('{"code":"query","id":"a","sql":"select pg_sleep(0.1)"}');
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(frames).toMatchObject([{ code: "result", id: "a", session: "default" }, { code: "close" }]);
});

test("close ends the process while its input is still open, and reads no further", async () => {
  const pipe = open();
  pipe.write('{"code":"query","id":"a","sql":"select 1"}\n{"code":"close"}\n{"code":"ping"}');
  await expect.poll(() => pipe.child.exitCode, { timeout: 20_000 }).toBe(0);
  await expect.poll(() => pipe.frames.map((frame) => frame.code)).toEqual(["result", "close"]);
});

test("a BOM, CRLF, blank lines and nulls change nothing", async () => {
  const line =
    '{"code":"query","id":"a","sql":"select 1 n","session":null,"params":null,"options":{"permission":null}}';
  const { frames } = await batch(`\uFEFF${line}\r\n\r\n  \r\n`);
  expect(frames).toMatchObject([{ rows: [{ n: 1 }] }, { code: "close" }]);
});

test.each([
  ["{nope", "not valid JSON"],
  ["[1]", "not a JSON object"],
  ["7", "not a JSON object"],
  ["{}", "no code"],
  ['{"code":"constructor"}', "unknown code"],
  ['{"__proto__":{"code":"ping"}}', "unknown field __proto__"],
  ['{"code":"query","id":"x","sql":"select 1","options":{"__proto__":{}}}', "unknown field __proto__"],
  ['{"code":"query","sql":"select 1"}', "id"],
  ['{"code":"query","id":"x","sql":1}', "sql"],
  ['{"code":"query","id":"x","sql":"select 1","extra":1}', "extra"],
  ['{"code":"query","id":"x","sql":"select 1","options":{"read_only":true}}', "read_only"],
  ['{"code":"query","id":"x","sql":"select 1","options":{"batch_rows":0.5}}', "batch_rows"],
  ['{"code":"query","id":"x","sql":"select 1","params":{}}', "params"],
  ['{"code":"query","id":"x","sql":"select 1","session":"nope"}', "unknown session"],
  ['{"code":"query","id":"x","sql":"select \\u0000"}', "NUL"],
  ['{"code":"query","id":"x","sql":"select \'\\ud800\'"}', "surrogate"],
  ['{"code":"query","id":"x","sql":"copy binary t to stdout"}', "COPY"],
  ['{"code":"commit"}', "no open transaction"],
  ['{"code":"config","default_session":"nope"}', "unknown session"],
  ["[".repeat(100_000), "not valid JSON"],
  [JSON.stringify({ code: "query", id: "x", sql: "select 1", params: Array(65_536).fill(1) }), "65535"],
  [JSON.stringify({ code: "query", id: "x", sql: "x".repeat(30 << 20) }), "1 MiB"],
  [Buffer.from([0x22, 0xff, 0x22]), "not valid UTF-8"],
])("bad line %# gets one frame, and the session goes on", async (line, cause) => {
  const { frames, status } = await batch(
    Buffer.concat([Buffer.from(line), Buffer.from('\n{"code":"query","id":"ok","sql":"select"}')]),
  );
  expect(status).toBe(0);
  expect(frames).toMatchObject([
    { error_code: "invalid_request", error: expect.stringContaining(cause) },
    { code: "result", id: "ok" },
    { code: "close" },
  ]);
  expect(frames[0].id).toBe(line.includes('"id":"x"') ? "x" : undefined);
});

describe("parameters", () => {
  test("keep every digit, and an array binds according to its type", async () => {
    const sql =
      "select $1::numeric a, $2::int8[] b, $3::jsonb c, $4::text[] d, $5::jsonb[] e, $6::mood[] f, $7::bool g, $8::jsonb h";
    const values = [
      "12345678901234567890.10",
      "[[9007199254740993,null],[1,2]]",
      '[1.10,"x"]',
      '["a\\"b\\\\","NULL","",null]',
      '[{"__proto__":1},[2],"s"]',
      '["a,b"]',
      "true",
      '{"n":9007199254740993}',
    ];
    const { stdout } = await batch(
      `{"code":"query","id":"a","sql":"${sql}","params":[${values}],"options":{"rows":"arrays"}}`,
    );
    expect(stdout).toContain(`"rows":[[${values}]]`);
  });

  test("may number 65,535", async () => {
    const params = Array(65_535).fill(1);
    const sql = `select cardinality(array[${params.map((_, index) => `$${index + 1}`)}]) n`;
    expect((await open().query(sql, { params })).rows).toEqual([{ n: 65_535 }]);
  });

  test("of the wrong count or not text are invalid_params", async () => {
    const pipe = open();
    for (const params of [[], [1, 2], [[1], 2], ["\ud800"]]) {
      expect((await pipe.query("select $1::text", { params })).error_code).toBe("invalid_params");
    }
  });
});

describe("sessions", () => {
  test("are one backend each, and run side by side", async () => {
    const pipe = open();
    await pipe.send({ code: "config", sessions: { other: { dsn_secret: db.dsn } } });
    await pipe.query("create temp table mine as select 1 n", WRITE);
    await db.rows("select pg_advisory_lock(1)");
    const blocked = pipe.query("select pg_advisory_xact_lock(1), n from mine", { options: { lock_timeout_ms: 0 } });
    expect((await pipe.query("table mine", { session: "other" })).sqlstate).toBe("42P01");
    await db.rows("select pg_advisory_unlock(1)");
    expect((await blocked).rows).toMatchObject([{ n: 1 }]);
  });

  test("config shows no secret, sets defaults and clears fields", async () => {
    const pipe = open();
    const sessions = { other: { dsn_secret: db.dsn, password_secret: "hunter2", port: 1 } };
    const config = await pipe.send({ code: "config", sessions, default_session: "other", inline_max_rows: 1 });
    expect(config).toMatchObject({ default_session: "other", inline_max_rows: 1, lock_timeout_ms: 5000 });
    expect(config.sessions.other).toEqual({ dsn_secret: "***", password_secret: "***", port: 1 });
    await pipe.send({ code: "config", sessions: { other: { port: null, password_secret: null } } });
    expect(await pipe.query("values (1), (2)")).toMatchObject({ session: "other", truncated_at_rows: 1 });
  });

  test("an unknown log category doesn't cost the rest of a config", async () => {
    const config = await open().send({ code: "config", log: ["x", "transport"], inline_max_rows: 11 });
    expect(config).toMatchObject({ log: ["transport"], inline_max_rows: 11 });
  });

  test("number at most 64", async () => {
    const pipe = open();
    const named = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`s${index}`, {}]));
    expect((await pipe.send({ code: "config", sessions: named(65) })).error).toContain("64");
    expect((await pipe.send({ code: "config", sessions: named(64) })).code).toBe("config");
  });

  test("session_info tells who we are, from the configuration if the server can't be reached", async () => {
    const pipe = open();
    expect(await pipe.send({ code: "session_info" })).toMatchObject({
      session: "default",
      transport_kind: "direct",
      permission_default: "read",
      database: db.name,
      server_version: expect.stringMatching(`^${db.major}`),
    });
    await pipe.send({ code: "config", sessions: { down: { dsn_secret: dsnWith(db.dsn, { pathname: "absent" }) } } });
    const info = await pipe.send({ code: "session_info", session: "down" });
    expect([info.code, info.database, info.server_version]).toEqual(["session_info", "absent", undefined]);
  });
});

test("ping counts requests, and an active id can't be used again", async () => {
  const pipe = open();
  const first = pipe.query("select pg_sleep(60)", { id: "same" });
  pipe.write({ code: "query", id: "same", sql: "select 2" });
  expect((await pipe.send({ code: "ping" })).trace).toMatchObject({ requests_total: 1, in_flight: 1 });
  expect(pipe.frames[0]).toMatchObject({ id: "same", error: "duplicate active query id", terminal: false });
  pipe.write({ code: "cancel", id: "same" });
  expect((await first).error_code).toBe("cancelled");
});

test("a guarded query takes one round trip, inside a transaction too", async () => {
  const proxy = await startProxy(db.dsn);
  onTestFinished(proxy.close);
  const pipe = openPipe(["--dsn-secret", proxy.dsn]);
  const trips = (sql, rest = {}) => proxy.count(async () => expect((await pipe.query(sql, rest)).code).toBe("result"));
  await pipe.query("select 'ok'::mood");

  expect(await trips("select $1::int, 'ok'::mood", { params: [1] })).toBe(1);
  expect(await trips("insert into t values (1)", WRITE)).toBe(1);
  await pipe.send({ code: "begin", permission: "write" });
  expect(await trips("insert into t values (2)")).toBe(1);
  expect(await trips("table t", { options: { permission: "read" } })).toBe(1);
  expect(await trips("insert into t values (3)")).toBe(1);
});

test("a session whose fields are all cleared is on the pipe's own connection", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  for (const dsn_secret of [`${db.dsn}?application_name=other`, null])
    await pipe.send({ code: "config", sessions: { other: { dsn_secret } } });
  const { rows } = await pipe.query("select current_database() as name", { session: "other" });
  expect(rows).toEqual([{ name: db.name }]);
});
