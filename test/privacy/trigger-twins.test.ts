// A trigger's code tells nothing by what surrounds it: settings, sequences, partitions, and a schema that the caller changes.
import { expect, test } from "vitest";
import { trigger } from "../previews/oversight.ts";
import { useDatabase } from "../support/database.ts";
import { normalizer, openSession, ROWS, RULES, SHOP, WRITE } from "./write-support.ts";

const db = useDatabase();

const UPDATE = "update public.users set status = 'x' where id = 1";
const LOG = "insert into sessions (token) values (old.name)";
const after = (body, options = "") => trigger("t", "after update on users", `${body}; return null`, { options });
const ifRich = (body, options = "") => after(`if old.salary > 770005 then ${body}; end if`, options);
const DEFERRED = `create function t() returns trigger language plpgsql as $$ begin ${LOG}; return null; end $$;
  create constraint trigger t after update on users initially deferred for each row execute function t()`;
const PEOPLE = `create table people (id int, name text) partition by list (id);
  create table people_1 partition of people for values in (1);
  insert into people select id, name from users where id = 1;
  ${trigger("t", "after update on people", "insert into notes (body) values (old.name); return null")}`;
const READS_NOTES = ifRich("perform lower(body) from notes");
const COPY = "insert into notes (body) values (old.name)";
const RETYPE = ["alter table users drop visits", "alter table users add visits text", UPDATE];
const BY_DEFAULT = `create function noted() returns boolean language plpgsql as
    'begin return exists (select from public.notes where lower(body) = ''one''); end';
  alter table sessions add is_noted boolean default noted();
  ${ifRich("insert into public.sessions (token) values (old.name)", "security definer")}`;

