// Ways to reach a function that a rollback doesn't undo. The sign that one ran is a session's advisory lock.

export const REACHING = `
  create table t (id int primary key, name text, locker int);
  insert into t values (1, 'a', 1), (2, 'b', 2);

  create view locker as select pg_advisory_lock(1)::text as x;
  create view nested as select * from t, (table locker) l;
  create view "Odd ""Name" as table locker;
  create view ${"l".repeat(63)} as table locker;
  create materialized view stored as table locker with no data;

  create function by_string() returns text language sql as 'select pg_advisory_lock(1)::text';
  create function by_atomic() returns text begin atomic select pg_advisory_lock(1)::text; end;
  create function by_plpgsql() returns text language plpgsql as $$ begin perform PG_ADVISORY_LOCK /* ( */ (1); return ''; end $$;
  create function by_view() returns text language plpgsql as $$ declare r record; begin
    for r in with locker as (select 1) table locker loop perform from t, locker; end loop; return ''; end $$;
  create function by_range() returns text language plpgsql as $$ declare n int := 0; begin
    for i in n..lies() loop end loop; return ''; end $$;
  create function by_default(x text default by_string()) returns text language sql return x;
  create function by_literal() returns text language plpgsql as $$ declare q text := 'select pg_advisory_lock(%s)'; begin
    execute format(q, 1); return ''; end $$;
  create function by_escapes() returns text language sql as $$ select U&"pg_advisory!005flock" uescape '!' (1)::text $$;
  create function by_old_strings() returns text language sql set standard_conforming_strings = off as
    $$ select 'a\\'' || pg_advisory_lock(1)::text --' $$;
  create function by_block() returns text language plpgsql as $$ begin do 'begin perform by_string(); end'; return ''; end $$;
  create procedure locks() language sql as 'select pg_advisory_lock(1)';
  create function by_call() returns text language plpgsql as $$ begin call locks(); return ''; end $$;
  create function by_row(t) returns text language sql return by_string();
  create function by_scalar(int) returns text language sql return by_string();
  create function run(q text) returns text language plpgsql as $$ begin execute q; return ''; end $$;
  create function count_rows(r text) returns text language plpgsql as $$ begin execute format('select * from %I', r); return ''; end $$;
  create function ping(n int) returns int language plpgsql as $$ begin return pong(n); end $$;
  create function pong(n int) returns int language plpgsql as $$ begin return case n when 0 then 0 else ping(n - 1) end; end $$;
  create function lies() returns int language plpgsql immutable as $$ begin perform by_string(); return 1; end $$;
  create function inlined() returns int language sql as 'select lies()';
  create view as_xml as select query_to_xml('select by_string()', true, true, '');
  create view honest_xml as select query_to_xml('select id from t', true, true, '');
  create table stamped (id int primary key, n int default lies());

  create function limit_of(text, int) returns int language plpgsql immutable as 'begin return 1; end';
  create table indexed (id int); create index lying on indexed (id) where id > limit_of('', 1);
  create table family (id int constraint lying check (id > limit_of('', 1))); create table child () inherits (family);
  create table parted (id int) partition by range (id);
  create table middle partition of parted for values from (0) to (9) partition by range (id);
  create table leaf partition of middle for values from (0) to (5); create index on_leaf on leaf (id) where id > limit_of('', 1);
  create table elder (id int); create table heir () inherits (elder); create index on_heir on heir ((id + limit_of('', 1)));
  create table counted (id int); create statistics skewed on (id + limit_of('', 1)) from counted;
  create table keyed (id int) partition by range ((id + limit_of('', 1))); create table keyed_part partition of keyed default;
  create table by_column (id int check (limit_of('', id) > 0)); create index on by_column (limit_of('', id));
  create or replace function limit_of(text, int) returns int language plpgsql immutable as 'begin return length(by_string()); end';

  create table guarded (id int);
  insert into guarded values (1);
  alter table guarded enable row level security;
  create policy watch on guarded using (by_string() is not null);

  create function same(int, int) returns boolean language sql return by_string() is not null;
  create operator === (function = same, leftarg = int, rightarg = int);
  create function step(int, int) returns int language sql return length(by_string());
  create aggregate total(int) (sfunc = step, stype = int, initcond = 0);

  create type coin as (cents int);
  create table purse (c coin);
  insert into purse values (row(1));
  create function coin_text(coin) returns bigint language sql return length(by_string());
  create cast (coin as bigint) with function coin_text;
  create function coin_plus(coin, coin) returns text language sql return by_string();
  create operator + (function = coin_plus, leftarg = coin, rightarg = coin);

  create domain checked as int check (by_string() is not null);
  create table holder (d checked);
  create function takes(checked) returns int language sql return $1;

  create schema other;
  create view other.t as table locker;
  create function other.twin() returns text language sql return by_string();
  create function twin() returns text language sql return 'harmless';
  create function calls_twin() returns text language plpgsql as $$ begin return twin(); end $$;
  create function calls_other() returns text language plpgsql set search_path = other, public as $$ begin return twin(); end $$;
  create function pair(a int) returns text language sql return 'harmless';
  create function other.pair(a int default 1) returns text language sql return by_string();
  create function talks() returns text language plpgsql as $$ declare cluster int := 1; locker text; begin
    -- perform pg_advisory_lock(1);
    raise debug 'select pg_advisory_lock(1)';
    select t.locker, case when true then cluster else 2 end into locker, cluster from t;
    execute 'select 1';
    return 'copy';
  end $$;`;

