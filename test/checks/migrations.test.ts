// PostgreSQL is the oracle: a migration that runs must pass, and a name that it rejects must be a fault or a doubt.
import { describe, expect, test } from "vitest";
import { useDatabase } from "../support/database.ts";
import { isFault, SCHEMA, useQueue } from "./support.ts";
import { VALID } from "./valid-migrations.ts";

const db = useDatabase(SCHEMA);
const send = useQueue(db);
const dryRun = (statements) => send({ code: "dry_run", sql_file: [{ path: "m.sql", text: statements.join(";\n") }] });

/** The error of the first statement that fails when they are really run, with its number. */
async function reallyRun(statements) {
  await db.client.query("begin");
  try {
    for (const [index, sql] of statements.entries()) {
      const error = await db.client.query(sql).then(
        () => undefined,
        (error) => error,
      );
      if (error) return { statement: index + 1, sqlstate: error.code, message: error.message };
    }
    return undefined;
  } finally {
    await db.client.query("rollback");
  }
}

const statementsOf = (text) => text.trim().split(/;\n\s*/);

/** In each, the last statement fails. */
const WRONG = [
  "alter table nothing add column x int",
  "alter table people drop column nothing",
  "alter table people alter column nothing set not null",
  "alter table people add column x nothing",
  "alter table people add column x int default nothing()",
  "alter table people add check (nothing > 0)",
  "alter table people add unique (nothing)",
  "alter table people add foreign key (id) references notes (nothing)",
  "alter table people drop constraint nothing",
  "alter table people rename nothing to x",
  "alter table people disable trigger nothing",
  "alter table people owner to nobody_at_all",
  "alter table people set schema nowhere",
  "alter table people add column name text",
  "alter table if exists people drop column nothing",
  "alter table app.people drop column name",
  "alter type mood add value 'x' after 'nothing'",
  "alter function nothing() stable",
  "alter sequence people_id_seq owned by people.nothing",
  "create table people (x int)",
  "create table nowhere.t (x int)",
  "create table t (x int references nothing)",
  "create table t (x int, primary key (y))",
  "create table t (x text collate nothing)",
  "create table t as select nothing from people",
  "create table t (like notes, primary key (y))",
  "create function f() returns int language nothing as '1'",
  "create aggregate a(int) (sfunc = nothing, stype = int)",
  "create trigger t before update on people for each row when (old.nothing > 0) execute function touch()",
  "create policy p on people using (other.id > 0)",
  "create policy p on people using (current_balance > 0)",
  "create index on people (nothing)",
  "create index if not exists notes_by_person on nothing (id)",
  "create function f() returns nothing language sql as 'select 1'",
  "create index on people (id) where nothing",
  "create index on notes using gin (body gin_trgm_ops)",
  "create view v as select nothing from people",
  "create view v as select id + name from people",
  "create view named as select 1",
  "create trigger t after insert on people execute function nothing()",
  "create policy p on people using (nothing)",
  "comment on column people.nothing is 'x'",
  "grant select on nothing to public",
  "grant select (nothing) on people to public",
  "grant select on people to nobody_at_all",
  "truncate people, nothing",
  "drop view people",
  "drop type nothing",
  "drop trigger nothing on people",
  "drop schema nowhere",
  "set nothing = 1",
  "create table t (x int); insert into t (y) values (1)",
  "create table t (x int unique); insert into t values (1) on conflict (x) do update set x = excluded.y",
  "create table t (x int); update t set y = 1",
  "create table t (x int); select y from t",
  "create table t (x int); select t.name from t, people",
  "create table t (x int); select from t, nothing",
  "create table t (x int); select nothing(x) from t",
  "create table t (x int); create index on t (y)",
  "create table t (x int); create table t (y int)",
  "create table t (x int); select from people where id = 'x'",
  "create table t as select * from notes; select nothing from t",
  "alter table people add column x int; update people set y = x",
  "alter table people add column x int; update people set name = 'y' where id = 'y'",
  "alter table people drop column email; select email from people",
  "alter table people rename to folk; select from people",
  "alter table events drop column what; select what from events_2024",
  "drop table notes; select from notes",
  "drop table events; select from events_2024",
  "drop schema app cascade; select from app.people",
  "drop function twice; select twice(1)",
  "set search_path = app; select name from people",
  "create extension citext; select from nothing",
  "do $$ begin create table made (); end $$; select from nothing",
  "do $$ begin raise notice 'hello'; end $$; alter table people drop column hello",
  "select twice(1); select from nothing",
  "select compiled('a'); select from nothing",
  "update people set name = name; select from nothing",
  "select from tenants; select from nothing",
  "set statment_timeout = 0",
  "alter table people add column if not exists x nothing",
  "alter table people alter column nothing drop identity if exists",
  "alter table people drop column x, add column x int",
  "alter table people alter id set default nextval('nothing')",
  "create table t (x int default nextval('app.people_id_seq'::regclass))",
  "create table t (x int4range, exclude using gist (y with &&))",
  "create table t (x int4range, exclude using nothing (x with &&))",
  "create sequence s as nothing",
  "create table t (x int); insert into t values (1) on conflict on constraint nothing_at_all do nothing",
];

describe("a migration that runs passes its dry run", () => {
  test.each(Object.entries(VALID))("%s", async (_name, text) => {
    const statements = statementsOf(text);
    const frames = await dryRun(statements);
    expect(await reallyRun(statements)).toBeUndefined();
    expect(frames.filter(isFault)).toEqual([]);
    expect(frames).toHaveLength(statements.length);
  });
});

describe("a statement that PostgreSQL rejects is the fault, with the same SQLSTATE", () => {
  test.each(WRONG)("%s", async (text) => {
    const statements = text.split(/; (?!end)/);
    const frames = await dryRun(statements);
    const { statement, sqlstate } = await reallyRun(statements);
    expect(frames.filter(isFault)).toMatchObject([{ statement, sqlstate }]);
    expect(statement).toBe(statements.length);
  });
});

test.each([
  "cluster notes using nothing",
  "alter table notes cluster on nothing",
  "alter table notes replica identity using index nothing",
])("an unknown index is a fault: %s", async (sql) => {
  expect(await reallyRun([sql])).toMatchObject({ statement: 1 });
  expect(await dryRun([sql])).toMatchObject([{ message: 'relation "nothing" does not exist' }]);
});

test.each([
  "set constraints nothing immediate",
  "create table t (id serial); alter sequence if exists t_id_seq as nothing",
  "select pg_prewarm('notes'); select from nothing",
  "create extension tablefunc; select normal_rand(1, 1, 1); create index on people (nothing)",
  "do $$ begin execute 'select 1'; end $$; select from nothing",
  "do $$ begin drop table notes; end $$; select from notes",
  "drop table people cascade; select from named",
  "create table t (x int); drop index t_y_idx",
  "create table t as select 1 + 1; create index on t (y)",
  "alter type mood rename value 'sad' to 'low'; update people set mood = 'sad'",
  "create view v as select 1 + 1; create policy p on people using (exists (select y from v))",
  "drop operator === (int, int)",
])("what can't be ruled out is not called checked: %s", async (text) => {
  const statements = text.split(/; (?!end)/);
  expect(await reallyRun(statements)).toMatchObject({ statement: statements.length });
  expect((await dryRun(statements)).at(-1)).toMatchObject({ checked: "syntax", unchecked: expect.any(String) });
});
