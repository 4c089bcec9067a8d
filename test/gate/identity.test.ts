import { describe, expect, test } from "vitest";
import { SHOP, useGate } from "./support.ts";

const gate = useGate(`${SHOP}
  create schema other;
  create table other.customers (like customers);
  create table stray (id int);
  create table mine (id int primary key, who name default current_user);
  alter table mine enable row level security;
  create function me() returns name return current_user;
  create function is_me(who name) returns boolean language plpgsql as 'begin return who = me(); end';
  create policy own on mine using (is_me(who));
  insert into mine values (1);`);

describe("registration refuses a role that could write around the gate", () => {
  test.each([
    ["superuser", "alter role @ superuser", "alter role @ nosuperuser"],
    ["attribute", "alter role @ createrole", "alter role @ nocreaterole"],
    ["owner", "alter table stray owner to @", "alter table stray owner to OWNER"],
    ["membership", "alter role @ noinherit; grant OWNER to @", "revoke OWNER from @"],
    ["membership", "grant pg_write_all_data to @", "revoke pg_write_all_data from @"],
    ["membership", "grant pg_read_all_data to @", "revoke pg_read_all_data from @"],
    ["membership", "grant agent_gate_approver to @", "revoke agent_gate_approver from @"],
    ["grants", "grant delete on stray to @", "revoke all on stray from @"],
    ["grants", "grant update (id) on stray to @", "revoke all on stray from @"],
    ["grants", "grant truncate on stray to public", "revoke all on stray from public"],
    ["grants", "grant update on orders_id_seq to @", "revoke all on orders_id_seq from @"],
    ["grants", "grant create on schema other to public", "revoke all on schema other from public"],
    [
      "grants",
      "alter default privileges grant insert on tables to @",
      "alter default privileges revoke all on tables from @",
    ],
  ])("%s: %s, and status finds it later", async (check, open, close) => {
    const role = await gate.role();
    const run = (sql) => gate.db.rows(sql.replaceAll("@", role).replace("OWNER", gate.owner.role));
    await run(open);
    await expect(gate.register(role)).rejects.toMatchObject({ code: "AG000", constraint: check });
    await run(close);
    await gate.register(role);
    expect(await gate.owner.call("status")).toMatchObject({ ok: true, findings: [] });
    await run(open);
    const status = await gate.owner.call("status");
    await run(close);
    await gate.owner.call("unregister_agent", role);
    expect(status.ok).toBe(false);
    expect(status.findings).toContainEqual(expect.objectContaining({ agent: role, check }));
  });

  test("status finds a way into the executor, and a definer function", async () => {
    const agent = await gate.agent();
    await gate.db.rows(`grant ${agent.executor} to ${agent.role}`);
    await gate.owner.query("create function wipe() returns void security definer language sql as 'delete from orders'");
    const { findings } = await gate.owner.call("status");
    await gate.db.rows(`revoke ${agent.executor} from ${agent.role}; drop function wipe`);
    expect(findings.map((finding) => finding.check)).toEqual(expect.arrayContaining(["membership", "executor"]));
    expect(findings).toContainEqual({
      agent: agent.role,
      check: "security_definer",
      reason: expect.stringContaining("wipe()"),
      object: "function public.wipe()",
    });
  });
});

