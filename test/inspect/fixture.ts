// A schema with one of everything awkward, and a role that can only SELECT from it.
import { afterAll, beforeAll } from "vitest";
import { encodeJson } from "../../src/protocol/json.ts";
import { useQueue } from "../checks/support.ts";
import { afpsql } from "../support/afpsql.ts";
import { dsnWith, uniqueName, useDatabase } from "../support/database.ts";

export const LIBRARY = `
  create type mood as enum ('calm', 'it''s fine');
  create domain year as integer check (value > 0);
  create type place as (shelf text, slot smallint);
  create table author (
    id integer generated always as identity primary key,
    name varchar(80) not null,
    email text unique,
    mentor_id integer references author on delete set null,
    moods mood[]
  );
  comment on table author is 'People who
    write';
  comment on column author.email is 'Where RÉSUMÉS go, 100% of them';
  create table book (
    id serial primary key,
    author_id integer not null references author on update cascade on delete restrict,
    dropped text,
    title text not null default 'untitled',
    price numeric(6, 2) constraint priced check (price > 0),
    doubled numeric generated always as (price * 2) stored,
    published year,
    kept place,
    seen timestamptz(3),
    tone mood
  );
  alter table book drop column dropped;
  create index book_author on book (author_id);
  create unique index book_cheap_title on book (title) where price < 5;
  create table blurb (book_id integer primary key references book, body text);
  create table edition (book_id integer references book, number integer, primary key (number, book_id));
  create table copy (n integer not null, b integer not null, foreign key (b, n) references edition (book_id, number));
  create table loan (day date primary key, book_id integer not null references book) partition by range (day);
  do $$ begin
    for n in 0..364 loop
      execute format('create table loan_%s partition of loan for values from (%L) to (%L)', n, date '2024-01-01' + n, date '2024-01-02' + n);
    end loop;
  end $$;
  create table fine (day date references loan);
  create view titles as select id, title from book;
  create materialized view shelf_count as select count(*) as books from book;
  comment on materialized view shelf_count is 'Counted nightly';
  create foreign data wrapper nowhere;
  create server afar foreign data wrapper nowhere;
  create foreign table remote_stock (isbn text not null) server afar;
  create table "Case" ("Upper" integer primary key);
  create table "case" (lower integer);
  create table "a.b" ();
  create schema "Odd.Schema";
  create table "Odd.Schema"."say ""hi""" ("the key" integer references "Case");
  create schema archive;
  create table archive.book (original integer references public.book);
  create table archive.invoices (total numeric);
  create function archive.late_fee(days integer) returns numeric language sql immutable return days * 0.5;
  create function touch() returns trigger language plpgsql as 'begin return new; end';
  create trigger touched before update on book for each row execute function touch();
  alter table book enable row level security;
  create policy affordable on book for select using (price < 100);
`;

/** Gives the last frame of an inspect request, as a client reads it. */
export const inspector = (send) => async (action, fields) =>
  JSON.parse(encodeJson((await send({ code: "inspect", action, ...fields })).at(-1)));

/** `db.inspect` and `db.run`, which starts the binary, act as a role that can only SELECT. */
export function useInspected(setup) {
  const db = useDatabase(setup);
  db.reader = uniqueName("reader");
  db.readerDsn = dsnWith(db.dsn, { username: db.reader, password: "secret" });
  db.run = (...args) => afpsql(["--dsn-secret", db.readerDsn, "inspect", ...args]);
  db.inspect = inspector(useQueue({ dsn: db.readerDsn }));
  beforeAll(async () => {
    await db.client.query(`create role ${db.reader} login password 'secret'`);
    for (const { name } of await db.rows(
      "select oid::regnamespace::text as name from pg_namespace where oid > 16383 or nspname = 'public'",
    )) {
      await db.client.query(
        `grant usage on schema ${name} to ${db.reader}; grant select on all tables in schema ${name} to ${db.reader}`,
      );
    }
  });
  afterAll(() => db.client.query(`drop owned by ${db.reader}; drop role ${db.reader}`));
  return db;
}
