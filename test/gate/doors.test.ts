// Each way around the gate is shown to be real, by a login that takes it, before the gate is asked to find it.
import { describe, expect, onTestFinished, test } from "vitest";
import { afpsql } from "../support/afpsql.ts";
import { SHOP, useGate } from "./support.ts";

const gate = useGate(`${SHOP} create table loot (n int);`);

const definer = (signature, returns, result) => `
  create function ${signature} returns ${returns} language plpgsql security definer
  as 'begin insert into public.loot values (1); return ${result}; end';`;
const HIDDEN = definer("hidden.f(int)", "int", "1");
const loot = () => gate.db.value("select count(*)::int from loot");
const status = () => gate.owner.call("status");

/** Runs `setup` as a superuser, with the schemas `open`, which anyone may use, and `hidden`. Gives a new login. */
async function loginWith(setup) {
  const role = await gate.role();
  onTestFinished(async () => {
    await gate.owner.call("unregister_agent", role).catch(() => {});
    await gate.db.rows(`drop schema open, hidden cascade; drop owned by ${role}; truncate loot;
      delete from agent_gate_internal.trusted`);
  });
  await gate.db.rows(`create schema open; grant usage on schema open to public; create schema hidden;
    ${setup.replaceAll("@", role)}`);
  return gate.as(role);
}

describe("no agent is registered until the owner trusts or revokes", () => {
  test.each([
    ["a definer function", definer("open.f()", "int", "1"), "select open.f()", "function open.f()"],
    [
      "a definer procedure",
      "create procedure open.p() security definer language sql as 'insert into public.loot values (1)'",
      "call open.p()",
      "procedure open.p()",
    ],
    [
      "a STABLE definer that calls one that writes",
      `${HIDDEN} create function open.f() returns int stable security definer language plpgsql as 'begin return hidden.f(1); end'`,
      "select open.f()",
      "function open.f()",
    ],
    [
      "an operator",
      `${HIDDEN} create operator open.! (rightarg = int, function = hidden.f)`,
      "select operator(open.!) 1",
    ],
    [
      "a cast",
      `${definer("hidden.f(int)", "date", "current_date")} create cast (int as date) with function hidden.f`,
      "select 1::date",
    ],
    [
      "an aggregate, without EXECUTE",
      `${HIDDEN} revoke all on function hidden.f from public; create aggregate open.a(*) (sfunc = hidden.f, stype = int)`,
      "select open.a(*)",
    ],
    [
      "a view on a view",
      `${HIDDEN} create view hidden.v as select hidden.f(1); create view open.v as table hidden.v; grant select on open.v to @`,
      "table open.v",
    ],
    ["a parsed function body", `${HIDDEN} create function open.g() returns int return hidden.f(1)`, "select open.g()"],
    [
      "an argument's default",
      `${HIDDEN} create function open.g(n int = hidden.f(1)) returns int language sql as 'select n'`,
      "select open.g()",
    ],
    ["a domain's check", `${HIDDEN} create domain open.d as int check (hidden.f(value) = 1)`, "select 1::open.d"],
    [
      "a policy",
      `${HIDDEN} create table open.t as select 1 n; alter table open.t enable row level security;
       create policy p on open.t using (hidden.f(n) = 1); grant select on open.t to @`,
      "table open.t",
    ],
    [
      "a default copied to a temporary table",
      `${HIDDEN} create table open.t (n int default hidden.f(1)); grant select on open.t to @`,
      "create temp table t (like open.t including all); insert into t default values",
    ],
    [
      "a trigger on its own temporary table",
      definer("open.t()", "trigger", "null"),
      "create temp table t (); create trigger t after insert on t execute function open.t(); insert into t default values",
      "function open.t()",
    ],
    [
      "an event trigger",
      `create function hidden.e() returns event_trigger language plpgsql security definer
       as 'begin if session_user = ''@'' then insert into public.loot values (1); end if; end';
       revoke all on function hidden.e from public; create event trigger e on ddl_command_end execute function hidden.e()`,
      "create temp table t ()",
      "function hidden.e()",
    ],
    [
      "a writable view",
      "create view open.v as table loot; grant insert on open.v to public",
      "insert into open.v values (1)",
      "view open.v",
    ],
    [
      "a rule",
      `create view open.v as select 1; create rule r as on delete to open.v do instead insert into loot values (1);
       grant delete on open.v to @`,
      "delete from open.v",
      "view open.v",
    ],
    [
      "a hidden table that a parsed body writes",
      `create view hidden.v as table loot; grant insert on hidden.v to public;
       create function open.g() returns void begin atomic insert into hidden.v values (1); end`,
      "select open.g()",
      "view hidden.v",
    ],
  ])("%s", async (_, setup, use, object = "function hidden.f(integer)") => {
    const login = await loginWith(setup);
    await login.query(use);
    expect(await loot()).toBe(1);

    await expect(gate.register(login.role)).rejects.toThrow(object);
    await gate.owner.call("trust", [object], "a test");
    expect((await gate.register(login.role)).warnings).toMatchObject([{ object }]);
    expect(await status()).toMatchObject({
      ok: true,
      trusted: [{ object, reason: "a test", trusted_by: gate.owner.role, state: "trusted" }],
    });
    await gate.owner.call("untrust", [object]);
    expect(await status()).toMatchObject({ ok: false, findings: [{ agent: login.role, object }], trusted: [] });
  });

  test("a role that it can only become, a hidden sequence, and a foreign server", async () => {
    const group = await gate.role("");
    const login = await loginWith(`
      alter role @ noinherit; grant ${group} to @;
      ${HIDDEN} revoke all on function hidden.f from public;
      grant usage on schema hidden to ${group}; grant execute on function hidden.f to ${group};
      create schema far; create sequence far.s; grant update on far.s to @;
      create foreign data wrapper w; create server s foreign data wrapper w; grant usage on foreign server s to @`);
    onTestFinished(() => gate.db.rows("drop foreign data wrapper w cascade; drop schema far cascade"));
    await login.query("select setval($1::oid, 7)", [await gate.db.value("select 'far.s'::regclass::oid")]);
    await expect(gate.register(login.role)).rejects.toThrow(/hidden\.f\(integer\).*sequence far\.s.*server s/);
    await gate.owner.call("trust", ["hidden.f", "far.s", "server s"]);
    await gate.register(login.role);
  });
});

