import { expect, test } from "vitest";
import { afpsql } from "../support/afpsql.ts";
import { dropLater, SHOP, useGate } from "./support.ts";

const gate = useGate(
  `${SHOP} create schema "Billing"; create table "Billing".note (id serial, body text); insert into "Billing".note default values`,
);
const run = async ({ dsn }, ...args) => (await afpsql([...args, "--dsn-secret", dsn])).frame;
const register = (role, ...grants) =>
  run(
    gate.owner,
    "gate",
    "register-agent",
    role,
    "--role",
    role,
    ...grants.flatMap((each) => ["--grant", each]),
    "--permission",
    "write",
  );

test("one command registers an agent with its grants, and the schemas and sequences that they need", async () => {
  const agent = await gate.as(await gate.role());
  const registered = await register(agent.role, "select, insert on orders", 'insert (body) on "Billing".note');
  dropLater(registered.executor);
  expect(registered.granted.slice(2)).toEqual([
    'usage on schema "Billing"',
    'usage on sequence "Billing".note_id_seq',
    "usage on sequence public.orders_id_seq",
  ]);
  const commit = (sql) => run(agent, "gate", "propose-and-commit", "--brief", "--intent", "a test", "--sql", sql);
  const kept = await commit("insert into orders (customer_id) values (1)");
  expect([kept.outcome, kept.checks]).toEqual(["kept", undefined]);
  expect(await commit("delete from orders")).toMatchObject({ error_code: "gate_refused" });

  for (const sql of ["select * from orders", "delete from orders"]) {
    expect((await run(agent, "--sql", sql)).hint).toContain("afpsql gate propose-and-commit");
  }
});

test.each([
  "select on nope",
  "select on orders to public; grant select on secrets",
  "select on secrets to public --",
  "create on schema public",
  "postgres",
  "insert on pg_catalog.pg_class",
])("nothing is registered with the grant %s", async (grant) => {
  const role = await gate.role();
  expect((await register(role, "select on orders", grant)).code).toMatch(/error/);
  expect(await gate.db.value("select count(*)::int from agent_gate_internal.agents where name = $1", [role])).toBe(0);
});
