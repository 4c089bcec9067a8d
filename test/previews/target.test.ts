import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { withProfiles } from "../mcp/support.ts";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { startCluster } from "../support/cluster.ts";
import { connect, dsnWith } from "../support/database.ts";
import { startProxy } from "../support/proxy.ts";
import { atTerminal } from "../support/terminal.ts";
import { failure } from "./oracle.ts";

const ELSEWHERE = { ...failure("invalid_request"), error: expect.stringContaining("another database") };
const BUMP = "update users set visits = visits + 1 where id = 1";
let original;
let copy;

const run = async ({ dsn }, ...args) => (await afpsql(["--dsn-secret", dsn, ...args])).frame;
const preview = (server, sql = BUMP, ...flags) => run(server, "preview", "--sql", sql, ...flags);
const apply = (server, { proposal }) => run(server, "apply", proposal, "--permission", "write");
async function query({ dsn }, sql) {
  const client = await connect(dsn);
  return client.query(sql).finally(() => client.end());
}
function copyOf({ folder, port }, ...flags) {
  const source = ["-h", folder, "-p", `${port}`, "-U", "postgres"];
  return startCluster({
    create: ({ run, data }) => run("pg_basebackup", ...source, "-D", data, "-c", "fast", "--no-sync", ...flags),
  });
}

let receipt;
beforeAll(async () => {
  original = await startCluster();
  await query(
    original,
    `create table users (id int primary key, visits int default 0); create table orders (user_id int);
    insert into users values (1), (2), (3); insert into orders values (1), (2), (3);
    create role app login; grant all on users to app; revoke execute on function pg_control_system() from public`,
  );
  receipt = await apply(original, await preview(original, "update users set visits = 7 where id = 2"));
  copy = await copyOf(original);
});
afterAll(() => Promise.all([original?.stop(), copy?.stop()]));

test("a proposal and its receipt say where they are written", async () => {
  const target = { host: "127.0.0.1", port: original.port, database: "postgres" };
  expect([(await preview(original)).target, receipt.target]).toEqual([target, target]);
});

test("a preview of a physical copy doesn't apply to the original", async () => {
  await query(copy, "delete from orders");
  const proposal = await preview(copy, "delete from users where not exists (select from orders where user_id = id)");
  expect(proposal.effect.row_count).toBe(3);
  expect(await apply(original, proposal)).toMatchObject(ELSEWHERE);
  expect((await query(original, "table users")).rowCount).toBe(3);
});

test("nor does it through one tunnel that now leads to the other", async () => {
  let tunnel = await startProxy(copy.dsn);
  const proposal = await preview(tunnel, "update users set visits = 1 where id = 3");
  tunnel.close();
  tunnel = await startProxy(original.dsn, { port: Number(new URL(tunnel.dsn).port) });
  expect(await apply(tunnel, proposal).finally(tunnel.close)).toMatchObject(ELSEWHERE);
});

test("a receipt is undone on a copy only when that is asked for", async () => {
  expect(await run(copy, "undo", receipt.receipt)).toMatchObject({
    ...ELSEWHERE,
    error: expect.stringMatching(/--moved/),
  });
  const undo = await run(copy, "undo", receipt.receipt, "--moved");
  expect(await apply(original, undo)).toMatchObject(ELSEWHERE);
  expect(await apply(copy, undo)).toMatchObject({ code: "receipt", target: { port: copy.port } });
  expect((await query(copy, "select visits from users where id = 2")).rows).toEqual([{ visits: 0 }]);
});

test("or on a database that was dumped and restored, while the rows hold what the apply left", async () => {
  const [before, after] = ["before", "after"].map((name) => ({ dsn: dsnWith(original.dsn, { pathname: name }) }));
  for (const name of ["before", "after"]) await query(original, `create database ${name}`);
  await query(
    before,
    `create table shop (id int primary key, name text); insert into shop values (1, 'a'), (2, 'b'), (3, 'c');
    create table sale (id int primary key, shop_id int references shop on delete cascade) partition by hash (id);
    create table sale_0 partition of sale for values with (modulus 2, remainder 0);
    create table sale_1 partition of sale for values with (modulus 2, remainder 1);
    insert into sale select n, 1 from generate_series(1, 6) n`,
  );
  const contents = async (server) =>
    (
      await query(
        server,
        "select array(select shop::text from shop order by 1), array(select sale::text from sale order by 1) s",
      )
    ).rows;
  const start = await contents(before);
  const receipts = [];
  for (const sql of [
    "insert into shop values (4, 'd')",
    "update shop set name = 'z' where id = 2",
    "delete from shop where id = 1",
  ]) {
    receipts.unshift((await apply(before, await preview(before, sql))).receipt);
  }
  await original.run("pg_dump", before.dsn, "-f", "dump.sql");
  await original.run("psql", after.dsn, "-qf", "dump.sql");

  await query(after, "update shop set name = 'edited' where id = 2");
  expect(await run(after, "undo", receipts[1], "--moved")).toMatchObject(failure("state_changed"));
  await query(after, "update shop set name = 'z' where id = 2");
  for (const id of receipts) {
    expect(await run(after, "undo", id)).toMatchObject(ELSEWHERE);
    const undo = await run(after, "undo", id, "--moved");
    expect([undo, await apply(after, undo)]).toMatchObject([{ code: "proposal" }, { code: "receipt" }]);
  }
  expect(await contents(after)).toEqual(start);
});