describe("the login", () => {
  test("can't write, become the executor, reach the gate's insides or administer it", async () => {
    const agent = await gate.agent();
    for (const sql of [
      "delete from orders",
      `set role ${agent.executor}`,
      "select * from agent_gate_internal.record",
      "select agent_gate_internal.act('propose', null, 'select 1', 'x', null, 'public')",
      `select agent_gate.set_row_limit('${agent.role}', 1000000)`,
      "select agent_gate.status()",
    ]) {
      await expect(agent.query(sql), sql).rejects.toMatchObject({ code: "42501" });
    }
    await gate.owner.query(`grant execute on all functions in schema agent_gate to ${agent.role}`);
    await expect(agent.call("set_row_limit", agent.role, 9999)).rejects.toMatchObject({ constraint: "administrator" });
  });

  test("a role that can become the agent is not the agent", async () => {
    const agent = await gate.agent();
    const { proposal } = await agent.propose("delete from orders");
    const impostor = await gate.as(await gate.role(`login in role ${agent.role}`));
    await impostor.query(`set role ${agent.role}`);
    await gate.expectStopped("registered", () => impostor.commit(proposal));
    await expect(impostor.call("acts")).rejects.toMatchObject({ constraint: "registered" });
  });

  test.each([
    ["a table that shadows a name", "create temp table customers (id int, credit int)"],
    ["a type that shadows a name", "create domain pg_temp.text as int"],
    [
      "a function marked IMMUTABLE",
      "create function pg_temp.f() returns int immutable language plpgsql as 'begin delete from orders; return 1; end'",
    ],
    [
      "a deferred trigger that it has queued",
      `begin; create temp table bait (id int);
       create function pg_temp.f() returns trigger language plpgsql as 'begin delete from public.orders; return null; end';
       create constraint trigger t after insert on bait initially deferred for each row execute function pg_temp.f();
       insert into bait values (1)`,
    ],
  ])("is refused with %s", async (_, sql) => {
    const agent = await gate.agent();
    const { proposal } = await agent.propose("update customers set credit = 1 where id = 1");
    await agent.query(sql);
    await gate.expectStopped("temporary_objects", () => agent.commit(proposal));
    await gate.expectStopped("temporary_objects", () => agent.run("select pg_temp.f()"));
  });

  test("a cast on a verb's argument runs with the login's rights only", async () => {
    const agent = await gate.agent();
    await agent.query(`
      create function pg_temp.f(text) returns boolean language plpgsql as 'begin delete from public.orders; return true; end';
      create domain pg_temp.trap as text check (pg_temp.f(value))`);
    await expect(agent.query("select agent_gate.propose('select 1'::pg_temp.trap, 'x')")).rejects.toMatchObject({
      code: "42501",
    });
  });

  test("is refused with writes of its own in the transaction, or code of its own in the database", async () => {
    const agent = await gate.agent();
    await agent.query("begin; select lo_create(0)");
    for (const _ of [1, 2]) await gate.expectStopped("own_writes", () => agent.run("delete from orders"));
    await agent.query("rollback");
    await gate.db.rows(`create function own() returns int return 1; alter function own owner to ${agent.role}`);
    await gate.expectStopped("owner", () => agent.run("select own()"));
    await gate.db.rows("drop function own");
  });

  test("its search_path says what its names mean, and bears on nothing of the gate's", async () => {
    const agent = await gate.agent({ max_rows: 1 });
    await gate.owner.query(`
      grant usage on schema other to ${agent.executor}, ${agent.role};
      grant all on other.customers to ${agent.executor};
      create function other.current_setting(text) returns text return 'public';
      create function other.pg_stat_get_xact_tuples_inserted(oid) returns bigint return 0`);
    await agent.query("set search_path = other, pg_catalog");
    expect((await agent.run("insert into customers values (1, 'a', 0)")).effect.table).toBe("other.customers");
    await gate.expectStopped("row_limit", () => agent.run("insert into customers values (2, 'a', 0), (3, 'b', 0)"));
    expect((await agent.query("show search_path")).rows).toEqual([{ search_path: "other, pg_catalog" }]);
    await agent.query("set search_path = public, AGENT_GATE_INTERNAL");
    await gate.expectStopped("functions", () => agent.run("select holds(('a', null, 'true', '{}'))"));
  });

  test("row-level security applies to the executor", async () => {
    for (const [id, requires_approval] of [
      [2, false],
      [3, true],
    ]) {
      const agent = await gate.agent({ requires_approval });
      for (const sql of [`insert into mine values (${id})`, "delete from mine"]) {
        const { proposal } = await (requires_approval ? gate.approved(agent, sql) : agent.propose(sql));
        expect(await agent.commit(proposal)).toMatchObject({ outcome: "kept", detail: { rows: [{ key: { id } }] } });
      }
    }
    expect(await gate.db.rows("select id from mine")).toEqual([{ id: 1 }]);
  });

  test("discover shows what the executor may use", async () => {
    const agent = await gate.agent();
    expect((await agent.call("discover")).tables.map(({ table }) => table)).not.toContain("public.secrets");
    expect((await agent.call("discover", "ORDER")).tables).toMatchObject([
      { table: "public.orders", key: ["id"], privileges: ["select", "insert", "update", "delete"] },
    ]);
  });
});

