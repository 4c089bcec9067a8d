import { expect, test } from "vitest";
import { useGate } from "../gate/support.ts";
import { callLine, openMcp, openRaw } from "./support.ts";

const gate = useGate();
const openOwner = () => openMcp(["--dsn-secret", gate.db.dsn, "--permission", "write"]);
const openAgent = async () => openMcp(["--dsn-secret", (await gate.agent()).dsn, "--permission", "write"]);
const UPDATE = "update customers set credit = credit + 1 where id = 1";

/**
 * What all three vendors take. Gemini refuses an array without items, a list of types and keywords outside OpenAPI's.
 * Claude's strict mode refuses bounds and oneOf. OpenAI's needs a type for everything
 * and no open object.
 */
function expectPortable(schema) {
  expect(["type", "description", "enum", "items", "properties", "required"]).toEqual(
    expect.arrayContaining(Object.keys(schema)),
  );
  expect(["object", "array", "string", "integer", "number", "boolean"]).toContain(schema.type);
  expect(["items" in schema, "properties" in schema]).toEqual([schema.type === "array", schema.type === "object"]);
  for (const value of schema.enum ?? []) expect([schema.type, value]).toEqual(["string", expect.stringMatching(/./)]);
  for (const name of schema.required ?? []) expect(schema.properties).toHaveProperty(name);
  if (schema.items) expectPortable(schema.items);
  if (schema.properties) expect(schema.properties).not.toEqual({});
  for (const [name, property] of Object.entries(schema.properties ?? {})) {
    expect(name).toMatch(/^[a-z]\w{0,63}$/);
    expectPortable(property);
  }
}

test("every tool's schema is one that Claude, Gemini and OpenAI accept", async () => {
  const tools = Object.values(await (await openAgent()).tools());
  expect(tools).toHaveLength(8);
  for (const { name, description, inputSchema } of tools) {
    expect(name).toMatch(/^[a-z]\w{0,63}$/);
    expect(description.length).toBeLessThanOrEqual(1024);
    expect(inputSchema.type).toBe("object");
    expectPortable(inputSchema);
  }
});

test.each([
  ["null", () => null],
  ["an empty string", () => ""],
  ["an empty object", () => ({})],
  ["its type's zero", ({ type }) => ({ string: "", array: [], boolean: false, integer: 0 })[type]],
])("an optional argument that is %s is absent", async (_, filler) => {
  const [owner, agent] = [await openOwner(), await openAgent()];
  const tools = await agent.tools();
  const call = (mcp, name, given) => {
    const properties = Object.entries(tools[name].inputSchema.properties);
    const filled = Object.fromEntries(properties.map(([key, schema]) => [key, filler(schema)]));
    return mcp.call(name, { ...filled, ...given });
  };
  expect((await call(owner, "query", { sql: "select 1", profile: "" })).rows).toEqual([[1]]);
  for (const given of [{ action: "schema" }, { action: "table", name: "customers" }, { action: "locks" }]) {
    expect(await call(owner, "inspect", given)).toMatchObject({ code: "result" });
  }
  const { proposal } = await call(owner, "preview", { sql: UPDATE });
  const { receipt } = await call(owner, "apply", { proposal });
  expect(await call(owner, "preview", { undo: receipt })).toMatchObject({ code: "proposal" });
  for (const given of [{ action: "whoami" }, { action: "propose", sql: UPDATE, intent: "a refund" }]) {
    expect(await call(agent, "gate", given)).toMatchObject({ code: "gate" });
  }
});

test("an empty value that has a meaning keeps it", async () => {
  const mcp = await openOwner();
  const params = ["", null, [], {}, "[1]"];
  const sql = "select $1::text, $2::text, $3::int[], $4::json, $5::text";
  expect((await mcp.query(sql, { params })).rows).toEqual([params]);
  expect((await mcp.query("")).error).toContain("no SQL");
});

test("a threshold that is filled in as zero stays at its default", async () => {
  const mcp = await openOwner();
  await gate.db.rows("begin; select txid_current(), pg_sleep(0.01)");
  const health = (long_transaction_ms) => mcp.text("inspect", { action: "health", long_transaction_ms });
  const [atOne, atZero] = [await health(1), await health(0)];
  await gate.db.rows("rollback");
  expect([atOne, atZero].map((text) => text.includes(`"session ${gate.db.client.processID}"`))).toEqual([true, false]);
});

test("a list, a number or a boolean may come as a string", async () => {
  const mcp = await openOwner();
  expect(await mcp.text("query", { sql: "select $1::int8", params: "[9007199254740993]" })).toContain(
    "[[9007199254740993]]",
  );
  expect((await mcp.query("select 1", { dry_run: "true", params: "[]" })).code).toBe("dry_run");
  expect((await mcp.call("inspect", { action: "health", long_transaction_ms: "5000" })).code).toBe("result");
  for (const params of ["1", "[1,", "[".repeat(5000)]) {
    expect((await mcp.query("select $1", { params })).error).toMatch(/^params/);
  }
});