test("the same server is the same target at another address, and after a restart", async () => {
  const proxy = await startProxy(original.dsn);
  expect(await apply(proxy, await preview(original)).finally(proxy.close)).toMatchObject({ code: "receipt" });
  const proposal = await preview(original);
  await original.control("restart");
  expect(await apply(original, proposal)).toMatchObject({ code: "receipt" });
});

test("a preview that reads a replica is bound to the connection that writes", async () => {
  const replica = await copyOf(original, "-R");
  try {
    expect(await apply(original, await preview(replica))).toMatchObject(ELSEWHERE);
    const proposal = await preview(original, BUMP, "--read-dsn-secret", replica.dsn);
    expect(await apply(copy, proposal)).toMatchObject(ELSEWHERE);
    expect(await apply(original, proposal)).toMatchObject({ code: "receipt" });
  } finally {
    await replica.stop();
  }
});

test("a role that may not read the cluster's identifier is still bound, and is told what is unchecked", async () => {
  const asApp = ({ dsn }) => ({ dsn: dsnWith(dsn, { username: "app" }) });
  const proposal = await preview(asApp(original));
  expect(proposal.effect.warnings).toMatchObject([{ code: "unchecked" }]);
  expect(await apply(asApp(copy), proposal)).toMatchObject(ELSEWHERE);
  const applied = await apply(asApp(original), proposal);
  expect(await apply(asApp(original), await run(original, "undo", applied.receipt))).toMatchObject({ code: "receipt" });
});

describe("profiles and environments", () => {
  const policy = tempFile("hold.js", 'export default { "postgres.update": () => ({ decision: "admin_approval" }) }');
  let env;
  beforeAll(() => {
    const writer = { dsn_secret: original.dsn, max_permission: "write", policy };
    env = withProfiles({
      staging: { ...writer, environment: "staging" },
      live: { ...writer, environment: "production" },
      reader: { dsn_secret: original.dsn },
    });
  });
  const under = async (profile, ...args) => (await afpsql(["--profile", profile, ...args], { env })).frame;
  const applyUnder = (profile, { proposal }) => under(profile, "apply", proposal, "--permission", "write");
  const approve = ({ proposal }) => atTerminal(["approve", proposal], ["y", "ok"]);

  test("a proposal keeps to the profile that made it", async () => {
    const proposal = await under("staging", "preview", "--sql", BUMP);
    expect(proposal.target).toMatchObject({ profile: "staging", environment: "staging" });
    await approve(proposal);
    expect(await applyUnder("live", proposal)).toMatchObject(failure("invalid_request"));
    expect(await apply(original, proposal)).toMatchObject(failure("invalid_request"));
    expect(await applyUnder("staging", proposal)).toMatchObject({ code: "receipt", target: proposal.target });
  });

  test("one from a profile that can't write is applied under another, and approved for that one alone", async () => {
    const proposal = await under("reader", "preview", "--sql", BUMP);
    await approve(proposal);
    expect(await applyUnder("staging", proposal)).toMatchObject(failure("approval_required"));
    expect(await approve(proposal)).toMatch(/Profile +│ staging\nEnvironment +│ staging/);
    expect(await applyUnder("live", proposal)).toMatchObject(failure("invalid_request"));
    expect(await applyUnder("staging", proposal)).toMatchObject({ code: "receipt" });
  });

  test("an approval keeps to the --environment that was shown", async () => {
    const proposal = await preview(original);
    const applyIn = (name) =>
      run(original, "apply", proposal.proposal, "--permission", "write", "--policy", policy, "--environment", name);
    expect(await applyIn("staging")).toMatchObject(failure("approval_required"));
    await approve(proposal);
    expect(await applyIn("production")).toMatchObject(failure("invalid_request"));
    expect(await applyIn("staging")).toMatchObject({ code: "receipt" });
  });
});
