import { afterAll } from "vitest";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { openQueue } from "../support/in-process.ts";

export const SCHEMA = `
  create type mood as enum ('sad', 'fine');
  create domain positive as int constraint above_zero check (value > 0);
  create type pair as (a int, b int);
  create table people (id serial primary key, name varchar(20) not null, email text unique, mood mood, spot pair);
  create table notes (id int primary key, person_id int references people on delete cascade, body text);
  create index notes_by_person on notes (person_id);
  create view named as select id, name from people;
  create table events (day date not null, what text) partition by range (day);
  create table events_2024 partition of events for values from ('2024-01-01') to ('2025-01-01');
  create function twice(n int) returns int language sql return n * 2;
  create function touch() returns trigger language plpgsql as 'begin return new; end';
  create trigger touched before update on people for each row execute function touch();
  create function make_table(name text) returns void language plpgsql as $$ begin execute format('create table %I (n int)', name); end $$;
  create function make_log() returns void language plpgsql as $$ begin perform make_table('log'); end $$;
  create function note_id(wanted text) returns int stable language plpgsql as 'declare n int; begin select id into strict n from notes where body = wanted; return n; end';
  create table tenants (name text);
  create function provision() returns trigger language plpgsql as 'begin perform make_table(new.name); return new; end';
  create trigger provision after insert on tenants for each row execute function provision();
  create function compiled(text) returns text language c as '$libdir/fuzzystrmatch', 'soundex';
  create extension pg_prewarm;
  create schema app;
  create table app.people (login text);
  create table "Odd.Name" ("Col" int);
  insert into people (name) values ('a'), ('b');
  insert into notes values (1, 1, 'x'), (2, 1, 'y');
`;

export const sqlFile = (lines, name = "migration.sql") => tempFile(name, [lines].flat().join(";\n"));

export const commandLine = (db) => (args, options) => afpsql(["--dsn-secret", db.dsn, ...args], options);

export const isFault = (frame) => frame.code !== "dry_run";

/** Sends requests from within the test's process, for tables of cases too long to start the binary for each. */
export function useQueue(db) {
  const { queue, send } = openQueue(db.dsn);
  afterAll(() => queue.close());
  return ({ code, action, options, ...inputs }) => send(action ? `${code} ${action}` : code, inputs, options);
}
