import { beforeAll, describe, expect, test } from "vitest";
import { afpsql } from "../support/afpsql.ts";
import { makeHostile, setDefaults, UNUSUAL_SETTINGS } from "../support/hostile.ts";
import { SHOP, useGate } from "./support.ts";

const { default_transaction_isolation: _, ...SETTINGS } = UNUSUAL_SETTINGS;
const NOTES = `${SHOP}
  create table notes (id int primary key, body text, weight float4, day date, tags text[], at timestamptz);
  insert into notes values (1, null, 1234567.9, '2030-02-01'), (2, 'b', 0, null);`;
const frameOf = async ({ dsn }, ...args) => (await afpsql(["gate", ...args, "--dsn-secret", dsn])).frame;

describe("under unusual settings", () => {
  const gate = useGate(NOTES);
  beforeAll(() => setDefaults(gate.db, SETTINGS));

  test.each([
    "update notes set body = weight::text || ' ' || day::text where id = 1",
    "update notes set tags = '{NULL}', day = '03/04/2030' where id = 1",
    "update notes set body = quote_ident('a') || interval '1 day 2 hours' where day = null",
    String.raw`update notes set body = E'a\nb'`,
  ])("%s means what it means in a plain session", async (sql) => {
    const [agent, plain] = [await gate.agent({ requires_approval: true }), await gate.as(gate.owner.role)];
    const notes = "select pg_catalog.to_jsonb(n) as note from notes n order by id";
    const [, , expected] = await plain.query(`begin; ${sql}; ${notes}; rollback`);
    const { proposal } = await frameOf(agent, "propose", "--sql", sql, "--intent", "a test");
    await gate.approver.call("approve", proposal);
    expect(await frameOf(agent, "commit", String(proposal))).toMatchObject({ outcome: "kept" });
    expect((await plain.query(notes)).rows).toEqual(expected.rows);
  });

  test("values come back exact, and a parameter keeps its backslash", async () => {
    const agent = await gate.agent();
    const { rows } = await agent.run("select weight, $1::text as given from notes where id = 1", ["a\\nb"]);
    expect(rows).toEqual([{ weight: 1.2345679e6, given: "a\\nb" }]);
  });

  test("a backslash in a plain string is refused", async () => {
    const agent = await gate.agent();
    const { reason } = await gate.expectStopped("settings", () =>
      agent.run(String.raw`update notes set body = 'a\nb'`),
    );
    expect(reason).toContain("standard_conforming_strings");
  });

  test("a time that follows the clock is still known", async () => {
    const agent = await gate.agent({ requires_approval: true });
    const { proposal } = await gate.approved(agent, "update notes set at = now() + interval '1 hour'");
    expect(await agent.commit(proposal)).toMatchObject({ outcome: "kept" });
  });
});

describe("with look-alikes of the built-ins first on the search path", () => {
  const gate = useGate(NOTES);
  beforeAll(async () => {
    await makeHostile(gate.db);
    await gate.db.rows(`
      delete from pg_proc where pronamespace = 'hostile'::regnamespace and proname ~ '^(lo_|pg_file|dblink)'`);
  });

  test("a change is installed for, proposed, read, approved, kept and exported", async () => {
    const [agent, approver] = [await gate.agent({ requires_approval: true }), gate.approver];
    expect(await frameOf(gate.owner, "install", "--permission", "write")).toMatchObject({ installed: true });
    const sql = "delete from customers where id = 1 returning name";
    const { proposal } = await frameOf(agent, "propose", "--sql", sql, "--intent", "a test");
    expect((await frameOf(approver, "rows", String(proposal))).detail.rows).toHaveLength(4);
    await frameOf(approver, "approve", String(proposal));
    expect(await frameOf(agent, "commit", String(proposal))).toMatchObject({ outcome: "kept", rows: [{ name: "c1" }] });
    expect(await frameOf(approver, "audit", "--outcome", "kept", "--since", "2020-01-01")).toMatchObject({
      entries: 1,
    });
  });
});

describe.each(["SQL_ASCII", "LATIN1"])("in a %s database", (encoding) => {
  const gate = useGate(NOTES, { encoding });

  test("long values are shown and kept", async () => {
    const agent = await gate.agent({ requires_approval: true });
    const value = `a${"é".repeat(9000)}`;
    const { proposal } = await gate.approved(agent, `insert into notes (id, body) values (3, '${value}')`);
    expect(await agent.commit(proposal)).toMatchObject({ outcome: "kept" });
    expect(await gate.db.value("select body from notes where id = 3")).toBe(value);
  });
});
