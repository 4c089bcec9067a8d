import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { failure, reachOf } from "../previews/oracle.ts";
import { trigger } from "../previews/oversight.ts";
import { home } from "../support/afpsql.ts";
import { SCHEMA, SESSIONS, skippedIds, useBatches, VISIT } from "./support.ts";

const { shop, run, preview, apply, visits } = useBatches();
const STATE = join(home, ".local/state/afpsql");
mkdirSync(STATE, { recursive: true, mode: 0o700 });
const stateFiles = () => readdirSync(STATE).filter((name) => /-\w+\.(proposal|receipt)/.test(name));
const filesHolding = (text) =>
  readdirSync(STATE, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((path) => readFileSync(path, "utf8").includes(text));
const BONUS = "update account set visits = bonus from plan where account_id = id";
const COUNTER = trigger(
  "counted",
  "after update on account",
  "update total set visits = visits + new.visits - old.visits; return null",
);

beforeEach(() => shop.load(SCHEMA));

test.each([
  [VISIT, ""],
  ["update account set email = upper(email), id = id + 100 where id > 3", ""],
  [BONUS, ""],
  ["update account set note = 'x' where id > 99", ""],
  ["delete from account where id % 4 > 0", SESSIONS],
  ["insert into account select n, 1, 'a,\"b' from generate_series(31, 55) n", ""],
  ["update loose set n = n + 1", "create table loose as select n % 3 as n from generate_series(1, 25) n"],
  [
    "update event set day = day + 10",
    `create table event (id int, day int, primary key (id, day)) partition by range (day);
    create table early partition of event for values from (0) to (20); create table late partition of event default;
    insert into event select n, n from generate_series(1, 25) n`,
  ],
  ["update account set visits = id", COUNTER],
])("%s ends as the statement does, and is undone", async (sql, setup) => {
  await run(setup);
  const [original, real] = [await shop.dump(), await shop.really(sql)];
  const proposal = await preview(sql);
  expect(proposal).toMatchObject({
    in_batches: 10,
    batches: Math.ceil(real.count / 10) || 1,
    effect: { row_count: real.count },
  });
  const receipt = await apply(proposal);
  expect(receipt).toMatchObject({ row_count: real.count, skipped: 0 });
  expect(receipt.keys).toHaveLength(real.count);
  expect(await shop.dump()).toEqual(real.tables);
  expect(await shop.apply(proposal)).toMatchObject({ ...failure("already_applied"), receipt: receipt.receipt });
  if (real.count === 0) return;
  const undone = await shop.restore(receipt);
  expect(await shop.dump()).toEqual(original);
  expect(await shop.undo(receipt)).toMatchObject(failure("already_applied"));
  await shop.restore(undone);
  expect(await shop.dump()).toEqual(real.tables);
});

test("each batch is a transaction, and so is each of the undo", async () => {
  const sizes = async () =>
    (await shop.db.rows("select count(*)::int from account group by xmin::text order by 1")).map(({ count }) => count);
  const receipt = await apply(await preview(VISIT, { in_batches: 12 }));
  expect(await sizes()).toEqual([6, 12, 12]);
  await shop.restore(receipt);
  expect(await sizes()).toEqual([6, 12, 12]);
});

describe("rows that changed meanwhile are skipped and listed", () => {
  test.each([
    [VISIT, "update account set note = 'mine' where id = 7; delete from account where id = 25", [7, 25]],
    [VISIT, "update account set note = 'mine' where id between 11 and 20", [11, 12, 13, 14, 15, 16, 17, 18, 19, 20]],
    [BONUS, "update plan set bonus = 1 where account_id = 12; delete from plan where account_id = 13", [12, 13]],
    ["update account set email = 'v' || id", "insert into account values (99, 0, null, 'v14')", [14]],
    ["delete from account", "insert into session values (99, 4); update session set note = 'x' where id = 16", [4, 17]],
    ["insert into account select n, 0 from generate_series(31, 60) n", "insert into account values (44, 9)", [44]],
  ])("%s, after %s", async (sql, meanwhile, skipped) => {
    await run(SESSIONS);
    const proposal = await preview(sql);
    await run(meanwhile);
    const theirs = () => shop.db.rows(`select * from account where id in (${skipped}) order by id`);
    const [before, original] = [await theirs(), await shop.dump()];
    const receipt = await apply(proposal);
    expect(receipt).toMatchObject({ row_count: 30 - skipped.length, skipped: skipped.length });
    expect(skippedIds(receipt)).toEqual(skipped);
    expect(await theirs()).toEqual(before);
    await shop.restore(receipt);
    expect(await shop.dump()).toEqual(original);
  });

  test("in a batch whose rows are only counted", async () => {
    await run("insert into account select n, 0 from generate_series(31, 1200) n");
    const proposal = await preview(VISIT, { in_batches: 2000 });
    await run("update account set note = 'mine' where id = 2");
    const receipt = await apply(proposal);
    expect(receipt).toMatchObject({ row_count: 1199, skipped_rows: [{ key: { id: 2 } }], truncated: true });
    expect(receipt.keys.slice(0, 2)).toEqual([{ id: 1 }, { id: 3 }]);
    await shop.restore(receipt);
    expect(await visits()).toEqual({ 0: 1200 });
  });

  test("by an undo, before its preview and after", async () => {
    const receipt = await apply(await preview(VISIT));
    await run("update account set visits = 5 where id = 3; update account set note = 'kept' where id = 4");
    const undo = await shop.undo(receipt);
    expect(undo).toMatchObject({ skipped: 1, effect: { row_count: 29 } });
    await run("update account set visits = 5 where id = 23; update account set note = 'kept' where id in (5, 24)");
    expect(skippedIds(await apply(undo))).toEqual([3, 23]);
    expect(await visits()).toEqual({ 0: 28, 5: 2 });
    expect(await shop.db.rows("select from account where note = 'kept'")).toHaveLength(3);
  });

  test("but an altered table stops the apply", async () => {
    const proposal = await preview(VISIT);
    await run("alter table account alter visits type bigint");
    expect(await shop.apply(proposal)).toMatchObject(failure("state_changed"));
    expect(await visits()).toEqual({ 0: 30 });
  });
});

test.each([
  ["update account set place = place + 1", "", "take over each other's values"],
  [
    "update account a set visits = (select count(*) from account where visits = 0)",
    "",
    "reads other rows of public.account",
  ],
  ["insert into audit (account_id) select id from account", "", "a new row has no key"],
  ["insert into account values (1, 1) on conflict do nothing", "", "ON CONFLICT"],
  ["with gone as (delete from plan) update account set note = 'x'", "", "WITH clause"],
  [VISIT, "create rule also as on update to account do also insert into audit default values", "the rule also"],
  [
    "update account set visits = n from generate_series(1, 30) n where n = id or (id, n) = (10, 30)",
    "",
    "from two of them",
  ],
  [
    "delete from account",
    "alter table account add up int references account; update account set up = id - 1 where id > 1",
    "on its own",
  ],
  [
    "delete from account",
    "create table friend (a int references account on delete cascade, b int references account on delete cascade); insert into friend values (1, 30)",
    "one row of public.friend",
  ],
])("%s can't be split", async (sql, setup, reason) => {
  await run(setup);
  const files = stateFiles();
  const frame = await shop.preview(sql, { in_batches: 10 });
  expect(frame, shop.line).toMatchObject({
    ...failure("unsupported_statement"),
    error: expect.stringContaining(reason),
  });
  expect(stateFiles()).toEqual(files);
});

test.each([
  ["update account set email = 'v' || id % 29", "23505"],
  ["update account set visits = nullif(id, 29)", "23502"],
])("%s fails at the preview, whichever batch it would fail in", async (sql, sqlstate) => {
  expect(await shop.preview(sql, { in_batches: 10 })).toMatchObject({ code: "sql_error", sqlstate });
});

test("the effect is that of all batches, and only a limit that was given applies", async () => {
  await run(`${SESSIONS} insert into account select n, 0 from generate_series(31, 1200) n`);
  const proposal = await preview("delete from account", { in_batches: 500 });
  expect(proposal).toMatchObject({ effect: { row_count: 1200, complete: true }, detail: { truncated: true } });
  expect(reachOf(proposal)).toEqual(["session cascade 60"]);
  expect(await shop.preview(VISIT, { in_batches: 500, max_rows: 1100 })).toMatchObject(failure("too_many_rows"));
});

test("a batch can't be applied on its own", async () => {
  const { proposal } = await preview(VISIT);
  for (const name of [`${proposal}-1`, join(home, ".local/state/afpsql", `${proposal}-1.proposal.json`)]) {
    expect(await shop.apply({ proposal: name })).toMatchObject(failure("invalid_request"));
  }
});

test("with no undo, no batch's values stay", async () => {
  await run(`create table secret (id int primary key, email text);
    insert into secret select n, n || '@hidden.example' from generate_series(1, 25) n`);
  await shop.preview("delete from secret where mail = '24@hidden.example'");
  const proposal = await preview("delete from secret", { intent: "asked by 23@hidden.example" });
  expect(filesHolding("@hidden.example")).not.toEqual([]);
  expect(await apply(proposal, { no_undo: true })).toMatchObject({ row_count: 25, no_undo: true });
  expect(filesHolding("@hidden.example")).toEqual([]);
});
