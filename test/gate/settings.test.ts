// The administrator chooses the custom settings of an agent's statements, and the agent doesn't.
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { afpsql } from "../support/afpsql.ts";
import { SHOP, useGate } from "./support.ts";

const gate = useGate(`${SHOP}
  create table docs (id serial primary key, tenant text default current_setting('app.tenant', true));
  insert into docs (tenant) values ('a'), ('b');
  alter table docs enable row level security;
  create policy own on docs using (tenant = current_setting('app.tenant', true));
  create function switch_to(tenant text) returns text language plpgsql
    as $$ begin return set_config('app.tenant', tenant, true); end $$;
  create function become_b() returns int language plpgsql as $$ begin set local app.tenant = 'b'; return 1; end $$;
  create function forget() returns int language plpgsql as $$ begin reset app.tenant; return 1; end $$;
  create function put(name text, value text) returns text return set_config(name, value, true);
  create function wrapper() returns int language sql as 'select become_b()';
  create view switched as select switch_to('b');
  create function run(sql text) returns int language plpgsql as $$ begin execute sql; return 1; end $$;
  create function run_for(tenant text) returns int return run(tenant);
  create function as_xml(sql text) returns xml return query_to_xml(sql, true, false, '');
  create function count_where(filter text) returns int language plpgsql
    as $$ declare n int; begin execute format('select count(*) from docs where %s', filter) into n; return n; end $$;
  create function count_in(name text) returns int language plpgsql
    as $$ declare n int; begin execute format('select count(*) from %I', name) into n; return n; end $$;`);

const READ = "select tenant from docs";
const tenants = async (agent) => (await agent.run(READ)).rows.map(({ tenant }) => tenant);

async function agentOf(tenant, options = {}) {
  const agent = await gate.agent(options);
  await gate.owner.call("fix_setting", agent.role, "App.Tenant", tenant);
  return agent;
}

describe("the agent's own value has no effect", () => {
  test("set in its session", async () => {
    const agent = await agentOf("a", { requires_approval: true });
    await agent.query("set app.tenant = 'b'");
    expect(await tenants(agent)).toEqual(["a"]);
    expect((await agent.call("whoami")).settings).toEqual({ "app.tenant": "a" });
    const { proposal } = await gate.approved(agent, "update docs set id = id + 10");
    await agent.query("set app.tenant = 'c'");
    expect(await agent.commit(proposal)).toMatchObject({ outcome: "kept", detail: { rows: [{ after: { id: 11 } }] } });
    expect((await agent.query("show app.tenant")).rows).toEqual([{ "app.tenant": "c" }]);
  });

  test.each([["a"], [undefined]])("given as a connection option, where %s is fixed", async (fixed) => {
    const { dsn } = await (fixed ? agentOf(fixed) : gate.agent());
    const client = new pg.Client({ connectionString: dsn, options: "-c app.tenant=b" });
    await client.connect();
    onTestFinished(() => client.end());
    const { rows } = await client.query("select agent_gate.propose_and_commit($1, 'a test') -> 'rows' as seen", [READ]);
    expect(rows[0].seen).toEqual(fixed ? [{ tenant: "a" }] : []);
  });

  test("set on its own role", async ({ skip }) => {
    skip(gate.db.major < 15, "only a superuser can do that");
    const { role } = await gate.agent();
    await gate.db.rows(`grant set on parameter app.tenant to ${role}`);
    onTestFinished(() => gate.db.rows(`revoke set on parameter app.tenant from ${role}`));
    await (await gate.as(role)).query(`alter role ${role} set app.tenant = 'b'`);
    expect(await tenants(await gate.as(role))).toEqual([]);
    await gate.owner.call("fix_setting", role, "app.tenant", "a");
    expect(await tenants(await gate.as(role))).toEqual(["a"]);
  });

  test.each([
    "set_config('app.tenant', 'b', true)",
    "switch_to('b')",
    "become_b()",
    "forget()",
    "put('app.tenant', 'b')",
    "wrapper()",
    "(table switched)",
  ])("set within the statement, by %s", async (call) => {
    const agent = await agentOf("a");
    await gate.expectStopped("functions", () => agent.run(`select ${call}, array(${READ})`));
  });

  test("set by a function's own SET clause", async () => {
    await gate.db.rows(
      "create function peek() returns text set app.tenant = 'b' return (select min(tenant) from docs)",
    );
    const agent = await agentOf("a");
    await gate.expectStopped("functions", () => agent.run("select peek()"));
  });

  test.each([
    `run('set local app.tenant = b'), array(${READ}), run('set local app.tenant = a')`,
    "run_for('b')",
    "count_where('true')",
    "as_xml('select 1')",
  ])("set by SQL that a function is handed, and set back: %s", async (calls) => {
    const agent = await agentOf("a");
    const { reason } = await gate.expectStopped("functions", () => agent.run(`select ${calls}`));
    expect(reason).toMatch(/may run SQL that it is given.*app\.tenant.*gate trust public\./);
  });

  test("a function that quotes what it is given still runs", async () => {
    expect((await (await agentOf("a")).run("select count_in('docs') as n")).rows).toEqual([{ n: 1 }]);
  });

  test("left changed by such a function that is trusted", async () => {
    await gate.owner.call("trust", ["run"]);
    onTestFinished(() => gate.owner.call("untrust", ["run"]));
    const agent = await agentOf("a");
    const call = "run('set local app.tenant = b')";
    for (const sql of [`select ${call}, array(${READ})`, `update customers set credit = ${call} where id = 1`]) {
      expect(await gate.expectStopped("settings", () => agent.run(sql))).not.toHaveProperty("rows");
    }
  });

  test.each([
    ["a policy", "", "current_setting('new.x', true)"],
    [
      "a function",
      "create function x() returns text stable language plpgsql as $$ begin return current_setting('new.x', true); end $$",
      "x()",
    ],
    [
      "a function that is given its name",
      "create function x(n text) returns text return current_setting(n, true)",
      "x('new.x')",
    ],
    ["a view", "create view x as select current_setting('new.x', true); grant select on x to public", "(table x)"],
  ])("when %s made after its registration reads it", async (_, setup, value) => {
    const agent = await gate.agent();
    await agent.query("set new.x = 'b'");
    expect(await tenants(agent)).toEqual([]);
    await gate.owner.query(`${setup}; create policy later on docs using (tenant = ${value})`);
    onTestFinished(() =>
      gate.owner.query("drop policy later on docs; drop function if exists x; drop view if exists x"),
    );
    expect(await tenants(agent)).toEqual([]);
    await gate.owner.call("fix_setting", agent.role, "new.x", "b");
    expect(await tenants(agent)).toEqual(["b"]);
  });
});

