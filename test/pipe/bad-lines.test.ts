import { beforeEach, expect, test } from "vitest";
import { openPipe, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase("create table t (n int)");
const kept = () => db.value("select array(select n from t order by 1)");
const open = () => openPipe(["--dsn-secret", db.dsn, "--permission", "write"]);
const BEGIN = { code: "begin", permission: "write" };
const HUGE = "x".repeat(2 ** 20);
const DEEP = `${"[".repeat(5000)}${"]".repeat(5000)}`;
const sql = (text) => ({ code: "query", id: "sql", sql: text });
const notUtf8 = (text) => Buffer.from(`${text}\n`, "latin1");
const write = (pipe, line) => (Buffer.isBuffer(line) ? pipe.child.stdin.write(line) : pipe.write(line));
const insert = (pipe, n, rest = {}) => pipe.query(`insert into t values (${n})`, rest);
const outcomes = async (...frames) => (await Promise.all(frames)).map((frame) => frame.error_code ?? frame.code);
const label = (line) => (line.code ? JSON.stringify(line) : String(line)).slice(0, 80);

beforeEach(() => db.rows("truncate t"));

const SPOILT_BEGINS = [
  '{"code":"begin","permission":"write",}',
  '{"code":"begin"',
  '{"code":"beg',
  "{'code':'begin'}",
  "begin",
  '[{"code":"begin"}]',
  '{"code":"ping"}{"code":"begin"}',
  '{"code":"ping"{"code":"begin"}',
  '{"code":"query","id":"a","sql":"select 1}{"code":"begin"}',
  '{"Code":"begin"}',
  '{"code":"query","id":"a","sql":"begin",}',
  `{"code":"begin","note":${DEEP}}`,
  notUtf8('{"code":"begin","id":"é"}'),
  { code: "BEGIN" },
  { code: "start_transaction" },
  { code: "bgein" },
  { code: "go", permission: "write" },
  { ...BEGIN, id: 7 },
  { ...BEGIN, isolation: "snapshot" },
  { ...BEGIN, session: "defualt" },
  { ...BEGIN, session: 1 },
  { note: HUGE, ...BEGIN },
  { code: "query", sql: "begin" },
  { ...sql("begin"), session: "defualt" },
  sql("BEGIN"),
  sql("/* now */ start transaction isolation level serializable;"),
  sql("begin transacton"),
  sql("begn"),
  sql("select 1; begin; insert into t values (9)"),
  sql("commit and chain"),
  sql("set autocommit = off"),
  sql("\\set AUTOCOMMIT off"),
];

test.each(["rollback", "commit"])("a write between a spoilt begin and %s is never kept", async (code) => {
  const pipe = open();
  for (const line of SPOILT_BEGINS) {
    write(pipe, line);
    const refused = insert(pipe, 1);
    expect(await outcomes(refused, pipe.send({ code }), insert(pipe, 2)), label(line)).toEqual([
      "transaction_lost",
      code === "commit" ? "transaction_lost" : "result",
      "result",
    ]);
    expect((await refused).hint).toContain("Send rollback");
  }
  expect(await kept()).toEqual(SPOILT_BEGINS.map(() => 2));
});

test("a transaction that lost a line doesn't commit", async () => {
  const pipe = open();
  const update = sql("update t set n = 2");
  for (const line of [
    "{nope",
    '{"code":"query","id":"a","sql":"update t set n = 2",}',
    notUtf8('{"code":"query","id":"a","sql":"select \'é\'"}'),
    { ...update, code: "Query" },
    { ...update, id: undefined },
    { ...update, parms: [] },
    { ...update, session: "defualt" },
    { ...update, params: [HUGE] },
    { ...update, id: "slow" },
    { code: "rollback", force: true },
    sql("rollback"),
    sql("rollback to savepoint a"),
    sql("set transaction read only"),
  ]) {
    pipe.send(BEGIN);
    // Both lines arrive at once, so the first is still active when the second takes its id.
    pipe.child.stdin.cork();
    const first = pipe.query("insert into t select 1 from pg_sleep(0.05)", { id: "slow" });
    write(pipe, line);
    pipe.child.stdin.uncork();
    expect(await outcomes(first, insert(pipe, 3), pipe.send({ code: "commit" })), label(line)).toEqual([
      "result",
      "transaction_lost",
      "transaction_lost",
    ]);
  }
  expect(await kept()).toEqual([]);
});

test("after a stray line, reads go on and its hint says how writes can", async () => {
  const pipe = open();
  pipe.write("{nope");
  expect(await outcomes(pipe.query("table t"), pipe.send({ code: "inspect", action: "tables" }))).toEqual([
    "result",
    "result",
  ]);
  expect(pipe.frames[0].hint).toContain("rollback or begin");
  const others = [pipe.query("vacuum"), pipe.send({ code: "apply", proposal: "p" })];
  expect(await outcomes(...others)).toEqual(["transaction_lost", "transaction_lost"]);
  await Promise.all([pipe.send(BEGIN), insert(pipe, 1), pipe.send({ code: "commit" }), insert(pipe, 2)]);
  expect(await kept()).toEqual([1, 2]);
});

test.each(["{nope", { ...BEGIN, isolation: "snapshot" }])(
  "after %j, each command that writes says the same",
  async (line) => {
    const pipe = open();
    const requests = [
      { code: "import", file: tempFile("rows.csv", "n\n1\n"), table: "t" },
      { code: "preview", sql: "delete from t", rehearse: true },
      { code: "rehearse", sql: "delete from t" },
      { code: "apply", proposal: "p" },
      { code: "explain_analyze", sql: "delete from t" },
      { code: "gate", action: "install" },
      { code: "gate", action: "commit", proposal: "1" },
    ];
    pipe.write(line);
    for (const request of requests)
      expect(await pipe.send(request), label(request)).toMatchObject({ error_code: "transaction_lost" });
    await pipe.send({ code: "rollback" });
    expect((await pipe.send(requests[0])).code).toBe("import");
  },
);

test("a bad line that can't be a begin, or that no transaction needs, costs only itself", async () => {
  const pipe = open();
  for (const line of [
    { ...sql("select $1"), params: [HUGE] },
    { ...sql("select 1"), extra: 1 },
    '{"code":"query","id":"a","sql":"select 1",}',
    { code: "version" },
    { code: "approve", proposal: "p", permission: "write" },
    sql("begin; select 1; commit"),
    sql("do $$ begin perform 1; end $$"),
  ]) {
    write(pipe, line);
    expect((await insert(pipe, 1)).code, label(line)).toBe("result");
  }
  pipe.send(BEGIN);
  insert(pipe, 2);
  pipe.write({ code: "cancel", id: "never sent" });
  pipe.write({ code: "inspect", action: "nothing" });
  expect((await pipe.send({ code: "commit" })).command_tag).toBe("COMMIT");

  pipe.send({ code: "begin" });
  pipe.write("{nope");
  expect(await outcomes(pipe.query("table t"), pipe.send({ code: "commit" }))).toEqual(["result", "result"]);
});

test("a bad line touches the session that it names, or else all of them", async () => {
  const pipe = open();
  const both = () => outcomes(insert(pipe, 1), insert(pipe, 1, { session: "b" }));
  const rollBack = () => Promise.all(["default", "b"].map((session) => pipe.send({ code: "rollback", session })));

  pipe.write({ ...BEGIN, session: "b" });
  pipe.write({ code: "config", sessions: { b: {} } });
  expect(await both()).toEqual(["transaction_lost", "transaction_lost"]);
  await rollBack();
  pipe.write({ ...BEGIN, sesion: "b" });
  expect(await both()).toEqual(["transaction_lost", "transaction_lost"]);
  await rollBack();
  pipe.write('{"code":"begin","session":"b",}');
  expect(await both()).toEqual(["result", "transaction_lost"]);
  pipe.write("{nope");
  pipe.write({ code: "config", sessions: { later: {} } });
  expect((await insert(pipe, 1, { session: "later" })).code).toBe("result");
});

test("a line that can't be parsed is answered under its id, wherever that stands", async () => {
  const pipe = open();
  const frame = await pipe.send({ code: "query", params: [{ id: "inner" }, `"\\${HUGE}`], sql: "select $1, $2" });
  expect(frame.error).toContain("limit of 1 MiB");
});

test("the hint of a commit after a bad line works when it is followed", async () => {
  const pipe = open();
  await pipe.send(BEGIN);
  pipe.write("{");
  const refused = await pipe.send({ code: "commit" });
  expect(refused).toMatchObject({ error_code: "transaction_lost", hint: expect.stringContaining("Send begin") });
  expect(refused.hint).not.toMatch(/rollback/i);
  const again = [pipe.send(BEGIN), insert(pipe, 1), pipe.send({ code: "commit" })];
  expect(await outcomes(...again)).toEqual(["result", "result", "result"]);
  expect(await kept()).toEqual([1]);
});

test.each([{ code: "query", sql: "select 1" }, { code: "cancel" }])("%j is told that id is required", async (line) => {
  const pipe = open();
  pipe.write(line);
  await pipe.end();
  expect(pipe.frames[0].error).toBe(`id is required for ${line.code}`);
});