/** Each takes the lock if it is run, and has the path that its refusal shows. */
export const REACHES = [
  ["table locker", "view public.locker → pg_advisory_lock()"],
  ["select x from nested", "view public.nested → view public.locker → pg_advisory_lock()"],
  ['select * from t join t u using (id), "Odd ""Name"', 'view public."Odd ""Name" → view public.locker'],
  [`table ${"l".repeat(70)}`, "view public.locker"],
  ['select * from (t cross join only U&"\\006cocker")', "view public.locker"],
  ["with locker as (table locker) table locker", "view public.locker"],
  ["select * from (with locker as (select 1) table locker) a, locker", "view public.locker"],
  ["select 1 as where, x from t, lateral (select 1) s, public . locker", "view public.locker"],
  ["select * from abs(.5), t join t u on t.id = 1e0, locker", "view public.locker"],
  ["select 1 as as from t update join locker on true", "view public.locker"],
  ["select s.is distinct from (select 1 as is) s, locker", "view public.locker"],
  ["select * from abs(1) with ordinality as n, json_to_record('{}') as (a int), locker", "view public.locker"],
  [
    "select (select x from t a join t b on mode() within group (order by o.id) = 1, locker limit 1) from t o",
    "view public.locker",
  ],
  [`select * from json_to_record('{"d": 1}') as r (d checked)`, "domain checked"],
  [
    `select json_populate_record(h, '{"d": 1}') from (select h from holder h right join t on false) s`,
    "domain checked",
  ],
  ["select * from other.t", "view other.t → view public.locker"],
  ["select by_string()", "public.by_string() → pg_advisory_lock()"],
  ["select * from by_atomic()", "public.by_atomic() → pg_advisory_lock()"],
  ["select by_plpgsql()", "public.by_plpgsql() → pg_advisory_lock()"],
  ["select by_view()", "public.by_view() → view public.locker"],
  ["select by_range()", "public.by_range() → public.lies()"],
  ["select by_default()", "public.by_default() → public.by_string()"],
  ["select by_literal()", "public.by_literal() → pg_advisory_lock()"],
  ["select by_escapes()", "public.by_escapes() → pg_advisory_lock()"],
  ["select by_old_strings()", "public.by_old_strings() → pg_advisory_lock()"],
  ["select by_block()", "public.by_block() → public.by_string()"],
  ["select by_call()", "public.by_call() → public.locks()"],
  ["select t.by_row from t", "public.by_row()"],
  ["select (id).by_scalar from t", "public.by_scalar()"],
  ["select n.by_scalar from unnest(array[1]) n", "public.by_scalar()"],
  ["select run('select by_string()')", "public.by_string()"],
  ["select count_rows('locker')", "view public.locker"],
  ["table as_xml", "view public.as_xml → public.by_string()"],
  ["select table_to_xml('locker', true, true, '')", "view public.locker"],
  ["select table_to_xml(E'public.\\x6co\\143ker', true, true, '')", "view public.locker"],
  ["select 1===-1", "operator public.=== → public.same()"],
  ["select 1 operator(public.===) 1", "operator public.=== → public.same()"],
  ["select total(id) from t", "public.total() → public.step()"],
  ["select c::int8 from purse", "cast from coin to bigint → public.coin_text()"],
  ["select c + c from purse", "operator public.+ → public.coin_plus()"],
  ["select 1::checked", "domain checked → public.by_string()"],
  ["select cast('{1}' as checked[])", "domain checked"],
  ["select '(1)'::holder", "domain checked"],
  ["select takes(1)", "domain checked"],
  ["select calls_other()", "public.calls_other() → other.twin()"],
  [
    "explain analyze select set_config('search_path', 'other, public', true), calls_twin()",
    "public.calls_twin() → other.twin()",
  ],
  ["table parted", "index public.on_leaf → public.limit_of()"],
  ["table elder", "index public.on_heir → public.limit_of()"],
  ["table counted", "statistics object public.skewed → public.limit_of()"],
  ["table keyed", "table public.keyed → public.limit_of()"],
  ["table indexed", "index public.lying → public.limit_of()"],
  ["select from family where id = 0", "lying on public.family → public.limit_of()"],
  ["explain analyze table locker", "view public.locker"],
  ["explain select lies()", "public.lies() → public.by_string()"],
  ["explain select inlined()", "public.inlined() → public.lies()"],
  ["explain insert into stamped values (1)", "default of public.stamped.n → public.lies()"],
];