test("ALTER DATABASE and ALTER ROLE count as the administrator's, the more particular first", async () => {
  const agent = await gate.agent();
  await agent.query("set app.tenant = 'c'");
  onTestFinished(() => gate.db.rows(`alter database ${gate.db.name} reset app.tenant`));
  for (const [holder, tenant] of [
    [`database ${gate.db.name}`, "a"],
    [`role ${agent.role}`, "b"],
    [`role ${agent.executor}`, "a"],
  ]) {
    await gate.db.rows(`alter ${holder} set app.tenant = '${tenant}'`);
    expect(await tenants(agent)).toEqual([tenant]);
  }
});

test("a trusted setting is the agent's to choose, unless it is fixed, and a trusted function may change one", async () => {
  const [free, fixed] = [await gate.agent(), await agentOf("a")];
  await gate.owner.call("trust", ["setting app.tenant", "become_b"]);
  onTestFinished(() => gate.owner.call("untrust", ["setting app.tenant", "become_b"]));
  for (const agent of [free, fixed]) await agent.query("set app.tenant = 'b'");
  expect([await tenants(free), await tenants(fixed)]).toEqual([["b"], ["a"]]);
  expect(await free.run("select wrapper()")).toMatchObject({ outcome: "read" });
});

test("the owner fixes and unfixes a setting on the command line, and is told where that doesn't reach", async () => {
  const agent = await gate.agent();
  const run = async (...args) =>
    (await afpsql(["gate", ...args, "--permission", "write", "--dsn-secret", gate.owner.dsn])).frame;
  expect(await run("fix-setting", agent.role, "app.tenant", "it's")).toMatchObject({
    settings: { "app.tenant": "it's" },
  });
  await gate.owner.query(`grant select on docs to ${agent.role}`);
  expect((await gate.owner.call("status")).warnings).toMatchObject([{ agent: agent.role, check: "row_security" }]);
  expect((await run("unfix-setting", agent.role, "app.tenant")).settings).toEqual({});
  for (const name of ["role", "search_path", "a b.c"]) {
    await expect(gate.owner.call("fix_setting", agent.role, name, "x")).rejects.toMatchObject({ constraint: "name" });
  }
  await expect(agent.call("fix_setting", agent.role, "app.tenant", "b")).rejects.toMatchObject({ code: "42501" });
});
