// A reply that can't be rendered is an error, so it must be clear what became of its write.
import { beforeEach, expect, test } from "vitest";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { serve } from "../support/serve.ts";

const db = useDatabase("create table t (n int)");
const kept = () => db.value("select array(select n from t order by 1)");
const DEEP = "insert into t values (1) returning (repeat('[', 9000) || repeat(']', 9000))::json";
const OTHER = "insert into t values (2)";
const WRITING = ["--output", "plain", "--permission", "write"];
const failure = (stdout) => stdout.split("\n").find((line) => line.includes("result_too_large"));
const query = (sql, options = {}) => ({ code: "query", id: sql.slice(0, 24), sql, options });

/** Without a `close` request, the end of input finishes the queued requests. */
async function piped(requests, args = ["--dsn-secret", db.dsn], env = {}) {
  const input = requests.map((request) => `${JSON.stringify(request)}\n`).join("");
  return (await afpsql(["--mode", "pipe", ...WRITING, ...args], { input, env })).stdout;
}

beforeEach(() => db.rows("truncate t"));

test.each([{}, { stream_rows: true }])("in a pipe's transaction, the write is undone alone: %j", async (options) => {
  const begin = { code: "begin", permission: "write" };
  const stdout = await piped([begin, query(OTHER), query(DEEP, options), { code: "commit" }]);
  expect(await kept()).toEqual([2]);
  expect(failure(stdout)).not.toMatch(/committed|stands/);
});

test.each([{}, { stream_rows: true }])("outside one, the error says that it is committed: %j", async (options) => {
  const server = await serve(["--dsn-secret", db.dsn, "--permission", "write"]);
  const env = { AFPSQL_SERVER: server.url, AFPSQL_TOKEN: await server.token("agent") };
  for (const run of [() => piped([query(DEEP, options)]), () => piped([query(DEEP, options)], [], env)]) {
    await db.rows("truncate t");
    expect(failure(await run())).toContain("committed=true");
    expect(await kept()).toEqual([1]);
  }
  // The server goes on with a script whose first frame the client can't render.
  const stdout = await piped([{ code: "query", id: "s", script: `${DEEP}; ${OTHER}`, options }], [], env);
  expect([failure(stdout), await kept()]).toEqual([expect.stringContaining("committed=true"), [1, 1, 2]]);
});

test.each([
  ["one statement", ["--sql", DEEP], [1]],
  ["a stream", ["--sql", DEEP, "--stream-rows"], [1]],
  ["a file's last statement", ["--sql-file", tempFile("a.sql", `${OTHER}; ${DEEP}`)], [1, 2]],
  ["a file's first statement", ["--sql-file", tempFile("a.sql", `${DEEP}; ${OTHER}`)], []],
  ["autocommit", ["--autocommit", "--sql-file", tempFile("a.sql", `${DEEP}; ${OTHER}`)], [1]],
  ["psql mode", ["--mode", "psql", "-c", DEEP, "-c", OTHER], [1]],
  ["psql mode's batch", ["--mode", "psql", "-c", `${DEEP}; ${OTHER}`], []],
  ["psql mode's transaction", ["--mode", "psql", "-c", "begin", "-c", DEEP, "-c", "commit"], []],
])("%s says `committed` only if it is", async (_, args, rows) => {
  const { stdout, status } = await afpsql([...args, ...WRITING, "--dsn-secret", db.dsn]);
  expect([status, await kept()]).toEqual([1, rows]);
  expect(failure(stdout).includes("committed=true"), stdout).toBe(rows.length > 0);
  if (rows.length === 0) expect(failure(stdout)).not.toContain("stands");
});
