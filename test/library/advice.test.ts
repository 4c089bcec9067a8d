// What the library takes and refuses, and hints that its caller can follow.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../dist/index.js";
import { home } from "../support/afpsql.ts";
import { errorOf, useLibrary } from "./support.ts";

const { db, open } = useLibrary(`
  create table t (id int primary key, n int); insert into t values (1, 0), (2, 0);
  create table guarded (id int primary key, n int); insert into guarded values (1, 0), (2, 0);
  alter table guarded enable row level security, force row level security;
  create policy one on guarded using (id = 1)`);
const WRITE = { permission: "write" };

function file(name: string, text: string): string {
  writeFileSync(join(home, name), text);
  return join(home, name);
}

test("a stream's refusal to write doesn't ask for a permission", async () => {
  const { stream } = await open();
  expect((await errorOf(stream("delete from t returning *", [], WRITE).next())).hint).toMatch(/^A stream only reads/);
});

test("a capped reply doesn't advise stream_rows, and history takes a bigint key", async () => {
  const { query, history, inspect, preview, apply } = await open();
  await apply(await preview("update t set n = 1 where id = 1"), WRITE);
  await apply(await preview("update t set n = 1 where id = 2"), WRITE);
  const capped = { inline_max_rows: 1 };
  expect((await query("table t", [], capped)).hint).toMatch(/For every row, add out\.$/);
  expect((await history(capped)).hint).toMatch(/raise inline_max_rows or inline_max_bytes\.$/);
  expect((await inspect("tables", capped)).hint).toMatch(/raise inline_max_rows\.$/);
  const { rows } = await history({ table: "t", key: 1 });
  expect(rows).not.toEqual([]);
  for (const key of [1n, { id: 1n }]) expect((await history({ table: "t", key })).rows).toEqual(rows);
});

test("refusals in a transaction name no commit or rollback", async () => {
  const { transaction, preview } = await open();
  const sql = "update t set n = 5";
  const proposal = await preview(sql);
  await transaction(async (tx) => {
    expect((await errorOf(tx.apply(proposal))).hint).toBe("Call it outside transaction.");
    expect((await errorOf(tx.preview(sql, [], { rehearse: true }))).hint).toBe("Call it outside transaction.");
    expect((await errorOf(tx.rehearse(sql))).hint ?? "").not.toMatch(/send/i);
  }, WRITE);
  expect((await errorOf(transaction((tx) => tx.query(sql, [], WRITE)))).hint).toMatch(/^Give transaction/);
});

test.each([
  [new Map(), "Object.fromEntries"],
  [new Set(), "an array"],
  [undefined, "SQL NULL"],
  [() => 1, "a plain object"],
])("a parameter of %s is told what to pass", async (value, advice) => {
  expect((await errorOf((await open()).query("select $1", [value]))).hint).toContain(advice);
});

test("a preview names another kind of statement in words", async () => {
  const { preview } = await open();
  expect((await errorOf(preview("alter table t add x int"))).message).toContain("this is an ALTER TABLE statement");
});

test("a rehearsal that only its batches prevent says so", async () => {
  const role = `${db.name}_owner`;
  await db.rows(`create role ${role}; alter table guarded owner to ${role}`);
  onTestFinished(() => db.rows(`drop owned by ${role}; drop role ${role}`));
  const { query, preview } = await open();
  await query(`set role ${role}`, [], WRITE);
  const [sql, options] = ["update guarded set n = 1", { ...WRITE, rehearse: true }];
  expect((await errorOf(preview(sql, [], { ...options, in_batches: 1 }))).hint).toContain("leave out in_batches");
  expect((await preview(sql, [], options)).effect.row_count).toBe(1);
});

test("input and signal are taken where the page says", async () => {
  const opened = await open();
  const options = { input: [`i(n int)=${file("i.csv", "n\n4\n")}`] };
  expect((await opened.stream("table i", [], options).next().finally(opened.close)).value).toEqual({ n: 4 });
  const other = await open();
  for (const method of ["dry_run", "rehearse", "explain"])
    expect((await errorOf(other[method]("table i", [], options))).message).toContain("not input");
  expect((await errorOf(connect(db.dsn, { signal: AbortSignal.abort() }))).code).toBe("invalid_request");
});

test("apply refuses the rows of an action that reads", async () => {
  const actions = file(
    "actions.toml",
    'version = 1\n[actions.find]\ndescription = "Rows."\nsql = "select id from t"\n',
  );
  const { run, apply } = await open({ actions });
  const reply = await run("find");
  expect([reply.rows.length, reply.proposal]).toEqual([2, undefined]);
  expect((await errorOf(apply(reply, WRITE))).code).toBe("invalid_request");
});