test("every finding that names an object ends when that object is trusted", async () => {
  const login = await loginWith("");
  await gate.register(login.role);
  await gate.db.rows(
    `
    grant create on schema open to @; grant create on database ${gate.db.name} to @;
    alter default privileges in schema open grant insert on tables to @;
    select lo_create(4242); grant update on large object 4242 to @;
    grant execute on function lo_export to @;
    create table open."Odd (name), too" (); grant trigger on open."Odd (name), too" to @;
    create foreign data wrapper open; grant usage on foreign data wrapper open to @;
    ${gate.db.major >= 15 ? "grant set on parameter session_replication_role to @;" : ""}
    ${gate.db.major >= 17 ? "create materialized view open.m as select; grant maintain on open.m to @;" : ""}`.replaceAll(
      "@",
      login.role,
    ),
  );
  onTestFinished(() => gate.db.rows("select lo_unlink(4242); drop foreign data wrapper open"));
  const objects = (await status()).findings.map(({ object }) => object);
  expect(objects).toHaveLength(7 + (gate.db.major >= 15) + (gate.db.major >= 17));
  await gate.owner.call("trust", objects);
  const { ok, trusted } = await status();
  expect([ok, trusted.map(({ state }) => state)]).toEqual([true, objects.map(() => "trusted")]);
});

test("a finding says when a login could hijack the function", async () => {
  const login = await loginWith(definer("open.f()", "int", "1"));
  await expect(gate.register(login.role)).rejects.toThrow("pg_temp");
  await gate.db.rows("alter function open.f set search_path = public, pg_temp");
  await expect(gate.register(login.role)).rejects.toThrow(/may write$/);
});

describe("what the login can't use is no finding", () => {
  test.each([
    ["a definer function in a hidden schema", HIDDEN, "select hidden.f(1)"],
    [
      "a definer function without EXECUTE, behind an operator and a view",
      `${HIDDEN} revoke all on function hidden.f from public; create operator open.! (rightarg = int, function = hidden.f);
       create view open.v as select operator(open.!) 1; grant select on open.v to @`,
      "table open.v",
    ],
    [
      "a definer function in the policy and trigger of a table that it can't read",
      `${HIDDEN} ${definer("hidden.t()", "trigger", "null")} create table open.t (n int);
       create policy p on open.t using (hidden.f(n) = 1); create trigger t after insert on open.t execute function hidden.t()`,
      "table open.t",
    ],
    [
      "grants in a hidden schema, as pg_cron's are",
      `create table hidden.t (); grant all on hidden.t to public;
       alter default privileges in schema hidden grant all on tables to public`,
      "delete from hidden.t",
    ],
  ])("%s", async (_, setup, use) => {
    const login = await loginWith(setup);
    await expect(login.query(use)).rejects.toMatchObject({ code: "42501" });
    await gate.register(login.role);
    expect(await status()).toMatchObject({ ok: true, warnings: [] });
  });
});

