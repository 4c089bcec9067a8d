// No trigger is skipped: what a read can't foresee is refused, and the rest ends as PostgreSQL would have it.
import { beforeEach, expect, test } from "vitest";
import { failure, usePreviews, warningsOf } from "./oracle.ts";

const shop = usePreviews();
const run = (sql) => shop.db.client.query(sql);
const trigger = (when, body, each = "row") =>
  run(`create function fired() returns trigger language plpgsql as $$ begin ${body}; end $$;
    create trigger fired ${when} for each ${each} execute function fired()`);
const REFUSAL = failure("unsupported_statement");

beforeEach(() =>
  shop.load(`
    create table member (id serial primary key, email text unique, pw text, seen date);
    create table mirror (pw text);
    insert into member (email, pw) values ('ada@example.com', 'old'), ('bob@example.com', 'old');`),
);

const BODIES = {
  hashes: "select md5(new.pw) into new.pw; return new",
  validates: "if length(new.pw) < 8 then raise 'too short'; end if; return new",
  "renames a duplicate":
    "if exists (select from member where email = new.email) then new.email := new.email || '-2'; end if; return new",
  lowers: "new.email := lower(new.email); return new",
};

test.each(Object.entries(BODIES))("a BEFORE INSERT trigger that %s", async (_, body) => {
  await trigger("before insert on member", body);
  const rows = "insert into member (email, pw) values ('ada@example.com', 'plain'), ('BOB@example.com', 'plain')";
  for (const sql of [
    `${rows} on conflict (email) do update set pw = excluded.pw`,
    `${rows} on conflict do nothing`,
    `with added as (${rows} returning pw) insert into mirror table added`,
  ]) {
    expect(await shop.preview(sql), sql).toMatchObject(REFUSAL);
  }
  if (shop.db.major < 15) return;
  await shop.agrees(
    `merge into member m using (values (1, 'x'), (7, 'CY@example.com')) v(id, email) on v.id = m.id
      when matched then update set pw = 'plain' when not matched then insert (email, pw) values (v.email, 'long enough')`,
    { undoes: false },
  );
});

test("a duplicate that a trigger renames is no failure", async () => {
  await trigger("before insert on member", BODIES["renames a duplicate"]);
  const frame = await shop.agrees("insert into member (email) values ('ada@example.com')", { undoes: false });
  expect(warningsOf(frame)).toContain("trigger");
});

const UPSERT =
  "insert into member (email, pw) values ('ada@example.com', 'new'), ('cy@example.com', 'new') on conflict (email) do update set";

test("BEFORE UPDATE and AFTER triggers fire for an upsert's rows", async () => {
  await trigger("before update on member", BODIES.hashes);
  await run(`create function copy() returns trigger language plpgsql as $$ begin insert into mirror values (tg_op || new.pw); return null; end $$;
    create trigger copy after insert or update on member for each row execute function copy()`);
  await shop.agrees(`${UPSERT} pw = excluded.pw`, { undoes: false });
});

test("a statement's trigger may clear the way", async () => {
  await trigger("before insert on member", "delete from member; return null", "statement");
  expect(await shop.preview(`${UPSERT} pw = excluded.pw`)).toMatchObject(REFUSAL);
});

test("a stamp doesn't stop an upsert, unless the upsert reads it", async () => {
  await trigger("before insert or update on member", "new.seen := now(); return new");
  await shop.agrees(`${UPSERT} pw = excluded.pw, seen = excluded.seen`, { undoes: false });
  expect(await shop.preview(`${UPSERT} pw = excluded.seen`)).toMatchObject(REFUSAL);
  await run("create unique index on member (seen, pw, id)");
  expect(await shop.preview("insert into member (email) values ('x') on conflict do nothing")).toMatchObject(REFUSAL);
});

test.each([
  `create function public.now() returns date language sql as 'insert into mirror values (null) returning current_date';
    alter function fired set search_path = public, pg_catalog`,
  "create domain past as date check (value < '2000-01-01'); alter table member alter seen type past",
  `drop trigger fired on member; create function moddatetime() returns trigger language plpgsql as $$ begin raise 'no'; end $$;
    create trigger fired before insert on member execute function moddatetime('seen')`,
])("a trigger that only looks like a stamp is not taken for one: %s", async (twist) => {
  await trigger("before insert on member", "new.seen := now(); return new");
  await run(twist);
  expect(await shop.preview(`${UPSERT} pw = excluded.pw`)).toMatchObject(REFUSAL);
});

test("rows that a trigger may keep are not passed on", async () => {
  await trigger("before delete on member", "return null");
  expect(
    await shop.preview("with d as (delete from member returning 1) insert into mirror select 'x' from d"),
  ).toMatchObject(REFUSAL);
});

test("a MERGE fires a column's trigger for the rows of every clause", async () => {
  if (shop.db.major < 15) return;
  await trigger("before update of pw on member", BODIES.hashes);
  const merge = (second) => `merge into member m using (values (1), (2)) v(id) on v.id = m.id
    when matched and m.id = 1 then update set pw = 'new' when matched then update set ${second}`;
  expect(await shop.preview(merge("seen = null"))).toMatchObject(REFUSAL);
  await shop.agrees(merge("pw = 'other'"), { undoes: false });
});

test("a partitioned index that isn't valid yet is no arbiter", async () => {
  await run(`create table part (id int, n int) partition by list (id);
    create table part_1 partition of part for values in (1);
    create unique index on only part (id)`);
  expect(await shop.agrees("insert into part values (1) on conflict (id) do nothing")).toMatchObject({
    sqlstate: "42P10",
  });
  await run("alter table only part add constraint by_n unique (id, n)");
  expect(await shop.agrees("insert into part values (1) on conflict on constraint by_n do nothing")).toMatchObject({
    sqlstate: "42P10",
  });
});

test("an upsert on a table whose rows all live in its children is refused", async () => {
  await run(`create table reading (at int primary key, n int);
    create table chunk (primary key (at)) inherits (reading); insert into chunk values (1, 1)`);
  expect(await shop.preview("insert into reading values (1, 2) on conflict (at) do update set n = 2")).toMatchObject(
    REFUSAL,
  );
});
