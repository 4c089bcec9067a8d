import { expect, onTestFinished, test } from "vitest";
import { connect } from "../dist/index.js";
import { openMcp } from "./mcp/support.ts";
import { afpsql, openPipe, tempFile } from "./support/afpsql.ts";
import { useDatabase } from "./support/database.ts";

const db = useDatabase("create table t (id int primary key, n int); insert into t values (1, 1)");
const run = (...args) => afpsql(["--dsn-secret", db.dsn, ...args]);
const nested = (depth, inner = "1") => `${"[".repeat(depth)}${inner}${"]".repeat(depth)}`;
const deepValue = (depth) => `select '${nested(depth, "1e30")}'::json as j`;

/** The comment keeps a statement from skipping the parser. */
const update = (value) => `/**/ update t set n = ${value} where id = 1`;
const TOO_MUCH = [
  [update(Array(40_000).fill(1).join("+")), /stack depth limit/],
  [update(`${"(".repeat(40_000)}1${")".repeat(40_000)}`), /stack depth limit/],
  [update(`${"(select ".repeat(40_000)}1${")".repeat(40_000)}`), /stack depth limit/],
  [update(`1 ${"/*".repeat(2000)}`), /limit of 1000 levels/],
  [update(`1 ${"+-".repeat(2000)} 1`), /limit of 1000 levels/],
];

async function openLibrary() {
  const opened = await connect(db.dsn);
  onTestFinished(opened.close);
  return opened;
}

test("SQL that is too deep is refused by every request, and the parser goes on working", async () => {
  const [pipe, mcp, library] = [
    openPipe(["--dsn-secret", db.dsn]),
    await openMcp(["--dsn-secret", db.dsn]),
    await openLibrary(),
  ];
  const frameOf = (error) => error.frame;
  for (const send of [
    (sql) => pipe.query(sql, { options: { permission: "write" } }),
    (sql) => pipe.query(sql, { options: { dry_run: true } }),
    (sql) => pipe.query(sql, { options: { explain: true } }),
    (sql) => pipe.send({ code: "preview", sql }),
    (sql) => mcp.call("preview", { sql }),
    (sql) => library.query(sql, [], { permission: "write" }).catch(frameOf),
  ]) {
    for (const [sql, limit] of TOO_MUCH) {
      const { error, message } = await send(sql);
      expect(error ?? message).toMatch(limit);
    }
    expect(String((await send(update("1"))).code)).not.toContain("error");
  }
});

test.each([
  [["--permission", "write", "--sql-file"]],
  [["--dry-run", "--sql-file"]],
  [["--permission", "write", "--rehearse", "--sql-file"]],
  [["--mode", "psql", "-f"]],
])("%j names the limit that a statement passes", async (args) => {
  for (const [sql, limit] of [TOO_MUCH[0], TOO_MUCH[3], [update(`'${"1".repeat(2 ** 20)}'`), /limit of 1 MiB/]]) {
    const { status, stdout, stderr } = await run(...args, tempFile("big.sql", sql));
    expect([status > 0, stdout, stderr]).toEqual([true, expect.stringMatching(limit), ""]);
  }
});

test("a parameter may nest up to the limit", async () => {
  const [pipe, library] = [openPipe(["--dsn-secret", db.dsn]), await openLibrary()];
  const sql = "select length($1::json::text) as n";
  const [deep, tooDeep] = [990, 1001].map((depth) => [JSON.parse(nested(depth))]);
  expect((await pipe.query(sql, { params: deep })).rows).toEqual([{ n: 1981 }]);
  expect((await pipe.query(sql, { params: tooDeep })).error).toContain("limit of 1000 levels");
  expect((await pipe.query(sql, { params: [nested(5000)] })).rows).toEqual([{ n: 10_001 }]);

  const circular = {};
  circular.self = circular;
  for (const params of [tooDeep, [circular]]) {
    await expect(library.query(sql, params)).rejects.toMatchObject({
      code: "invalid_params",
      message: /limit of 1000/,
    });
  }
  await expect(library.query(sql, Array(65_536).fill(1))).rejects.toThrow("limit of 65535");
  expect((await library.query(sql, deep)).rows).toEqual([{ n: 1981 }]);
});

test("a value that comes back too deep is whole in JSON, and otherwise refused", async () => {
  const mcp = await openMcp(["--dsn-secret", db.dsn]);
  expect(await mcp.text("query", { sql: deepValue(9000) })).toContain(nested(9000, "1e30"));
  for (const format of ["yaml", "plain", "table"]) {
    expect((await run("--output", format, "--sql", deepValue(1000))).status, format).toBe(0);
    expect(await run("--output", format, "--sql", deepValue(9000))).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("limit of 1000 levels"),
    });
  }
  const library = await openLibrary();
  await expect(library.query(deepValue(9000))).rejects.toMatchObject({ code: "result_too_large" });
  await expect(library.stream(deepValue(9000)).next()).rejects.toMatchObject({ code: "result_too_large" });
  expect((await library.query(deepValue(1000))).rows).toHaveLength(1);
});

test("the library refuses parameters past its limit, however they are made up", async () => {
  const library = await openLibrary();
  const text = "x".repeat(2 ** 20);
  const shared = Array.from({ length: 40 }).reduce((inner) => [inner, inner], text);
  for (const params of [
    [new Uint8Array(300 << 20)],
    Array(300).fill(text),
    [Array(600).fill({ [text]: 1 })],
    [shared],
  ]) {
    await expect(library.query("select $1", params)).rejects.toThrow("limit of 250 MiB");
  }
  expect((await library.query("select length($1) as n", [text.repeat(4)])).rows).toEqual([{ n: 4 << 20 }]);
});
