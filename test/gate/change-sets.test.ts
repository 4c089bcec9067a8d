import { expect, test } from "vitest";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { SHOP, useGate } from "./support.ts";

const gate = useGate(`${SHOP}
  create table notes (id serial primary key, token uuid default gen_random_uuid(), body text, due timestamptz,
                      parent int references notes deferrable initially deferred);`);

const call = (agent, verb, statements, params = null) =>
  agent
    .query(`select agent_gate.${verb}($1::text[], 'a test', $2) as reply`, [statements, params])
    .then(({ rows }) => rows[0].reply);
const run = (agent, statements, params = null) => call(agent, "propose_and_commit", statements, params);
async function approved(agent, statements) {
  const reply = await call(agent, "propose", statements);
  expect(reply, reply.reason).toMatchObject({ outcome: "held" });
  await gate.approver.call("approve", reply.proposal);
  return reply;
}

test("later statements see earlier ones, and the reply has each row's net change", async () => {
  const reply = await run(
    await gate.agent(),
    [
      "update customers set credit = 5 where id = $1 -- first",
      "update customers set credit = credit * $2, name = 'n' where id = $1",
      "insert into orders values (900, 1, 'gone'), (901, 1, 'a')",
      "delete from orders where id = 900",
      "update orders set status = 'b' where id = 901 returning status",
    ],
    ["1", "3"],
  );
  expect(reply, reply.reason).toMatchObject({ outcome: "kept", rows_written: 6, rows: [{ status: "b" }] });
  expect(reply.effect).toMatchObject({ operation: "update", table: "public.customers", row_count: 1, complete: true });
  expect(reply.effect.writes).toEqual([
    { table: "public.customers", operation: "update", row_count: 1, columns: ["name", "credit"] },
    { table: "public.orders", operation: "insert", row_count: 1, columns: ["id", "customer_id", "status"] },
  ]);
  expect(reply.detail.rows).toMatchObject([
    { before: { credit: 0, name: "c1" }, after: { credit: 15, name: "n" } },
    { table: "public.orders", before: null, after: { id: 901, status: "b" } },
  ]);
});

test("each statement passes the checks of a lone one, and one that fails keeps nothing", async () => {
  const agent = await gate.agent({ allow_ddl: true });
  for (const [check, sql] of [
    ["functions", "update customers set name = set_config('a.b', 'c', false)"],
    ["single_statement", "delete from orders; delete from customers"],
    ["kind", "select 1"],
    ["kind", "comment on table orders is 'x'"],
    ["kind", "commit"],
    ["plan", "delete from secrets"],
    ["params", "delete from orders where id = $1"],
    ["execution", "update customers set name = null where id = 2"],
  ]) {
    const reply = await gate.expectStopped(check, () => run(agent, ["update customers set credit = 1", sql]));
    expect(reply.statement).toBe(2);
  }
  await gate.expectStopped("single_statement", () => run(agent, []));
  await gate.expectStopped("params", () => run(agent, ["delete from notes", "delete from notes"], ["1"]));
  await gate.expectStopped("size", () => run(agent, Array(1001).fill("delete from notes")));
});

test("the limits count the whole change", async () => {
  const agent = await gate.agent({ max_rows: 3, max_rows_per_window: 5 });
  const updates = (...ids) => ids.map((id) => `update customers set credit = credit + 1 where id = ${id}`);
  await gate.expectStopped("row_limit", () => run(agent, updates(2, 3, 4, 5)));
  expect(await run(agent, updates(2, 3, 4))).toMatchObject({ outcome: "kept", rows_written: 3 });
  await gate.expectStopped("budget", () => run(agent, updates(2, 3, 4)));
});

test("deferred constraints are checked after the last statement", async () => {
  const agent = await gate.agent();
  const orphan = "insert into notes (id, parent) values (-1, -2)";
  await gate.expectStopped("execution", () => run(agent, [orphan, "delete from orders where false"]));
  expect(await run(agent, [orphan, "insert into notes (id) values (-2)"])).toMatchObject({ outcome: "kept" });
});

test("one approval pins the net effect on every table", async () => {
  const agent = await gate.agent({ requires_approval: true });
  const merge = ["update orders set customer_id = 7 where customer_id = 8", "delete from customers where id = 8"];
  const stale = await approved(agent, merge);
  await gate.db.rows("update customers set credit = 1 where id = 8");
  await gate.expectStopped("drift", () => agent.commit(stale.proposal));

  const { proposal, effect } = await approved(agent, merge);
  expect(effect).toMatchObject({ row_count: 3, cascades: [{ table: "public.customers", action: "delete" }] });
  expect(await agent.commit(proposal)).toMatchObject({ outcome: "kept", rows_written: 4 });
});

test("new ids and the clock may differ at the commit, and nothing else", async () => {
  const agent = await gate.agent({ requires_approval: true });
  const { proposal } = await approved(agent, [
    "insert into notes (body) values ('parent')",
    "insert into notes (body, parent) values ('child', currval('notes_id_seq'))",
    "update notes set due = now() + interval '7 days' where body = 'child'",
  ]);
  const kept = await agent.commit(proposal);
  expect(kept, kept.reason).toMatchObject({ outcome: "kept" });

  const overwritten = [
    "insert into notes (body) values ('x')",
    "update notes set token = gen_random_uuid() where body = 'x'",
  ];
  await gate.expectStopped("repeatable", () => call(agent, "propose", overwritten));
});

test("a file is one proposal, and a refusal names the line", async () => {
  const agent = await gate.agent({ requires_approval: true });
  const propose = async (text) =>
    (
      await afpsql([
        "gate",
        "propose",
        "--intent",
        "t",
        "--sql-file",
        tempFile("fix.sql", text),
        "--dsn-secret",
        agent.dsn,
      ])
    ).frame;
  const first = "update customers set name = 'a;\"b' where id = 9;\n";
  const { proposal } = await propose(`begin;\n${first}delete from orders where customer_id = 9;\ncommit;`);
  const [pending] = await gate.approver.call("pending", proposal - 1);
  expect(pending.sql).toBe(`${first}delete from orders where customer_id = 9;`);
  expect(await propose(`${first}\ndelete from secrets;`)).toMatchObject({ check: "plan", statement: 2, line: 3 });
});
