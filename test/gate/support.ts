import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, inject, onTestFinished, vi } from "vitest";
import { installStatements } from "../../src/features/gate/scripts.ts";
import { tempFile } from "../support/afpsql.ts";
import { connect, dsnWith, uniqueName, useDatabase } from "../support/database.ts";

export const SHOP = `
  create table customers (id serial primary key, name text not null, credit numeric not null default 0);
  create table orders (
    id serial primary key, customer_id int references customers on delete cascade on update cascade,
    status text not null default 'new');
  create table secrets (id int primary key, value text);
  insert into customers (name) select 'c' || n from generate_series(1, 20) n;
  insert into orders (customer_id) select 1 + n % 20 from generate_series(0, 59) n;
  insert into secrets values (1, 'hidden');`;

/** An environment in which the profile `p` has this DSN and these further lines. */
export function profileEnv(dsn, terms) {
  const home = dirname(tempFile("empty", ""));
  mkdirSync(join(home, "afpsql"));
  const text = `version = 1\n[profiles.p]\ndsn_secret = "${dsn}"\n${terms}`;
  writeFileSync(join(home, "afpsql/profiles.toml"), text, { mode: 0o600 });
  return { XDG_CONFIG_HOME: home };
}

/** Dropped once the calling file's databases are gone. */
const roles = [];
export const dropLater = (...names) => roles.push(...names);
afterAll(async () => {
  const admin = await connect(inject("dsn"));
  for (const role of roles) await admin.query(`drop role if exists ${role}`);
  await admin.end();
});

/** A connection as `role`, with the gate's functions as methods. */
async function caller(dsn, role) {
  const own = dsnWith(dsn, { username: role });
  const client = await connect(own);
  const call = async (name, ...args) => {
    const list = args.map((_, index) => `$${index + 1}`).join(", ");
    return (await client.query(`select agent_gate.${name}(${list}) as reply`, args)).rows[0].reply;
  };
  return {
    role,
    dsn: own,
    client,
    call,
    query: (sql, params = undefined) => client.query(sql, params),
    propose: (sql, params = null) => call("propose", sql, "a test", params),
    run: (sql, params = null) => call("propose_and_commit", sql, "a test", params),
    commit: (proposal) => call("commit", proposal),
  };
}

/** A database whose owner, no superuser, has run `setup` and installed the gate. `db` looks on as a superuser. */
export function useGate(setup = SHOP, { install = true, encoding = undefined } = {}) {
  const db = useDatabase("", { encoding });
  const gate = {
    db,
    owner: undefined,
    approver: undefined,
    async role(attributes = "login") {
      const role = uniqueName("gate");
      await db.rows(`create role ${role} ${attributes}`);
      roles.push(role);
      return role;
    },
    /** A further connection, closed when the calling test ends. */
    async as(role) {
      const connection = await caller(db.dsn, role);
      onTestFinished(() => connection.client.end());
      return connection;
    },
    async register(role, options = {}, name = role) {
      const named = Object.keys(options).map((key, index) => `, p_${key} => $${index + 3}`);
      const sql = `select agent_gate.register_agent($1, $2, 'a test'${named.join("")}) as reply`;
      const { reply } = (await gate.owner.query(sql, [name, role, ...Object.values(options)])).rows[0];
      roles.push(reply.executor);
      return reply;
    },
    /** A registered agent whose executor may use every table but `secrets`. */
    async agent(options = {}) {
      const role = await gate.role();
      const { executor } = await gate.register(role, options);
      await gate.owner.query(`
        grant all on all tables in schema public to ${executor};
        grant all on all sequences in schema public to ${executor};
        revoke all on secrets from ${executor}`);
      return { ...(await gate.as(role)), executor };
    },
    /** Proposes and approves, and gives the proposal's reply. */
    async approved(agent, sql, params = null) {
      const reply = await agent.propose(sql, params);
      expect(reply).toMatchObject({ ok: true, outcome: "held" });
      expect(await gate.approver.call("approve", reply.proposal)).toMatchObject({ approved_by: gate.approver.role });
      return reply;
    },
    /** Every row of the users' tables, and their grants, as another connection sees them. */
    data: () =>
      db.value(`
        select jsonb_object_agg(relname, array[relacl::text,
          query_to_xml(format('select t::text from %s t order by 1', oid::regclass), true, false, '')::text])
        from pg_class where relnamespace = 'public'::regnamespace and relkind = 'r'`),
    /** The attempt must name `check`, and leave the data as it was. */
    async expectStopped(check, attempt) {
      const before = await gate.data();
      const reply = await attempt();
      expect(reply, reply.reason).toMatchObject({ check, outcome: expect.stringMatching(/^(refused|aborted)$/) });
      expect(await gate.data()).toEqual(before);
      return reply;
    },
    /** Resolves when `count` of this database's backends wait for a lock. */
    untilBlocked: (count = 1) =>
      vi.waitUntil(
        () =>
          db.value("select count(*) = $1 from pg_stat_activity where datname = $2 and wait_event_type = 'Lock'", [
            count,
            db.name,
          ]),
        { timeout: 20_000, interval: 10 },
      ),
  };

  beforeAll(async () => {
    const owner = await gate.role("login createrole");
    await db.rows(`
      alter database ${db.name} owner to ${owner};
      alter schema public owner to ${owner};
      revoke create on schema public from public`);
    gate.owner = await caller(db.dsn, owner);
    await gate.owner.query(setup);
    if (!install) return;
    await gate.owner.query(installStatements().join(";\n"));
    gate.approver = await caller(db.dsn, await gate.role());
    await gate.owner.call("add_approver", gate.approver.role);
  });
  afterAll(() => Promise.all([gate.owner?.client.end(), gate.approver?.client.end()]));
  return gate;
}
