// Ways in which private values could show other than as a column: row order, plans, counters and the catalog.
import { expect, test } from "vitest";
import { withProfiles } from "../mcp/support.ts";
import { openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase(`
  create table member (id int primary key, team int, name text, family text, pin text constraint pin_set check (pin <> ''));
  insert into member select n, n % 3, md5(n::text), 'f' || n % 400, 'p' || n from generate_series(1, 2000) n;
  create index on member (team, name);
  create index by_pin on member (pin);
  create table kin as select id, name, family from member;
  create index on kin (family, name);
  create table sparse as select id, case when id % 400 = 0 then name end as name from member;
  create index on sparse (name);
  create view named as select id from sparse where name is not null;
  create table clustered as select id, name from member;
  alter table clustered add primary key (id);
  create index name_order on clustered (name);
  cluster clustered using name_order;
  create table cut (id int, name text) partition by range (name);
  create table cut_rest partition of cut default;
  create table keys (name text primary key);
  create table by_key (copy text references keys) partition by range (copy);
  create table by_key_rest partition of by_key default;
  create materialized view first_half as select id from member where name < '8';
  create index some_members on member (id) where name < '8';
  create view counts as select relname, reltuples from pg_class;
  create table safe (id serial primary key);
  create view safe_ids as select id from safe;
  create view pins as select id, pin from member;
  create table renamed (id int, name text);
  create table unread (id int, name text);
  create table numbers as select 7 as name;
  create table digits as select '7'::text as name;
  create table lists as select 1 as id, '{a,b}'::text[] as name, '[1]'::text as family;
  create view measured as select id, cardinality(array[name]) as a, (array[name])[1][2] is null as b,
    jsonb_array_length(to_jsonb(name)) as c, (family || '')::jsonb is null as d from lists;
  create view spread as select id from lists, unnest(array[name]);
  create view mixed as select 1 as id, '7' as name union all select 2, left(name, 1) from digits;

  create function team_size(of_member int, out size int) language plpgsql as $$
    declare own member.team%type := (select team from member where id = of_member); r record;
    begin size := 0; for r in select m.id from public.member m where m.team = own loop size := size + 1; end loop; end $$;
  create function ids(int) returns setof int language plpgsql as $$
    begin if exists (select * from member) then return query select id from member where id <= $1 order by 1; end if; end $$;
  create function whole_row() returns text language plpgsql as $$
    declare r record; begin select * into r from member; return r.name; end $$;
  create function by_default() returns text language plpgsql as $$
    declare r record := (select m from member m limit 1); begin perform id from member; return r.name; end $$;
  create function guesses(text) returns bool language plpgsql as $$
    declare x bool; begin x = exists (select from member where name like $1); return x; end $$;
  create function pages() returns int stable language sql as $$ select relpages from pg_class where relname = 'member' $$;
  create view paired as select m.id from member m join kin k on k.name = m.name;
  create view branching as with each as materialized (
    select id, case when name < '8' then (select count(*) from numbers where id > 0) end as early from kin) table each;
  create materialized view kept_pairs as table paired;
  create table tagged (id int, family text);
  alter table tagged add name text default 'of every old row';
  alter table tagged alter name drop default;
  insert into tagged select n, 'ann ' || md5(n::text) from generate_series(1, 2000) n;
  analyze;
  create extension pg_trgm;
  create index trigrams on tagged using gin (family gin_trgm_ops);
  do $$ begin execute format('alter database %I set random_page_cost = 0.1', current_database()); end $$`);

const RULES = {
  mask_columns: ["*.name"],
  lookup_columns: ["*.family"],
  hide_columns: ["member.pin"],
  hide_tables: ["safe"],
};
const open = () => openPipe(["--profile", "p"], { env: withProfiles({ p: { dsn_secret: db.dsn, ...RULES } }) });
const codeOf = (frame) => frame.error_code ?? frame.sqlstate ?? frame.code;
const idsOf = ({ rows }) => rows.map(({ id }) => id);

test("neither rows nor the first error come in the order of a private value", async () => {
  const { query } = open();
  expect((await query("select from clustered where ('x' || id)::int = 0")).message).toContain('"x1"');
  expect(idsOf(await query("table named"))).toEqual([400, 800, 1200, 1600, 2000]);
  expect(idsOf(await query("select id from kin where family = 'f0'"))).toEqual([400, 800, 1200, 1600, 2000]);
  for (const where of [
    "id = 5",
    "5 = id",
    "id in (5)",
    "id between 5 and 5",
    "id = any ('{5}')",
    "id > 4 and id < 6",
  ]) {
    const sql = `select id from clustered where ${where}`;
    expect(idsOf(await query(sql))).toEqual([5]);
    expect(JSON.stringify(await query(`explain ${sql}`)), where).toContain("clustered_pkey");
  }
});

test("a statement can't be so costly that an index scan wins", async () => {
  const { query } = open();
  const sets = ["a", "b", "c", "d"].map((name) => `generate_series(1, sign(id)::int) ${name}`);
  const sql = `select id from member where (select count(*) from ${sets}) > 0 order by team limit 5`;
  const real = idsOf({ rows: await db.rows("select id from member order by team, name limit 5") });
  await query("set jit = off");
  await query(`prepare costly as ${sql}`);
  for (const each of [sql, `copy (${sql}) to stdout`, `explain analyze ${sql}`, "execute costly"]) {
    const frame = await query(each);
    if (frame.rows) expect(JSON.stringify(frame.rows)).not.toMatch(new RegExp(`Index Scan using|${real.join("\\D+")}`));
    else expect(codeOf(frame)).toBe("privacy_refused");
  }
  const join = "select 'é', a.id from member a join member b using (id) where a.id = 1";
  for (const each of [join, `copy (${join}) to stdout`, `explain (analyze) ${join}`]) {
    expect(codeOf(await query(each))).toBe("result");
    const wrong = each.replace("= 1", "= nope");
    expect((await query(wrong)).position).toBe(String(wrong.indexOf("nope") + 1));
  }
});

test("a measured plan and the counters give no sizes", async () => {
  const { query } = open();
  const sql = "select name, g from member, generate_series(1, 99) g where id = 1 order by g desc limit 99";
  for (const format of ["text", "json"]) {
    const plan = JSON.stringify((await query(`explain (analyze, buffers, format ${format}) ${sql}`)).rows);
    expect(plan).toContain("Sort Key");
    expect(plan).not.toMatch(/memory|kB|blocks|buffers/i);
  }
  expect(codeOf(await query(`explain (analyze, format yaml) ${sql}`))).toBe("privacy_refused");
  expect(codeOf(await query("select toast_blks_hit from pg_statio_user_tables"))).toBe("privacy_refused");
  const counted = JSON.stringify((await query("select relname from pg_stat_all_tables")).rows);
  expect(counted).toContain("member");
  expect(counted).not.toMatch(/cut_rest|pg_toast/);
});

test("the catalog gives no number of rows or pages that follows private values", async () => {
  const { query } = open();
  const { rows } = await query(`select relname, reltuples from pg_class
    where relname in ('member', 'cut_rest', 'by_key_rest', 'first_half', 'some_members', 'trigrams') or relkind = 't'`);
  expect(rows.length).toBeGreaterThan(5);
  expect(rows.filter(({ reltuples }) => reltuples !== null)).toEqual([{ relname: "member", reltuples: 2000 }]);
  const counted = await query(
    "select relname from pg_stat_user_tables union all select indexrelname from pg_stat_user_indexes",
  );
  expect(JSON.stringify(counted.rows)).not.toMatch(/by_key_rest|first_half|some_members|trigrams/);
  for (const sql of [
    "select relpages from pg_class",
    "select relfilenode from pg_class",
    "select pg_relation_filenode('kin')",
    "select next_oid from pg_control_checkpoint()",
    "select heap_blks_hit from pg_statio_user_tables",
    "select blks_hit from pg_stat_database",
    "select n_tup_hot_upd from pg_stat_user_tables",
    "select calls from pg_stat_user_functions",
    "select reltuples from counts",
    "select pages()",
    "explain analyze select from pg_stat_user_tables",
  ])
    expect(codeOf(await query(sql)), sql).toBe("privacy_refused");
});

test("the catalog doesn't give the value that a new column gave to old rows", async () => {
  const { rows } = await open().query("select a::text from pg_attribute a where atthasmissing");
  expect(rows).toHaveLength(1);
  expect(rows[0].a).not.toContain("old row");
});

test("a lookup through a trigram index doesn't count the values that resemble the guess", async () => {
  const { query } = open();
  for (const format of ["text", "json"]) {
    const { rows } = await query(
      `explain (analyze, timing off, format ${format}) select from tagged where family = 'ann'`,
    );
    expect(JSON.stringify(rows)).toContain("trigrams");
    expect(JSON.stringify(rows)).not.toMatch(/actual rows\W+2000/i);
  }
});

test("no counter tells which values a lookup resembles or lies beside", async () => {
  await db.rows("create table plain (id int primary key)");
  const { query, send } = open();
  for (const format of ["text", "json"]) {
    const { rows } = await query(`explain (analyze, format ${format}) select from kin where family in ('f1', 'f9')`);
    expect(JSON.stringify(rows)).toContain("kin_family_name_idx");
    expect(JSON.stringify(rows)).not.toContain("Searches");
  }
  const tables = await query(`select relname from pg_stat_user_tables
    where num_nonnulls(idx_scan, idx_tup_fetch, n_dead_tup) > 0 and relname in ('tagged', 'kin', 'plain')`);
  expect(tables.rows).toEqual([{ relname: "plain" }]);
  expect((await query("select relname from pg_stat_user_indexes")).rows).toEqual([{ relname: "plain" }]);
  const { rows } = await send({ code: "inspect", action: "indexes", stats: true });
  expect(rows.filter((row) => (row.scans ?? row.entries_read) !== null)).toMatchObject([{ table: "plain" }]);
});

test("a plan doesn't give what planning took to read the statistics", async () => {
  const { query } = open();
  for (const option of db.major < 17 ? ["buffers"] : ["buffers", "memory", "analyze, memory"]) {
    const explained = (format) => query(`explain (${option}, format ${format}) select from kin where family = 'f1'`);
    for (const format of ["text", "json"])
      expect(JSON.stringify((await explained(format)).rows)).not.toMatch(/memory|kB|blocks|buffers/i);
    expect(codeOf(await explained("yaml"))).toBe("privacy_refused");
  }
});

test("a measured plan doesn't count the steps that a view takes on real values", async () => {
  const { query } = open();
  for (const view of ["paired", "branching"]) {
    expect(codeOf(await query(`explain select id from ${view}`)), view).toBe("result");
    expect(codeOf(await query(`explain analyze select id from ${view}`)), view).toBe("privacy_refused");
  }
  expect(codeOf(await query("explain analyze table kept_pairs"))).toBe("result");
});

test("a condition can't fail on a catalog's row that is left out", async () => {
  const { query } = open();
  for (const sql of [
    "pg_stat_user_tables where relname = 'cut_rest' and ('x' || n_live_tup)::int = 0",
    "pg_tables where tablename like 'saf_' and tablename::text::int = 0",
    "information_schema.columns where table_name = 'member' and ordinal_position = 5 and column_name::int = 0",
  ])
    expect((await query(`select from ${sql}`)).rows, sql).toEqual([]);
});

test("a table's first rows don't depend on where they are stored", async () => {
  await db.rows(
    `create table moved (id int primary key, name text); insert into moved values (3, ''), (1, ''), (2, '')`,
  );
  expect(idsOf(await open().query("select * from moved limit 2"))).toEqual([1, 2]);
});

test("a cast can't turn a custom setting's name into another", async () => {
  const frame = await open().query("select set_config('enable_indexscan.x'::varchar(16), 'on', false)");
  expect(codeOf(frame)).toBe("privacy_refused");
});

test("a column that PostgreSQL names is still known to be masked", async () => {
  const { query } = open();
  for (const sql of [
    `select from (select name || '' from member) q where "?column?" like 'a%'`,
    `select row(name) from member order by "row"`,
    "select from (select e.*, name from json_each('{}') e, member) q (a, b, c) order by c",
    `select (name || '')::text from member order by text`,
    `select case when id > 0 then name end from member order by "case"`,
  ])
    expect(codeOf(await query(sql)), sql).toBe("privacy_refused");
});

test("the catalog leaves out whatever is defined with something hidden", async () => {
  const { query } = open();
  const catalogs = "class constraint type attribute indexes views sequences stat_user_indexes".split(" ");
  const standard = "tables columns views check_constraints table_constraints constraint_column_usage".split(" ");
  for (const name of [
    ...catalogs.map((each) => `pg_${each}`),
    ...standard.map((each) => `information_schema.${each}`),
  ]) {
    const frame = await query(
      `select q from ${name} q where q::text ~ '\\m(pin|by_pin|pin_set|_?safe(_id\\w*|_pkey)?)\\M'`,
    );
    expect(frame.rows, `${name}: ${frame.error ?? frame.message}`).toEqual([]);
  }
  const { rows } = await query(
    "select viewname, definition > '' as shown from pg_views where viewname in ('named', 'pins', 'safe_ids') order by 1",
  );
  expect(rows).toEqual([
    { viewname: "named", shown: true },
    { viewname: "pins", shown: null },
  ]);
  expect(codeOf(await query("select pg_get_viewdef('pins')"))).toBe("privacy_refused");
});

test("a view can't measure a private array or parse a private text", async () => {
  const { query } = open();
  expect((await query("table measured")).rows).toEqual([{ id: 1 }]);
  expect(codeOf(await query("table spread"))).toBe("privacy_refused");
});

test("a rule on a view's computed column doesn't give the pseudonyms of known values", async () => {
  const [{ known, real }] = (
    await open().query("select m.name as known, d.name as real from mixed m, digits d where id = 1")
  ).rows;
  expect(known).not.toBe(real);
});

test("a function may read a private table's other columns", async () => {
  const { query } = open();
  for (const sql of ["select team_size(1)", "select * from ids(3)"])
    expect((await query(sql)).rows, sql).toEqual(await db.rows(sql));
  for (const call of ["whole_row()", "by_default()", "guesses('a%')"])
    expect(codeOf(await query(`select ${call}`)), call).toBe("privacy_refused");
});

test("a lookup keeps SQL's nulls, and its limit however the array is written", async () => {
  const { query } = open();
  expect((await query("select id from member where family <> all ('{f1,null}')")).rows).toEqual([]);
  const many = await query("select from member where family = any ($1)", { params: [` {${Array(1001).fill("x")}}`] });
  expect(codeOf(many)).toBe("privacy_refused");
  await query("prepare several (text[]) as select id from member where family = any ($1)");
  expect((await query("execute several(array['f1', 'f2'])")).rows).toHaveLength(10);
  expect(codeOf(await query("execute several(string_to_array('f1 f2', ' '))"))).toBe("privacy_refused");
});

test("text and a number that are spelt alike have different pseudonyms", async () => {
  const [{ n, d }] = (await open().query("select n.name as n, d.name as d from numbers n, digits d")).rows;
  expect(n).not.toBe(d);
});

test("two spellings of a masked value are inspected as one", async () => {
  await db.rows("create table spelt (name numeric); insert into spelt values (1.0), (1.00)");
  const { rows } = await open().send({ code: "inspect", action: "values", name: "spelt" });
  expect(Number(rows[0].distinct)).toBe(1);
});

test("statements that differ in their literals each get their own answer", async () => {
  const { query } = open();
  const { name } = (await query("select name from member where id = 1")).rows[0];
  const forms = [
    (id, text) =>
      `select '${text}' <> 'é' as t, (select count(*)::int from member where id <= ${id}) as n from member limit 1`,
    (id) => `select id from clustered where id = ${id}`,
    (id, text) => `select id /* ' */ from member where id = ${id} and team::text <> '${text}' -- ${id}`,
  ];
  for (const form of forms)
    for (const sql of [form(1, "é"), form(1000, "it''s ü"), form(20, "")])
      expect((await query(sql)).rows, sql).toEqual(await db.rows(sql));
  for (const [fine, refused] of [
    [`select from member where name = '${name}'`, "select from member where name = 'x'"],
    ["select id, name from member order by 1 limit 1", "select id, name from member order by 2 limit 1"],
    ["select current_setting('port')", "select current_setting('afpsql.pseudonym_key')"],
  ])
    expect([codeOf(await query(fine)), codeOf(await query(refused))]).toEqual(["result", "privacy_refused"]);
});

test("a rename can't take a column from under a rule with *", async () => {
  const { query } = open();
  expect(codeOf(await query("table renamed"))).toBe("result");
  await db.rows("alter table renamed rename name to label; alter table unread rename name to label");
  for (const table of ["renamed", "renamed", "unread"])
    expect((await query(`table ${table}`)).error).toMatch(/rename has taken data from under the privacy rule/);
});