test("an unknown argument is dropped only where the call means the same without it", async () => {
  const mcp = await openOwner();
  expect(await mcp.query("select 1", { wait_for_previous: true })).toEqual(await mcp.query("select 1"));
  expect(await mcp.query("select 1", { reasoning: "a test" })).toMatchObject({
    rows: [[1]],
    ignored_arguments: ["reasoning"],
  });
  for (const name of ["dryRun", "dry-run", "parms", "param", "explain_analyse", "Profile"]) {
    expect((await mcp.query("select 1", { [name]: true })).hint, name).toMatch(/^Did you mean/);
  }
  for (const name of ["limit", "database", "schema", "maxRows", "parameters"]) {
    expect((await mcp.query("select 1", { [name]: 1 })).error, name).toContain(name);
  }
  const { proposal } = await mcp.call("preview", { sql: UPDATE });
  for (const extra of [{ dry_run: true }, { simulate: true }]) {
    expect((await mcp.call("apply", { proposal, ...extra })).error_code).toBe("invalid_request");
  }
  expect((await mcp.call("apply", { proposal, wait_for_previous: false })).code).toBe("receipt");
});

test("an argument is suggested only for a name that is like it", async () => {
  const mcp = await openOwner();
  const inspect = (name) => mcp.call("inspect", { action: "schemas", [name]: "5" });
  expect((await inspect("top")).hint).toMatch(/^It takes /);
  for (const name of ["too", "section", "option", "keyword", "username"])
    expect(JSON.stringify(await inspect(name)), name).not.toContain("Did you mean");
  expect((await mcp.query("select 1", { description: "a test" })).ignored_arguments).toEqual(["description"]);
  expect((await mcp.query("select 1", { file: "a.sql" })).hint).toMatch(/^It takes /);
  for (const [name, meant] of Object.entries({ form: "from", table_name: "name", keys: "key", part: "partitions" }))
    expect((await inspect(name)).hint).toBe(`Did you mean ${meant}?`);
});

const request = (id, method, params) => JSON.stringify({ jsonrpc: "2.0", method, params, id });
const SELECT = { name: "query", arguments: { sql: "select 1" } };

test("requests that bend the protocol are answered", async () => {
  const raw = openRaw(["--dsn-secret", gate.db.dsn]);
  for (const line of [
    request(0, "tools/list", null),
    request(0, "tools/list", []),
    request(0, "tools/list", { cursor: null, _meta: null }),
    request(0, "ping", { _meta: { progressToken: null } }),
    request(0, "tools/call", { ...SELECT, _meta: null, task: null }),
    request(0, "tools/call", { ...SELECT, arguments: JSON.stringify(SELECT.arguments) }),
    JSON.stringify({ jsonrpc: "2.0", id: 0, method: "tools/call", params: SELECT, sessionId: "extra" }),
  ]) {
    raw.write(line);
    const { id, result } = await raw.next();
    expect([id, result && !result.isError], line).toEqual([0, true]);
  }
});

test("every error carries its request's id", async () => {
  const raw = openRaw(["--dsn-secret", gate.db.dsn]);
  const deep = `${"[".repeat(5000)}${"]".repeat(5000)}`;
  for (const [line, message] of [
    [callLine('"a"', "query", `{"sql":"select $1::json","params":[${deep}]}`), /limit of 1000 levels/],
    [request("a", "tools/call", { name: "query", arguments: { id: 1, sql: "x".repeat(20 << 20) } }), /limit of 1 MiB/],
    [Buffer.from(request("a", "tools/call", { name: "é" }), "latin1"), /UTF-8/],
    ['{"jsonrpc":"2.0","id":"a","method":"ping",}', /not valid JSON/],
    ['{"id":"a","method":"ping"}', /jsonrpc/],
    ['{"jsonrpc":"2.0","id":"a"}', /method/],
    [request("a", "ping", 7), /params/],
    [request("a", "tools/call", null), /name/],
    [request("a", "tools/call", { ...SELECT, arguments: [1] }), /arguments/],
    [request("a", "tools/call", { ...SELECT, _meta: { progressToken: {} } }), /schema/],
    [request("a", "nothing", {}), /not found/],
  ]) {
    raw.write('{"jsonrpc":"2.0","method":"notifications/cancelled","params":7}');
    raw.write(line);
    expect(await raw.next()).toMatchObject({ id: "a", error: { message: expect.stringMatching(message) } });
  }
  raw.write(request(1.5, "tools/call", SELECT));
  expect(await raw.next()).toMatchObject({ id: 1.5, error: { code: -32600 } });
});

test("each request of a batch is refused under its own id", async () => {
  const raw = openRaw(["--dsn-secret", gate.db.dsn]);
  const notification = request(undefined, "notifications/initialized");
  const deep = callLine(7, "query", `{"params":${"[".repeat(5000)}${"]".repeat(5000)}}`);
  raw.write(`[${notification}]`);
  raw.write(` [${request("a", "tools/call", SELECT)}, ${notification}, ${deep}]`);
  const error = { code: -32600, message: expect.stringContaining("batch") };
  expect(await raw.next()).toMatchObject(["a", 7].map((id) => ({ id, error })));
  raw.write("[]");
  expect(await raw.next()).toMatchObject({ error });
});

test("the gate refuses input that is too deep or too large, and says why", async () => {
  const mcp = await openAgent();
  const update = (value) => `update customers set credit = ${value} where id = 1`;
  for (const [input, limit] of [
    [{ sql: update(`1 ${"+-".repeat(40_000)} 1`) }, /limit of 1000 levels/],
    [{ sql: update(`1 ${"/*".repeat(40_000)}`) }, /limit of 1000 levels/],
    [{ sql: update(Array(40_000).fill(1).join("+")) }, /stack depth limit/],
    [{ sql: update("length($1::jsonb::text)"), params: ["[".repeat(100_000)] }, /stack depth limit/],
    [{ sql: update(`length('${"x".repeat(300_000)}')`) }, /256 KiB/],
  ]) {
    expect((await mcp.call("gate", { action: "propose_and_commit", intent: "a test", ...input })).error).toMatch(limit);
  }
});
