import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { afpsql } from "../support/afpsql.ts";
import { startCluster } from "../support/cluster.ts";
import { connect, dsnWith } from "../support/database.ts";

let cluster;
let owner;
beforeAll(async () => {
  const rules = "host all postgres all trust\nhost all all all scram-sha-256\n";
  cluster = await startCluster({ prepare: ({ data }) => writeFileSync(join(data, "pg_hba.conf"), rules) });
  const admin = await connect(cluster.dsn);
  await admin.query("create role boss login password 'hunter2'; create role bot login password 'beep'");
  await admin.end();
  owner = dsnWith(cluster.dsn, { username: "boss", password: "hunter2" });
});
afterAll(() => cluster?.stop());

const logIn = async (args, env = {}) =>
  (await afpsql([...args, "--sql", "select current_user"], { env: { AFPSQL_DSN_SECRET: owner, ...env } })).frame;

test("another role is told that its password came from the connection string, and the advice works", async () => {
  for (const frame of [
    await logIn(["--user", "bot"]),
    await logIn([], { AFPSQL_USER: "bot" }),
    await logIn(["--user", "bot", "--dsn-secret", owner]),
  ]) {
    expect(frame).toMatchObject({
      reason: "password",
      hint: expect.stringMatching(/another role.*--password-secret-env/),
    });
    expect(JSON.stringify(frame)).not.toContain("hunter2");
  }
  const frame = await logIn(["--user", "bot", "--password-secret-env", "OWN"], { OWN: "beep" });
  expect(frame.rows).toEqual([{ current_user: "bot" }]);
});

test("a password that is just wrong is not blamed on another role", async () => {
  for (const frame of [
    await logIn(["--user", "bot", "--password-secret", "wrong"]),
    await logIn(["--user", "boss"], { AFPSQL_DSN_SECRET: dsnWith(owner, { password: "wrong" }) }),
  ])
    expect(frame).toMatchObject({ reason: "password", hint: expect.stringContaining("Check the user and password") });
});