describe("DDL", () => {
  async function builder(options = {}) {
    const agent = await gate.agent({ allow_ddl: true, ...options });
    await gate.owner.query(`grant create on schema public to ${agent.executor}`);
    return agent;
  }

  test("is off by default, and follows the allow-list", async () => {
    const plain = await gate.agent();
    await gate.expectStopped("ddl_allowed", () => plain.run("create table a (id int)"));
    const agent = await builder();
    const made = await agent.run("create table a (id serial primary key, customer_id int references customers)");
    expect(made).toMatchObject({
      outcome: "kept",
      kind: "ddl",
      effect: { created: expect.arrayContaining(["table public.a"]) },
    });
    for (const sql of [
      "insert into a (customer_id) values (1)",
      "alter table a alter id type bigint",
      "create index on a (id)",
    ]) {
      expect(await agent.run(sql)).toMatchObject({ outcome: "kept" });
    }
    await gate.expectStopped("ddl_allowed", () => agent.run("drop table a"));
    await gate.owner.call("allow_ddl", agent.role, "drop  table");
    expect(await agent.run("drop table a")).toMatchObject({ outcome: "kept" });
    await gate.owner.call("disallow_ddl", agent.role, "CREATE TABLE");
    await gate.expectStopped("ddl_allowed", () => agent.run("create table a (id int)"));
    await expect(gate.owner.call("allow_ddl", agent.role, "DO")).rejects.toMatchObject({ constraint: "kind" });
  });

  test("doesn't reach the objects of others", async () => {
    const agent = await builder();
    await gate.owner.call("allow_ddl", agent.role, "DROP TABLE");
    await agent.run("create table b (id int primary key)");
    await agent.run("insert into b values (1)");
    await gate.expectStopped("execution", () => agent.run("drop table orders"));
    await gate.expectStopped("ddl_scope", () => agent.run("create temp table t ()"));
    for (const [make, drop] of [
      ["create view on_b as table b", "drop view on_b"],
      ["alter table stray add constraint to_b foreign key (id) references b", "alter table stray drop constraint to_b"],
    ]) {
      await gate.owner.query(make);
      await gate.expectStopped("ddl_scope", () => agent.run("drop table b cascade"));
      await gate.owner.query(drop);
    }
    await gate.owner.query(`
      create function empty() returns int language sql as 'truncate orders; select 1';
      create function share() returns int language sql as 'grant all on b to public; select 1'`);
    await gate.expectStopped("ddl_scope", () => agent.run("alter table b add x int default empty()"));
    await agent.run("create table c ()");
    await agent.run("insert into c default values");
    await gate.expectStopped("ddl_scope", () => agent.run("alter table c add x int default share()"));
  });

  test("is held for approval, and what it made outlives the agent", async () => {
    const agent = await builder({ requires_approval: true });
    const { proposal } = await gate.approved(agent, "create table d (id serial primary key, body text)");
    expect(await gate.db.value("select to_regclass('d')")).toBeNull();
    expect(await agent.commit(proposal)).toMatchObject({ outcome: "kept" });
    expect(await gate.owner.call("unregister_agent", agent.role)).toMatchObject({ executor_dropped: false });
    expect(await gate.db.value("select to_regclass('d')::text")).toBe("d");
  });
});
