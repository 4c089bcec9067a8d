import { beforeEach, describe, expect, inject, test, vi } from "vitest";
import { tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { callLine, GENERATIONS, openMcp, openRaw, withProfiles } from "./support.ts";

const db = useDatabase("create table accounts (id int primary key, name text, balance numeric)");
beforeEach(() =>
  db.rows("truncate accounts; insert into accounts values (1, E'cash\\x1b[2J', 9007199254740993.01), (2, 'tax', 5)"),
);

const policy = tempFile(
  "policy.ts",
  `export default {
    "postgres.update": ({ environment }) => ({ decision: "admin_approval", because: "this is " + environment }),
    "postgres.delete": () => ({ decision: "deny", because: "nothing is deleted" }),
  }`,
);
const writable = () => ["--dsn-secret", db.dsn, "--permission", "write"];
const guarded = () => [...writable(), "--policy", policy, "--environment", "production"];
const RAISE = { sql: "update accounts set balance = balance + $1 where id = 1", params: [1] };
const balance = () => db.value("select balance from accounts where id = 1");
const [BEFORE, AFTER] = ["9007199254740993.01", "9007199254740994.01"];

test("previews, applies once and undoes", async () => {
  const mcp = await openMcp(writable());
  expect((await mcp.tools()).apply.annotations).toMatchObject({ readOnlyHint: false, destructiveHint: true });
  const text = await mcp.text("preview", RAISE);
  expect(text).toContain(`"balance":${AFTER}`);
  expect(await balance()).toBe(BEFORE);

  const { proposal } = JSON.parse(text);
  const { receipt } = await mcp.call("apply", { proposal });
  expect(await mcp.call("apply", { proposal })).toMatchObject({ error_code: "already_applied" });
  expect(await balance()).toBe(AFTER);

  await mcp.call("apply", { proposal: (await mcp.call("preview", { undo: receipt })).proposal });
  expect(await balance()).toBe(BEFORE);
});

test("a write permission lets a preview rehearse what no read can stand in for", async () => {
  const script = "update accounts set balance = 1 where id = 2; update accounts set balance = balance + 1 where id = 2";
  const reader = await openMcp(["--dsn-secret", db.dsn]);
  expect(await reader.call("preview", { script })).toMatchObject({ error_code: "unsupported_statement" });
  const mcp = await openMcp(guarded());
  const { proposal, detail } = await mcp.call("preview", { script });
  expect(detail.rows).toMatchObject([{ before: { balance: 5 }, after: { balance: 2 } }]);
  expect(await mcp.call("apply", { proposal })).toMatchObject({ error_code: "approval_required" });
  const removal = await mcp.call("preview", { script: `${script}; delete from accounts where id = 1` });
  expect(await mcp.call("apply", { proposal: removal.proposal })).toMatchObject({ error_code: "policy_denied" });
});

test("the model can't raise the row limit, name a policy or have a file read", async () => {
  const mcp = await openMcp([...writable(), "--max-rows", "1"]);
  const sql = "delete from accounts";
  expect(await mcp.call("preview", { sql })).toMatchObject({ error_code: "too_many_rows" });
  for (const [tool, args] of [
    ["preview", { sql, max_rows: 9 }],
    ["preview", { sql, undo: "r" }],
    ["preview", { undo: policy }],
    ["apply", { proposal: policy }],
    ["apply", { proposal: "p", policy }],
    ["apply", { proposal: "p", environment: "test" }],
  ]) {
    expect(await mcp.call(tool, args)).toMatchObject({ error_code: "invalid_request" });
  }
});

describe.each(Object.keys(GENERATIONS))("a held apply, in the %s protocol", (generation) => {
  const applied = async (mcp, write = RAISE) =>
    mcp.call("apply", { proposal: (await mcp.call("preview", write)).proposal });

  test("shows the person the diff, and writes only on a clear yes", async () => {
    const shown = [];
    const answers = [
      { action: "decline" },
      { action: "cancel" },
      { action: "accept", content: { approve: false } },
      { action: "accept", content: { approve: true, reason: "checked with finance" } },
    ];
    const person = ({ message }) => answers[shown.push(message) - 1];
    const mcp = await openMcp(guarded(), { generation, person });

    expect(await applied(mcp, { sql: "delete from accounts" })).toMatchObject({ error_code: "policy_denied" });
    for (let refusal = 0; refusal < 3; refusal++) {
      expect(await applied(mcp)).toMatchObject({ error_code: "approval_required" });
    }
    expect(await balance()).toBe(BEFORE);
    expect(await applied(mcp)).toMatchObject({ code: "receipt", reason: "checked with finance" });
    expect(await balance()).toBe(AFTER);

    expect(shown).toHaveLength(4);
    expect(shown[0]).toContain("this is production");
    expect(shown[0]).toContain(db.name);
    expect(shown[0]).toContain(`balance: ${BEFORE} → ${AFTER}`);
    expect(shown[0]).not.toContain("\x1b");
  });

  test("is approval_required where the client can't ask", async () => {
    const mcp = await openMcp(guarded(), { generation });
    expect(await applied(mcp)).toMatchObject({ error_code: "approval_required" });
    expect(await balance()).toBe(BEFORE);
  });
});

test("an answer to a question that was never asked approves nothing", async () => {
  const raw = openRaw(guarded());
  raw.write(callLine(1, "preview", JSON.stringify(RAISE)));
  const { proposal } = JSON.parse((await raw.next()).result.content[0].text);
  const request = JSON.parse(callLine(2, "apply", JSON.stringify({ proposal })));
  request.params.inputResponses = { approval: { action: "accept", content: { approve: true } } };
  raw.write(JSON.stringify(request));
  expect((await raw.next()).result.content[0].text).toContain("approval_required");
  expect(await balance()).toBe(BEFORE);
});

test("the person is never asked under the name of another database", async () => {
  const profile = (dsn_secret) => ({ dsn_secret, max_permission: "write", policy });
  const env = withProfiles({ live: profile(db.dsn), scratch: profile(inject("dsn")) });
  const person = vi.fn(() => ({ action: "accept", content: { approve: true } }));
  const mcp = await openMcp(["--profile", "live", "--profile", "scratch", "--permission", "write"], { env, person });
  const { proposal } = await mcp.call("preview", { ...RAISE, profile: "live" });
  expect(await mcp.call("apply", { proposal, profile: "scratch" })).toMatchObject({ code: "error" });
  expect(person).not.toHaveBeenCalled();
  expect(await mcp.call("apply", { proposal, profile: "live" })).toMatchObject({ code: "receipt" });
  expect(person).toHaveBeenCalledOnce();
});
