import { expect, test } from "vitest";
import { openMcp, withProfiles } from "../mcp/support.ts";
import { afpsql, openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const SHARED = "create table same (id int primary key); create view v as select 1 as n;";
const here = useDatabase(`${SHARED} create table t (a int not null, b text); create index on t (b);
  create table moved (x int, y int); create type mood as enum ('sad')`);
const there = useDatabase(`create table t (a bigint not null, b text); create table moved (y int, x int); ${SHARED}
  create schema extra`);

const env = () => ({
  OTHER: there.dsn,
  SAME: here.dsn,
  ...withProfiles({
    here: { dsn_secret: here.dsn },
    there: { dsn_secret: there.dsn },
    private: { dsn_secret: there.dsn },
  }),
});
const diff = async (...args) => (await afpsql(["--profile", "here", "inspect", "diff", ...args], { env: env() })).frame;

test.each([
  ["--against", "there"],
  ["--against-dsn-secret-env", "OTHER"],
])("%s gives each object that differs, with only the lines that do", async (...args) => {
  expect((await diff(...args)).rows).toMatchObject([
    { kind: "schema", name: "extra", change: "only_there", here: [] },
    { kind: "enum", name: "public.mood", change: "only_here", here: expect.arrayContaining(["label 'sad'"]) },
    { name: "public.moved", change: "reordered" },
    {
      name: "public.t",
      change: "differs",
      here: ["column a: integer not null", expect.stringContaining("t_b_idx")],
      there: ["column a: bigint not null"],
    },
  ]);
});

test("equal schemas give no rows, and what names nothing is an error", async () => {
  expect(await diff("--against-dsn-secret-env", "SAME")).toMatchObject({ code: "result", rows: [] });
  expect(await diff("--against", "there", "--schema", "typo")).toMatchObject({ sqlstate: "3F000" });
  expect(await diff("--against-dsn-secret-env", "UNSET")).toMatchObject({ code: "error" });
  expect(await diff()).toMatchObject({ error_code: "invalid_request" });
});

test("a pipe under a profile can't name a variable", async () => {
  const pipe = openPipe(["--profile", "here"], { env: env() });
  const frame = await pipe.send({ code: "inspect", action: "diff", against_dsn_secret_env: "OTHER" });
  expect(frame).toMatchObject({ error_code: "invalid_request" });
});

test("a model can name only a profile that is on offer", async () => {
  const { call } = await openMcp(["--profile", "here", "--profile", "there"], { env: env() });
  const diff = (fields) => call("inspect", { action: "diff", profile: "here", ...fields });
  expect((await diff({ against: "there" })).rows).toHaveLength(4);
  for (const fields of [{ against: "private" }, { against_dsn_secret_env: "OTHER" }]) {
    expect(await diff(fields)).toMatchObject({ error_code: "invalid_request" });
  }
});
