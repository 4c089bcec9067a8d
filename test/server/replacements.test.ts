// A replaced proposal through a server, with either store.
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { signIn } from "../page/support.ts";
import { policyOf, trigger } from "../previews/oversight.ts";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { serve } from "../support/serve.ts";

const db = useDatabase(`create table orders (id int primary key, note text);
  insert into orders select generate_series(1, 20);
  create table audit (id serial primary key, order_id int);
  ${trigger("logged", "after update on orders", "insert into audit (order_id) values (new.id); return null")}`);
const kept = useDatabase();
const { policy } = policyOf({ insert: '"allow"', update: '"admin_approval"' });
const WRITE = { options: { permission: "write" } };
let used = 0;
const nextWrite = () => `update orders set note = 'ü' where id = ${++used}`;

describe.each([
  ["the state folder", []],
  ["PostgreSQL", ["--store-dsn-secret-env", "STORE"]],
])("in %s", (_, store) => {
  let server, bot, other, ada;
  beforeAll(async () => {
    const args = ["--dsn-secret", db.dsn, "--permission", "write", "--policy", policy, ...store];
    server = await serve(args, { env: { STORE: kept.dsn } });
    const token = async (name, role) =>
      (await afpsql(["token", "create", name, "--role", role, ...store], { env: server.env })).frame.token;
    [bot, other, ada] = [await token("bot", "agent"), await token("other", "agent"), await token("ada", "approver")];
  });
  const pending = async () => (await server.call(ada, "pending")).rows.map(({ proposal }) => proposal);
  const approve = (proposal) => server.call(ada, "approve", { proposal, reason: "seen" });

  test("a waiting apply is released by the replacement's approval, and the original's is refused", async () => {
    const out = join(dirname(tempFile("empty", "")), "sp.json");
    const first = (await server.cli(bot, ["preview", "--sql", nextWrite(), "--out", out])).frame.proposal;
    const waiting = server.cli(bot, ["apply", out, "--permission", "write", "--wait"]);
    await vi.waitFor(async () => expect(await pending()).toHaveLength(1), 20_000);
    const [proposal] = await pending();
    expect((await server.cli(ada, ["approve", out, "--reason", "seen"])).frame).toMatchObject({
      error_code: "state_changed",
      replaced_by: proposal,
    });
    const person = await signIn(server.url, ada);
    expect(await person.text(`/proposals/${first}`)).toMatch(new RegExp(`Replaced by ?${proposal}`));
    expect(await person.html(`/proposals/${first}`)).not.toContain('id="approve"');

    await approve(proposal);
    const { receipt } = (await waiting).frame;
    expect((await server.cli(bot, ["undo", out])).frame).toMatchObject({ error_code: "invalid_request", receipt });
    expect(receipt).toMatch(/^rcp_/);
    expect(await server.call(other, "undo", { receipt: first })).toMatchObject({ error_code: "forbidden" });
  });

  test("applies that race share one replacement, which no other agent can use", async () => {
    const named = { proposal: (await server.call(bot, "preview", { sql: nextWrite() })).proposal };
    const replies = await Promise.all([1, 2, 3, 4].map(() => server.call(bot, "apply", named, WRITE)));
    const [proposal, ...more] = await pending();
    expect(more).toEqual([]);
    for (const reply of replies) expect(reply).toMatchObject({ error_code: "approval_required", proposal });
    await approve(proposal);
    expect(await server.call(other, "apply", named, WRITE)).toMatchObject({ error_code: "forbidden" });
    expect(await server.call(bot, "apply", named, WRITE)).toMatchObject({ proposal, approved_by: "ada" });
    expect(await db.value("select count(*)::int from audit where order_id = $1", [used])).toBe(1);
  });
});