describe("trust", () => {
  test.each([
    ["open.f", "create or replace function open.f() returns int security definer return 2"],
    ["open.f", "alter function open.f owner to pg_monitor"],
    ["open.v", "create or replace view open.v as select id as n from orders"],
    ["open.v", "create rule r as on insert to open.v do also delete from orders"],
    ["extension citext", "create or replace function open.f() returns int security definer return 2"],
  ])("in %s ends with: %s", async (name, change) => {
    const login = await loginWith(`${definer("open.f()", "int", "1")}
      create view open.v as table loot; grant insert on open.v to @;
      create extension citext schema hidden; alter extension citext add function open.f`);
    await gate.owner.call("trust", name === "open.f" ? [name, "open.v"] : ["extension citext", "open.v"]);
    await gate.register(login.role);
    await gate.db.rows(change);
    const { ok, findings, trusted } = await status();
    expect({ ok, findings }).toMatchObject({
      ok: false,
      findings: [{ reason: expect.stringContaining("has changed") }],
    });
    expect(trusted.filter(({ state }) => state === "changed")).toMatchObject([
      { object: expect.stringContaining(name) },
    ]);
    await gate.owner.call("trust", [name]);
    expect(await status()).toMatchObject({ ok: true });
  });

  test("doesn't depend on the session's settings, pass to an overload, or excuse a power", async () => {
    const login = await loginWith(
      "create function open.f() returns text security definer return concat(timestamptz '2024-03-05', 0.1::float8)",
    );
    await gate.owner.call("trust", ["open.f()"]);
    await gate.register(login.role);
    const other = await gate.as(gate.owner.role);
    await other.query("set quote_all_identifiers = on; set datestyle = 'german'; set timezone = 'Asia/Tokyo'");
    expect(await other.call("status")).toMatchObject({ ok: true });

    await gate.db.rows(
      `drop function open.f; ${definer("open.f(int)", "int", "1")} alter role ${login.role} createrole`,
    );
    expect(await status()).toMatchObject({
      findings: [{ check: "attribute" }, { check: "security_definer", object: "function open.f(integer)" }],
      trusted: [{ state: "gone" }],
    });
  });

  test("in an extension lets no proposal call its functions", async () => {
    const login = await loginWith("create extension dblink schema open");
    await gate.owner.call("trust", ["extension dblink"]);
    await gate.register(login.role);
    await gate.expectStopped("functions", () => login.run("select open.dblink_disconnect()"));
  });

  test("is given and taken back on the command line, by a name that can mean only one thing", async () => {
    const login = await loginWith(definer("open.f(int)", "int", "1") + definer("open.f(int, text)", "int", "1"));
    const run = async (...args) =>
      (await afpsql(["gate", ...args, "--permission", "write", "--dsn-secret", gate.owner.dsn])).frame;
    expect(await run("register-agent", login.role, "--role", login.role)).toMatchObject({
      check: "security_definer",
      hint: expect.stringContaining("afpsql gate trust"),
    });
    expect(await run("trust", "open.f")).toMatchObject({ check: "name", error: expect.stringContaining("any of") });
    await expect(gate.owner.call("trust", ["open.f(integer)", "nope"])).rejects.toMatchObject({ constraint: "name" });
    await expect(gate.owner.call("trust", ["agent_gate.status"])).rejects.toMatchObject({ constraint: "name" });
    expect((await run("trust", "open.f(integer)", "function open.f(integer, text)")).trusted).toHaveLength(2);
    expect((await run("untrust", "open.f(integer)")).trusted).toMatchObject([
      { object: "function open.f(integer,text)" },
    ]);
    await expect(login.call("trust", ["open.f(integer)"])).rejects.toMatchObject({ code: "42501" });
  });
});
