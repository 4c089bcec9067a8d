/** Each runs on the schema in support.ts. A statement ends at a semicolon that ends a line. */
export const VALID = {
  "new tables and their generated names": `
    create table t (id serial primary key, parent int references t (id), x int check (x > 0), unique (x) include (parent));
    insert into t (x) values (1) on conflict (x) do update set x = excluded.x + t.x returning id as made;
    select setval('t_id_seq', 5), 't'::regclass, null::t;
    alter sequence t_id_seq restart;
    alter index t_pkey rename to t_main;
    alter table t drop constraint t_x_check, drop constraint t_main cascade;
    create index on t (lower(x::text)) with (fillfactor = 50, deduplicate_items = off);
    drop index t_lower_idx;
    create table u (like t including all, y text collate "C", primary key (x));
    select u.id, y, x as z, count(*) from u join t using (x) group by 1, 2, 3 order by z, count`,
  "changed columns": `
    alter table people add column age int, add constraint adult check (age >= 18);
    update people set age = 20 where age is null;
    insert into people values (9, 'n', 'e', 'sad', null, 30);
    alter table people rename column email to mail;
    select p.mail from people p;
    alter table notes alter column body type int using length(body);
    select body + 1 from notes;
    alter table notes drop column body, add column body date;
    insert into notes values (5, 1, '2024-01-01');
    alter table people validate constraint adult;
    comment on column people.age is 'years'`,
  "new keys": `
    create unique index one_body on notes (body);
    insert into notes (id, body) values (7, 'z') on conflict (body) do nothing;
    alter table notes add constraint body_key unique using index one_body;
    insert into notes (id, body) values (7, 'z') on conflict on constraint body_key do nothing;
    reindex index body_key;
    alter table notes rename constraint body_key to body_once;
    comment on index body_once is 'x'`,
  "a table swap": `
    create table people_new (like people including defaults);
    alter sequence people_id_seq owned by people_new.id;
    drop table people cascade;
    alter table people_new rename to people;
    alter sequence people_id_seq restart;
    create view named as select name from people;
    select name from named;
    create index people_pkey on people (id)`,
  partitions: `
    alter table events add column level int;
    select level from events_2024;
    create table events_old partition of events for values from (minvalue) to ('2024-01-01');
    insert into events_old (day, level) values ('2000-01-01', 1);
    create index by_level on events (level);
    comment on index events_2024_level_idx is 'x';
    alter table events detach partition events_2024;
    drop table events;
    select level from events_2024`,
  types: `
    alter type mood rename value 'sad' to 'low';
    update people set mood = 'low';
    alter type mood add value 'glad' after 'low';
    alter type pair add attribute c int;
    select (spot).c from people;
    create type span as range (subtype = int);
    select span(1, 2), span_multirange();
    create domain short as text check (length(value) < 5);
    alter domain short drop constraint short_check;
    alter domain positive rename constraint above_zero to above;
    alter domain positive drop constraint above;
    alter type mood rename to feeling;
    create table typed of pair (primary key (a));
    create table t (f feeling[], s short, p people)`,
  functions: `
    create function twice(s text) returns text language sql return s || s;
    select twice('a'::text);
    drop function if exists twice(date);
    drop function twice(text);
    select twice(1);
    drop function if exists people(int);
    create function label(p people, fallback people.name%type) returns text language sql begin atomic select coalesce(p.name, fallback) from notes where id = 1; end;
    create function size(people) returns int language sql return 1;
    select p.size from people p;
    alter function twice(int) rename to doubled;
    create aggregate total(int) (sfunc = int4pl, stype = int);
    select total(doubled(id)) from people;
    create procedure nothing() language sql as 'select 1';
    call nothing()`,
  "operators and casts": `
    create function same(mood, int) returns bool language sql return true;
    create operator === (leftarg = mood, rightarg = int, function = same);
    select from people where mood === 1`,
  "schemas and the search path": `
    set search_path = app;
    select login from people;
    create schema fresh;
    set local search_path to fresh, public;
    create table people (nick text);
    select nick from fresh.people;
    select pg_catalog.set_config('search_path', '', false);
    alter table public.notes set schema fresh;
    drop index fresh.notes_by_person;
    alter schema fresh rename to stale;
    select body from stale.notes;
    reset all;
    select name from people;
    create schema more create table t (n int) create view v as select n from t;
    select n from more.v`,
  "a base type": `
    create function word_in(cstring) returns word language internal immutable strict as 'textin';
    create function word_out(word) returns cstring language internal immutable strict as 'textout';
    create type word (input = word_in, output = word_out, like = text);
    create table t (words _word)`,
  "a function that the planner calls, on rows that come earlier": `
    insert into notes (id, body) values (3, 'new');
    select from people where id = note_id('new')`,
  "text search": `
    create text search dictionary stems (template = snowball, language = english);
    create text search configuration plain (copy = english);
    alter text search configuration plain alter mapping for word with stems;
    select to_tsvector('plain', body) from notes`,
  settings: `
    set datestyle = 'ISO, DMY';
    set statement_timeout = 0;
    select '31/12/2024'::date`,
  "code that creates": `
    do $$ begin create table made (id serial); alter table people add column extra int; end $$;
    alter table made add column n int;
    create index made_n on made (n);
    insert into made (n) select extra from people;
    alter sequence made_id_seq restart;
    drop index made_n`,
  "dynamic SQL in a function that another calls": `
    select make_log();
    insert into log (n) values (1)`,
  extensions: `
    create extension if not exists plpgsql;
    create extension citext;
    create extension pg_trgm;
    alter table people add column nick citext;
    create index on notes using gin (body gin_trgm_ops);
    select similarity(body, 'x') from notes;
    select body % 'x' from notes`,
  "views, rules, triggers and policies": `
    create view v (a) as select id, name::text, count(*), 1 + 1 from people group by 1;
    select a, name, count, "?column?" from v;
    create view w as select * from notes where id > 0 with local check option;
    create recursive view r (n) as select 1 union all select n + 1 from r where n < 3;
    create materialized view m as with c (k) as (select body from w) select k from c;
    refresh materialized view m;
    create or replace view named as select id, name, email from people;
    select email from named for update of named;
    create trigger t instead of insert on v for each row execute function touch();
    create trigger u before update of body on notes for each row when (old.body <> new.body) execute function touch();
    alter table notes disable trigger u;
    alter trigger touched on people rename to stamped;
    drop trigger stamped on people;
    create rule quiet as on delete to v do instead delete from people where id = old.a;
    create policy own on notes using (person_id in (select id from people where name = current_user));
    alter policy own on notes using (true);
    drop policy own on notes;
    select body into temp copied from notes;
    select g, body from copied, generate_series(1, 2) g`,
  "IF EXISTS and IF NOT EXISTS": `
    create table if not exists people (other int references nowhere);
    drop table if exists nothing, nowhere.nothing;
    alter table if exists nothing add column x nothing;
    alter table people drop column if exists nothing, add column if not exists name text;
    drop trigger if exists nothing on nothing;
    drop type if exists nothing;
    drop role if exists nobody_at_all;
    alter domain positive drop constraint if exists nothing;
    alter table people add column if not exists email nothing references nowhere, add if not exists age int;
    alter table people drop constraint if exists adult, add constraint adult check (age >= 18);
    alter table "Odd.Name" alter "Col" set not null`,
  "Django's deferred keys": `
    alter table notes add column editor_id int null constraint "notes_editor_fk" references people (id) deferrable initially deferred;
    set constraints "notes_editor_fk" immediate;
    set constraints public.notes_person_id_fkey, notes_editor_fk immediate;
    alter table notes drop constraint "notes_editor_fk"`,
  "sequences named in constants": `
    create sequence app."Counter" as integer;
    create table t (a int default nextval('APP."Counter"'), b int default nextval('public.people_id_seq'::regclass));
    create table u (id serial, twin int default currval('u_id_seq'), kinds regclass[] default '{notes}'::regclass[]);
    create sequence "odd-one";
    select nextval('odd-one');
    alter table t alter a set default nextval('u_id_seq'), alter b set default nextval('later'::text)`,
  "a trigger that creates": `
    insert into tenants values ('acme');
    select n from acme`,
  "a new trigger that creates": `
    create function keep() returns trigger language plpgsql as 'begin create table kept (n int); return null; end';
    create trigger keep after delete on notes execute function keep();
    with gone as (delete from notes) select;
    select n from kept`,
  roles: `
    create role afpsql_test_newcomer;
    grant select (name) on people to afpsql_test_newcomer, public;
    grant usage on all sequences in schema public to afpsql_test_newcomer;
    alter default privileges in schema app grant select on tables to afpsql_test_newcomer;
    set role afpsql_test_newcomer;
    select name from people;
    reset role`,
  "session statements and maintenance": `
    create table t (n int);
    declare c scroll cursor for select n from t;
    fetch 1 from c;
    close c;
    prepare p (int) as select n from t where n = $1;
    explain execute p (1);
    execute p (1);
    deallocate p;
    explain (costs off) select n from t;
    lock t in share mode;
    analyze t (n);
    cluster notes using notes_pkey;
    reindex table t;
    truncate t restart identity;
    listen x;
    notify x, 'y';
    unlisten *;
    set constraints all deferred;
    set time zone 'UTC';
    set session characteristics as transaction read write;
    show all;
    discard plans`,
  "rarer objects": `
    create foreign data wrapper w;
    alter foreign data wrapper w options (add a 'b');
    create server s foreign data wrapper w;
    alter server s version '1';
    create user mapping for current_user server s;
    alter user mapping for current_user server s options (add a 'b');
    create foreign table f (n int options (a 'b')) server s;
    create foreign table if not exists f (m int) server s;
    alter foreign table f add column k int, options (add a 'b');
    drop user mapping for current_user server s;
    create publication p for table notes;
    alter publication p add table people;
    alter publication p rename to q;
    drop publication q;
    create statistics st on id, (person_id + 1) from notes;
    alter statistics st set statistics 10;
    create collation exact from "C";
    alter collation exact refresh version;
    create conversion cv for 'LATIN1' to 'UTF8' from iso8859_1_to_utf8;
    create cast (mood as int) with inout;
    comment on cast (mood as int) is 'x';
    create access method tree type index handler bthandler;
    create operator family fam using tree;
    create operator class ops default for type int using tree family fam as operator 1 <, function 1 btint4cmp(int, int);
    alter operator family fam using tree add operator 2 <= (int, int);
    alter operator class ops using tree rename to ops2;
    create function on_ddl() returns event_trigger language plpgsql as 'begin end';
    create event trigger e on ddl_command_end execute function on_ddl();
    alter event trigger e disable;
    alter function twice set search_path = public;
    alter function twice depends on extension plpgsql;
    grant execute on function twice, touch() to public;
    grant usage on type mood to public;
    grant usage on language sql to public;
    comment on constraint above_zero on domain positive is 'x';
    alter type mood owner to current_user;
    create sequence sq as int owned by none;
    alter table notes alter id add generated always as identity (sequence name notes_seq);
    alter sequence notes_seq restart;
    alter table notes replica identity using index notes_pkey, cluster on notes_pkey, set (fillfactor = 50);
    alter table notes alter constraint notes_person_id_fkey deferrable, enable row level security;
    alter table all in tablespace pg_default owned by pg_monitor set tablespace pg_default`,
};