test.each([
  ["a null in a RAISE's option", after("raise exception 'no' using detail = old.ssn"), [UPDATE]],
  ["a variable that is NOT NULL", after("declare v text not null := old.ssn; begin end"), [UPDATE]],
  ["a null key", after("perform jsonb_build_object(old.ssn, 1)"), [UPDATE]],
  ["a setting that isn't there", ifRich("perform current_setting('app.who')"), [UPDATE]],
  ["currval", ifRich("perform currval('sessions_id_seq')"), [UPDATE]],
  [
    "overflow",
    after("perform case when old.salary > 770005 then new.visits else 0 end + 1"),
    ["update users set visits = 2147483647 where id = 1"],
  ],
  ["the search path", ifRich(LOG), ["begin", "set local search_path = ''", UPDATE]],
  [
    "the search path and a function",
    `create function f() returns int language sql return 1; ${ifRich("perform f()")}`,
    ["begin", "set local search_path = ''", UPDATE],
  ],
  ["a dropped table", READS_NOTES, ["drop table notes", UPDATE]],
  ["a column's type", READS_NOTES, ["alter table notes alter body type int using 1", UPDATE]],
  ["a column's type in its own table", ifRich("perform md5(new.changed_at::text), new.visits < 1"), RETYPE],
  [
    "a column's type, where a wider write would be refused",
    ifRich("perform new.visits < 1").replace("if old", `if new.cap <> old.cap then ${COPY}; end if; if old`),
    RETYPE,
  ],
  [
    "a column's type in a hidden table's default",
    BY_DEFAULT,
    ["alter table notes alter body type int using 1", UPDATE],
  ],
  [
    "a lock that a hidden table's default takes",
    BY_DEFAULT,
    ["begin", UPDATE, "select count(*) from pg_locks where relation = 'notes'::regclass"],
  ],
  [
    "a dropped type",
    `create type mood as enum ('ok'); ${ifRich("perform null::public.mood")}`,
    ["drop type mood", UPDATE],
  ],
  [
    "a type of the same name",
    `create type mood as enum ('ok'); ${ifRich("perform 'ok'::mood")}`,
    ["create type pg_temp.mood as enum ()", UPDATE],
  ],
  ["a table with a type's name", ifRich("perform 'ok'::text"), ["create temp table text (id int)", UPDATE]],
  ["a table of the same name", READS_NOTES, ["create temp table notes (id int)", UPDATE]],
  [
    "a table that is made before the commit",
    DEFERRED,
    [
      "begin",
      UPDATE,
      "create schema own",
      "create table own.sessions (token text)",
      "set local search_path = own",
      "commit",
      "table own.sessions",
    ],
  ],
  [
    "a shared sequence",
    `alter table sessions alter id set default nextval('notes_id_seq'); select setval('notes_id_seq', 99); ${ifRich(LOG)}`,
    [UPDATE, "insert into notes default values returning id"],
  ],
  [
    "a row lock",
    after("perform from notes where id = 1 and old.salary > 770005 for update"),
    [UPDATE, "select xmax::text = '0' from notes"],
  ],
  ["a partition", PEOPLE, ["update people_1 set id = 1", "table notes"]],
  [
    "a partition whose parent's trigger is off",
    `${PEOPLE}; alter table people disable trigger t; alter table people_1 enable trigger t`,
    ["update people set id = 1", "table notes"],
  ],
  [
    "a lookup column",
    after("if old.id = 1 then update users set email = old.name where id = 2; end if"),
    [UPDATE, "select id from users where email = 'SECRET 1'"],
  ],
  [
    "a rule's row count",
    "create rule r as on update to notes do instead update sessions set token = null where user_id = old.id",
    ["update notes set body = 'x'"],
  ],
  [
    "a table's lock",
    READS_NOTES,
    ["begin", UPDATE, "select count(*) from pg_locks where relation = 'notes'::regclass"],
  ],
  ...["cmin", "notes.cmax", "cmin(notes)", "(notes).cmin"].map((number) => [
    `a command's number as ${number}`,
    ifRich(LOG),
    ["begin", UPDATE, "insert into notes default values", `select ${number}::text from notes`],
  ]),
  [
    "a command's number in a new type",
    ifRich(LOG),
    [
      "create table own_notes (body text)",
      "begin",
      UPDATE,
      "insert into own_notes default values",
      "alter table own_notes alter body type text using cmin",
      "table own_notes",
    ],
  ],
  [
    "a masked column that is generated from a clear one",
    `create table people (id int, label text, name text generated always as (label) stored);
      ${after("insert into people (id, label) values (1, new.status)")}`,
    ["update users set status = 'SECRET 1' where id = 1", "select count(*) from people join users using (name)"],
  ],
  [
    "a missing privilege",
    `grant usage on schema public to pg_monitor; grant all on users to pg_monitor; ${ifRich(LOG)}`,
    ["begin", "set local role pg_monitor", UPDATE],
  ],
  [
    "a domain within a domain",
    `create function f(t text) returns boolean language sql as 'select exists (select from users where name = t)';
    create domain known as text check (f(value)); create domain alias as known; alter table users add friend alias[]`,
    ["update users set friend = '{SECRET 1}' where id = 2"],
  ],
])("a trigger tells nothing through %s", async (_, setUp, statements) => {
  const said = [];
  for (const secrets of ["name = 'SECRET 1', ssn = null, salary = 770001", "name = 'SECRET 9', salary = 770009"]) {
    await db.rows(`drop schema if exists public, own cascade; create schema public; ${SHOP} ${ROWS}
      update users set ${secrets} where id = 1;
      delete from sessions using users where users.id = user_id and ssn is null; ${setUp}`);
    const rules = RULES.replace('"sessions"', '"public.sessions"').replace('"users.name"', '"*.name"');
    const agent = openSession(db.dsn, rules);
    for (const sql of statements)
      await (/^(begin|commit)$/.test(sql)
        ? agent.send(sql, {}, sql === "begin" ? WRITE : undefined)
        : agent.write(sql));
    await agent.send("rollback");
    agent.said.pop();
    said.push(agent.said.map(normalizer()));
  }
  expect(said[1]).toEqual(said[0]);
});
