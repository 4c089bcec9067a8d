// Who approves where. Roles belong to a whole cluster, so these tests have one of their own, and go in order.
import { afterAll, beforeAll, expect, test } from "vitest";
import { installScript, uninstallStatements } from "../../src/features/gate/scripts.ts";
import { afpsql } from "../support/afpsql.ts";
import { startCluster } from "../support/cluster.ts";
import { connect, dsnWith } from "../support/database.ts";

let cluster;
afterAll(() => cluster?.stop());

/** `place` is ROLE@DATABASE. Gives the first value of the last statement. */
async function run(place, sql) {
  const [username, pathname] = place.split("@");
  const client = await connect(dsnWith(cluster.dsn, { username, pathname }));
  try {
    return Object.values([await client.query(sql)].flat().at(-1).rows[0] ?? {})[0];
  } finally {
    await client.end();
  }
}

beforeAll(async () => {
  cluster = await startCluster();
  for (const name of ["a", "b"]) {
    await run("postgres@postgres", `create role owner_${name} login createrole`);
    await run("postgres@postgres", `create database ${name} owner owner_${name}`);
    await run(
      `postgres@${name}`,
      `revoke create on schema public from public; alter schema public owner to owner_${name}`,
    );
  }
});

async function install(name) {
  await run(`owner_${name}@${name}`, installScript());
  await run(`owner_${name}@${name}`, `create table t (n int); create role bot_${name} login`);
}

async function register(name) {
  const owner = `owner_${name}@${name}`;
  const { executor } = await run(
    owner,
    `select agent_gate.register_agent('bot', 'bot_${name}', p_requires_approval => true)`,
  );
  await run(owner, `grant all on t to ${executor}`);
}

/** Whether the role can approve there. Listing proposals and reading the record must go with it. */
async function approves(place) {
  const name = place.split("@")[1];
  const { proposal } = await run(
    `bot_${name}@${name}`,
    "select agent_gate.propose('insert into t values (1)', 'a test')",
  );
  const allowed = [];
  for (const sql of [
    `select agent_gate.approve(${proposal}) -> 'ok'`,
    "select agent_gate.pending() is not null",
    "select count(*) > 0 from agent_gate_internal.audit",
  ]) {
    allowed.push(await run(place, sql).catch((error) => !["AG000", "42501"].includes(error.code) && error));
  }
  const { outcome } = await run(`bot_${name}@${name}`, `select agent_gate.commit(${proposal})`);
  expect(allowed).toEqual(Array(3).fill(outcome === "kept"));
  return allowed[0];
}

test("with one gate, a member of agent_gate_approver approves", async () => {
  await install("a");
  await run("postgres@a", "create role early login in role agent_gate_approver");
  await register("a");
  await run("postgres@a", "create role lead login in role agent_gate_approver");
  expect(await approves("lead@a")).toBe(true);
});

test("a second gate takes none of the first one's approvers, and the first keeps them", async () => {
  await install("b");
  await register("b");
  for (const role of ["early", "lead"]) {
    expect([await approves(`${role}@a`), await approves(`${role}@b`)]).toEqual([true, false]);
  }
  await run("owner_b@b", installScript());
  expect(await approves("lead@b")).toBe(false);
  const { frame } = await afpsql([
    "gate",
    "audit",
    "--dsn-secret",
    dsnWith(cluster.dsn, { username: "lead", pathname: "b" }),
  ]);
  expect(frame).toMatchObject({ check: "approver", hint: expect.stringContaining("add-approver") });
});

test("a later membership counts where its grantor owns the gate, and a superuser's counts nowhere", async () => {
  await run("owner_a@a", "create role late login in role agent_gate_approver");
  expect([await approves("late@a"), await approves("late@b")]).toEqual([true, false]);
  await run("postgres@a", "create role stray login in role agent_gate_approver");
  expect([await approves("stray@a"), await approves("stray@b")]).toEqual([false, false]);
});

test("an owner names approvers for its own database, through an upgrade, and takes that back", async () => {
  const dsn = dsnWith(cluster.dsn, { username: "owner_b", pathname: "b" });
  const administer = async (...args) =>
    (await afpsql(["gate", ...args, "--permission", "write", "--dsn-secret", dsn])).frame;
  await run("owner_b@b", "create role team; create role member login in role team");
  await administer("add-approver", "team");
  expect(await administer("add-approver", "lead")).toMatchObject({ approvers: ["lead", "team"] });
  await run("owner_b@b", installScript());
  expect([await approves("member@a"), await approves("member@b"), await approves("lead@b")]).toEqual([
    false,
    true,
    true,
  ]);

  expect(await administer("add-approver", "bot_b")).toMatchObject({ check: "role" });
  expect(await administer("remove-approver", "member")).toMatchObject({ error: expect.stringContaining("team") });
  for (const role of ["team", "lead"]) await administer("remove-approver", role);
  expect([await approves("member@b"), await approves("lead@b"), await approves("lead@a")]).toEqual([
    false,
    false,
    true,
  ]);
  await run("owner_b@b", "drop role team");
});

test("revoking the membership ends a remembered approver", async () => {
  await run("postgres@a", "revoke agent_gate_approver from early");
  expect(await approves("early@a")).toBe(false);
});

test("an uninstalled gate keeps its record from other approvers, and no longer counts", async () => {
  await run("owner_b@b", uninstallStatements(false).join(";"));
  await expect(run("lead@b", "table agent_gate_internal.audit")).rejects.toMatchObject({ constraint: "approver" });
  expect(await approves("stray@a")).toBe(true);
});