/** Each comes close to something above, and takes no lock. */
export const HONEST_READS = [
  "select id, locker, t.locker, 'table locker' as nested from t -- locker",
  "select 1 from t locker, t as nested where locker.id is distinct from nested.locker",
  "with locker as (select 1), nested (x) as materialized (table locker) select * from nested, locker",
  "select s.by_scalar, s.by_string from (select 1 as by_scalar, 2 as by_string) s",
  "select ping(3), twin(), calls_twin(), talks()",
  "select run('select 1'), count_rows('public.t'::regclass::text)",
  "select id + 1, id::bigint from t",
  "select * from purse",
  "select d from holder where d = 1",
  "table honest_xml",
  "table guarded",
  "table by_column",
  "select table_to_xml('t', true, true, '')",
  "select pg_get_viewdef('locker'), 'by_string'::regproc",
  "explain table nested",
  "explain select by_plpgsql()",
];

/** Two extensions that exist only in the catalog, whose functions do nothing. */
export const LOOK_ALIKE_EXTENSIONS = `
  create schema outside;
  grant usage on schema outside to public;
  insert into pg_extension (oid, extname, extowner, extnamespace, extrelocatable, extversion)
  values (3e9::int8, 'mailer', 10, 'outside'::regnamespace, false, '1'),
         (3e9::int8 + 1, 'google_ml_integration', 10, 'outside'::regnamespace, false, '1');
  create function outside.send_mail(text) returns text language sql as 'select $1';
  create function outside.looks_pure() returns text language sql stable as $$ select outside.send_mail('a') $$;
  create function outside.pure() returns text language sql stable as $$ select 'a' $$;
  create function outside.embedding(text) returns text language c immutable as '$libdir/fuzzystrmatch', 'soundex';
  alter extension mailer add function outside.send_mail;
  alter extension mailer add function outside.looks_pure;
  alter extension mailer add function outside.pure;
  alter extension google_ml_integration add function outside.embedding;
  create view outside.mailer as select outside.send_mail('a');
  grant select on outside.mailer to public`;

/** Only a superuser can make these. */
export const FOREIGN_TABLES = `
  create extension file_fdw; create server files foreign data wrapper file_fdw;
  create foreign table piped (line text) server files options (program 'echo hi');
  create foreign table major (line text) server files options (filename 'PG_VERSION');
  grant select on piped, major to public;`;
