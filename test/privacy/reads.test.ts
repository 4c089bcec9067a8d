import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { pseudonymKey } from "../../src/privacy/key.ts";
import { familyOfType, pseudonymOf } from "../../src/privacy/pseudonym.ts";
import { withProfiles } from "../mcp/support.ts";
import { afpsql, cleanEnv, home, openPipe, tempFile } from "../support/afpsql.ts";
import { dsnWith, uniqueName, useDatabase } from "../support/database.ts";
import { useHostileDatabase } from "../support/hostile.ts";
import { startProxy } from "../support/proxy.ts";
import { profileFor, RULES, schemaOf, secret } from "./twins.ts";

const db = useDatabase(schemaOf(0));
const open = (more = {}, args = []) => openPipe(["--profile", "p", ...args], { env: profileFor(db, more) });
const namesOf = ({ columns }) => columns.map(({ name, masked }) => (masked ? `${name}*` : name)).join(" ");
const codeOf = (frame) => frame.error_code ?? frame.sqlstate ?? frame.code;
const [EMAIL, ALIAS] = [secret(0, 101), secret(0, 431)];

async function expectCodes(pipe, code, statements) {
  for (const sql of statements) {
    const frame = await pipe.query(sql);
    expect(codeOf(frame), `${sql}: ${frame.error ?? frame.message}`).toBe(code);
  }
}

test("hidden columns are absent, and masked ones are marked", async () => {
  const { query } = open();
  expect(namesOf(await query("table person"))).toBe("id team name* nick* email* born* pay* note shout*");
  expect(namesOf(await query("table card"))).toBe("id team label* address*");
  expect(namesOf(await query("table door"))).toBe("id badge*");
  expect(namesOf(await query("select p.id, e.*, name from person p, json_each('{}') e"))).toBe("id key value name*");
  const listed = await query(`select column_name from information_schema.columns where table_name in ('person', 'vault')
    union all select attname from pg_attribute where attrelid = 'person'::regclass union all select relname from pg_class`);
  expect(listed.rows.flatMap(Object.values)).toContain("nick");
  expect(JSON.stringify(listed)).not.toMatch(/"(ssn|token|vault)"/);
});

test("what is hidden gives the error of what doesn't exist", async () => {
  const { query } = open();
  const errorOf = async (sql) => {
    const { id, trace, hint, ...error } = await query(sql);
    expect(hint ?? "").not.toMatch(/ssn|vault/);
    return JSON.stringify(error).replace(/ssn|xxx|vault|yyyyy/g, "");
  };
  for (const sql of [
    "select 'é', ssn from person",
    "select p.ssn from person p",
    "table vault",
    "table public.vault",
    "copy vault to stdout",
    "select null::vault",
    "select ssn from card",
    "select 'Public.vault'::regclass",
    "select to_regclass('vault') as found",
    "select to_regtype('vault[]') as found, to_regtype('_vault') as list",
    "select 'vault'::regtype",
    "select array['vault']::regclass[]",
    "select pg_partition_root('vault')",
    "select pg_get_viewdef('vault')",
    "select row_security_active('vault')",
    "select has_table_privilege(current_user, 'vault', 'select')",
    "select has_column_privilege('person', 'ssn', 'select')",
    "select pg_get_serial_sequence('vault', 'id')",
    "select attname from pg_attribute where attrelid = 'vault'::regclass",
  ])
    expect(await errorOf(sql)).toBe(await errorOf(sql.replace("ssn", "xxx").replaceAll("vault", "yyyyy")));
});

test("a sequence or an index is as private as its column", async () => {
  await db.rows(`create sequence numbered owned by vault.id; create index by_token on vault (token);
    create sequence paid; alter table person alter pay set default nextval('paid'); create sequence plain`);
  onTestFinished(() => db.rows("drop sequence numbered, paid, plain cascade; drop index by_token"));
  const pipe = open();
  await expectCodes(pipe, "42P01", ["table numbered", "select currval('numbered')", "select 'by_token'::regclass"]);
  await expectCodes(pipe, "privacy_refused", [
    "table paid",
    "select currval('paid')",
    "select currval(pg_get_serial_sequence('person', 'pay'))",
    "select currval('pa' || 'id')",
    "select ('paid'::regclass).currval",
    `select currval(${await db.value("select 'paid'::regclass::oid")})`,
    "select last_value from pg_sequences",
  ]);
  await expectCodes(pipe, "result", [
    "table plain",
    "select 'paid'::regclass, to_regclass('nothing'), '1259'::regclass",
  ]);
  await expectCodes(pipe, "55000", ["select currval('plain')"]);
});

test("an error's position is in the caller's own text", async () => {
  const sql = "select 'é', public.person.name from public.person where nope";
  expect((await open().query(sql)).position).toBe(String(sql.indexOf("nope") + 1));
});

test("ordinary forms of query are answered as without rules", async () => {
  const { query } = open();
  for (const sql of [
    "select count(*) from only (person) join contact * on person_id = person.id",
    "select count(*) from person /* c */ tablesample bernoulli (100)",
    "select count(*) from (select p.name, p.note, p, count(*) from person p join contact c on c.person_id = p.id group by p.id) q",
    "select count(*) from (select p.* from person p group by distinct (id)) q",
    "select count(team) from (select name, team from person group by id, rollup (team)) q",
    "select count(*) from person join contact on email = old_mail",
    "select count(*) from (select * from person p join contact c on p.email = c.mail) q",
    "select count(*) from badge join door on code = badge",
    "select count(*) from person a join person b using (name)",
    "select count(*) from person natural join contact",
    "select count(*) from person where name = any (array(select nick from person))",
    "select count(*) from person p, lateral (select p.name) l where l.name in (select who from visit)",
    "with recursive r as (select id, name from person where id = 1 union all select p.id, p.name from person p join r on p.id = r.id + 1) select count(distinct name) from r",
    "with person as (select 1 as name) select count(upper(name::text)) from person",
    "select count(distinct name || '!') from person",
    "select count(*) from (select from piece group by id, p_head || p_tail, p_doc) q",
    "select count(*) from (select distinct p_head, p_tail, concat(p_head, p_tail) from piece) q",
    "select count(*) from (select from person p join contact c on c.person_id = p.id group by c.person_id, name || nick) q",
    "select count(*) from (select from contact c left join person p on p.id = person_id group by person_id, name || nick) q",
    "select count(*) from (select from person right join door using (id) group by id, name || nick) q",
    "with n as (select id, name || nick as j from person) select count(*) from (select from n join contact using (id) group by id, j) q",
    "select count(*) from (select from person group by rollup (id, name || nick)) q",
    "select count(m) from (select max(nick) m from person p join contact c on c.person_id = p.id group by p.id) q",
    "select count(*) from piece a join piece b on a.p_fixed = b.p_loose",
    "select sum(jsonb_array_length(jsonb_build_array(p_doc, p_tags))) as count from piece",
    `select count(*) from person where (email, id) in (('${EMAIL}', 1), ('${secret(0, 102)}', 3))`,
    `select count(*) from person where (email, id) not in (('${EMAIL}', 1), ('x', 7))`,
    `select count(*) from person where email::text = any (array['${EMAIL}'])`,
    ...[ALIAS, ALIAS.toUpperCase()].flatMap((alias) =>
      [
        `alias = '${alias}'`,
        `alias = '${alias}'::text`,
        `alias::text <> '${alias}'`,
        `alias::text = any ('{${alias}}')`,
      ].map((test) => `select count(*) from piece where ${test}`),
    ),
    "select count(label) from card",
    "select count(team_of(id)) from person",
    "select count(*) from (select percentile_disc(team / 100.0) within group (order by id) from person group by id) q",
    "select count(distinct (name, pay)) from person",
  ])
    expect(Number((await query(sql)).rows?.[0].count), sql).toBe(Number(await db.value(sql)));
});

test("a use that needs a real value is refused, and says what to do", async () => {
  const pipe = open();
  const uses = [
    "name = 'x'",
    "name <> note",
    "name::text like 'a%'",
    "name > nick",
    "pay = 7011",
    "name = pay",
    "lower(email) = 'x'",
    "name || '' = 'x'",
    "email in (select note from person)",
    "email = any (array(select 'x'))",
    "email = all ('{x}')",
    "email <> any ('{x}')",
  ];
  await expectCodes(pipe, "privacy_refused", [
    ...uses.map((use) => `select from person where ${use}`),
    "with q (x) as (select name from person) select from q order by x",
    "select min(name) from person",
    ...["pay::text", "name || pay", "concat(pay)", "to_jsonb(pay)", "row(pay)::text"].map(
      (text) => `select distinct ${text} from person`,
    ),
    "select name from person union select title from team",
    "select size from card",
    "select email_of(1) from person",
    "select query from pg_stat_activity",
    ...["early", "first_three", "letters", "called", "visit_low", "pg_stats", "pg_cursors"].map(
      (name) => `table ${name}`,
    ),
  ]);
  expect((await pipe.query("select from person order by name")).hint).toMatch(/Sort by a column that isn't masked/);
  expect(codeOf(await pipe.query("select from person where name = $1", { params: ["x"] }))).toBe("privacy_refused");
});

test("what pseudonyms would answer wrongly is refused", async () => {
  await db.rows("create table stock (id int primary key, name text); create table more_stock () inherits (stock)");
  await expectCodes(open({ mask_columns: [...RULES.mask_columns, "stock.name"] }), "privacy_refused", [
    ...[
      "count(distinct p_head || p_tail)",
      "count(distinct concat(p_head))",
      "count(*) over (partition by team, p_head || p_tail)",
      "distinct p_head, format('%s%s', p_head, p_tail)",
      "distinct array_to_string(array[p_head, p_tail], '')",
      "distinct jsonb_build_object(p_head, 1, 'a', 1)",
      "array_length(array[p_tags], 2)",
      "unnest(array[p_tags])",
      "p_tags || '{}' is null",
      "num_nulls(variadic p_tags)",
      "jsonb_array_length(to_jsonb(p_doc) || '[]')",
      "jsonb_array_length(('[\"' || p_head || '\"]')::jsonb)",
      "to_jsonb(piece) ->> 'p_doc' is null",
      "p_spot is null",
      "p_fixed in (select p_loose from piece)",
    ].map((list) => `select ${list} from piece`),
    "select from piece group by cube (id, p_head || p_tail)",
    "select max(p_head) from piece group by team",
    "select from piece a, piece b group by a.id, b.p_head || b.p_tail",
    "with n as (select id, p_head || p_tail as j from piece) select from n a, n b group by a.id, b.j",
    "select from (select id, lag(p_head) over () || p_tail as j from piece) q group by id, j",
    "select from team t left join piece p on p.id = t.id and random() < 0.5 group by t.id, concat(p_head, p_tail)",
    "select from piece p left join team t on p.id = t.id group by t.id, p_head || p_tail",
    "select from team t full join piece p on p.id = t.id group by t.id, p_head || p_tail",
    "select g.*, p_fixed, p_head || p_tail from generate_series(1, 1) g, piece group by 1, 2, 3",
    "select from stock group by id, name || name",
  ]);
});

test("SQL/JSON's constructors take a masked value", async () => {
  const frame = await open().query("select json_array(name) as a, json_arrayagg(nick) as b from person group by name");
  if (Number(await db.value("show server_version_num")) < 160000)
    expect(frame.error).toMatch(/json_array.* does not exist/);
  else expect(namesOf(frame)).toBe("a* b*");
});

test("a computed name or OID can't confirm what is hidden", async () => {
  const pipe = open();
  await db.rows("create view titles as select title from team");
  const oid = await db.value("select 'vault'::regclass::oid");
  await expectCodes(
    pipe,
    "privacy_refused",
    [
      "to_regclass('vau' || 'lt')",
      "to_regclass($1)",
      "to_regclass(' public . vault')",
      "to_regclass('vaults'::varchar(5))",
      "to_regtype(lower('VAULT'))",
      "regclass(lower('VAULT'))",
      "regclassin('vault')",
      "'{vault}'::regclass[]",
      `${oid}::regclass`,
      "4000000000::regclass",
      "('vault'::text).to_regclass",
      "(select 'vault' from pg_class limit 1)::regclass",
      "pg_get_viewdef('card')",
      `n::regclass from generate_series(${oid}, ${oid}) n`,
      `pg_describe_object(1259, ${oid}, 0)`,
      `pg_get_ruledef(oid::int + 1) from pg_class`,
      "coalesce(null::regclass, 'vault')",
      "pg_typeof(1) union all select 'vault'",
      `* from json_to_record('{"a": "vault"}') as r (a regclass)`,
      "has_table_privilege(lower('VAULT'), 'select')",
      "has_column_privilege('person', 'ss' || 'n', 'select')",
      "has_column_privilege(oid, 'ssn', 'select') from pg_class",
      "col_description('person'::regclass, 6)",
    ].map((rest) => `select ${rest}`),
  );
  for (const sql of [
    "select conrelid::regclass, pg_get_constraintdef(oid) from pg_constraint where confrelid = 'person'::regclass order by 1",
    "select format('%I.%I', schemaname, tablename)::regclass::text from pg_tables where tablename = 'team'",
    "with c as (select * from pg_class where relname = 'team') select has_table_privilege(oid, 'select'), obj_description(oid) from c",
    "select format_type(atttypid, atttypmod), col_description(attrelid, attnum) from pg_attribute where attrelid in ('team'::regclass) order by attnum",
    `select conname from pg_constraint where conrelid = '${await db.value("select 'team'::regclass::oid")}'::regclass order by 1`,
    "select ('public.' || tablename)::regclass::text from pg_tables where tablename = 'team'",
    "select obj_description((select oid from pg_class where relname = 'team'))",
    "select pg_get_viewdef('titles'::regclass, true)",
    "select 'double precision[]'::regtype, 'team_of(int)'::regprocedure, pg_typeof(1)",
  ])
    expect((await pipe.query(sql)).rows, sql).toEqual(await db.rows(sql));
  const unhidden = open({ hide_tables: [], hide_columns: [] });
  await expectCodes(unhidden, "result", ["select to_regclass('te' || 'am')"]);
});

test("a row is found by a pseudonym, and through a lookup column by its value and index", async () => {
  await db.rows(
    "create table many (id int, email text unique); insert into many select n, 'm' || n from generate_series(1, 5000) n; analyze many",
  );
  const { query } = open({ lookup_columns: ["person.email", "many.email"] });
  const ids = async (where, ...params) =>
    (await query(`select id from person where ${where}`, { params })).rows?.map(({ id }) => id);
  const [{ email, name }] = (await query("select email, name from person where id = 1")).rows;
  expect(await ids(`email = '${EMAIL}'`)).toEqual([1]);
  expect(await ids(`'${EMAIL}'::text = email or id = 0`)).toEqual([1]);
  expect(await ids("email = cast($1 as text)", EMAIL)).toEqual([1]);
  expect(await ids("email = $1", EMAIL)).toEqual([1]);
  expect(await ids("email = $1", email)).toEqual([1]);
  expect(await ids("email = any ($1)", [EMAIL, "x"])).toEqual([1]);
  expect(await ids("name = any ($1) and id < 5", [name])).toEqual([1]);
  expect(await ids("email not in ('x', $1) and id < 9", EMAIL)).toEqual([2, 3, 4, 5, 6, 8]);
  expect((await query("select id from card where address = $1", { params: [EMAIL] })).rows).toEqual([{ id: 1 }]);
  expect(JSON.stringify(await query("explain select * from many where email in ('m7', 'm8')"))).not.toMatch(/Seq Scan/);
  const tooMany = await query("select from person where email = any ($1)", { params: [Array(1001).fill("x")] });
  expect(codeOf(tooMany)).toBe("privacy_refused");
});

test("a prepared statement gives pseudonyms, and is refused once it would mean something else", async () => {
  await db.rows("create view changing as select id, note from person");
  const pipe = open();
  await pipe.query("prepare find as select id, name from person where email = $1");
  expect(namesOf(await pipe.query(`execute find('${EMAIL}')`))).toBe("id name*");
  await pipe.query("prepare notes as select note from changing");
  await expectCodes(pipe, "result", ["execute notes"]);
  await db.rows("create or replace view changing as select id, name as note from person");
  await expectCodes(pipe, "privacy_refused", ["execute notes"]);
});

test("pseudonyms are stable for a profile, and their key is in no reply", async () => {
  const profile = { dsn_secret: db.dsn, ...RULES };
  const env = withProfiles({ p: profile, q: profile });
  const ask = async (name) =>
    (await afpsql(["--profile", name, "--sql", "select name from person where id = 1"], { env })).frame.rows[0].name;
  const [first, again, other] = await Promise.all(["p", "p", "q"].map(ask));
  expect(again).toBe(first);
  expect(other).not.toBe(first);
  const path = join(home, ".local/state/afpsql/pseudonym-secret.json");
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(JSON.parse(readFileSync(path, "utf8")).version).toBe(1);

  const pipe = open();
  await expectCodes(pipe, "result", ["explain (analyze, settings) table person", "show all", "table pg_settings"]);
  await expectCodes(pipe, "privacy_refused", [
    "select current_setting('afpsql.pseudonym_key') from person",
    "select current_setting('afpsql.' || 'pseudonym_key') from person",
    "select ('afpsql.pseudonym_key'::text).current_setting from person",
    "select s.current_setting from person, unnest(array['afpsql.pseudonym_key']) s",
    "select set_config('afpsql.pseudonym_key', '', true) from person",
    'show "AFPSQL".pseudonym_key',
    "set debug_print_plan = on",
    "prepare afpsql_check_1 as select 1",
  ]);
  const key = pseudonymKey("p", cleanEnv());
  expect(pseudonymOf(key, { family: "text" }, secret(0, 1))).toBe(first);
  expect(pipe.lines.join().replaceAll("-", "")).not.toContain(key);
});

test("a pseudonym depends on the value alone, and is the same when computed here", async () => {
  const values = {
    int8: "5",
    numeric: "5.00",
    float4: "0.1",
    float8: "-0",
    date: "2020-03-04",
    timestamp: "2020-03-04 05:06:07.5",
    timestamptz: "2020-03-04 05:06:07.25+05:30",
    bool: "t",
    bytea: "\\x01ff",
    citext: "Éa",
    inet: "10.0.0.1",
    uuid: "11111111-1111-1111-1111-111111111111",
  };
  const types = Object.keys(values);
  await db.rows(`create table kinds as select ${types.map((type) => `'${values[type]}'::${type} as ${type}`)}`);
  const { query } = open({ mask_columns: ["kinds.*"] });
  for (const setting of [
    "timezone = 'Asia/Tokyo'",
    "datestyle = german",
    "extra_float_digits = -9",
    "bytea_output = escape",
  ])
    await query(`set ${setting}`);
  const [row] = (await query("table kinds")).rows;
  const key = pseudonymKey("p", cleanEnv());
  expect(row.int8).toBe(row.numeric);
  for (const type of types.filter((each) => each !== "citext"))
    expect(row[type], type).toBe(pseudonymOf(key, { family: familyOfType(type) }, values[type]));
});

test("rules only add up, and an added mask doesn't tell the pseudonyms of known values", async () => {
  await db.rows(`create table guess as select '${secret(0, 1)}'::text as word`);
  const pipe = open({}, ["--mask-column", "guess.word", "--hide-column", "person.note"]);
  await pipe.send({
    code: "config",
    sessions: { default: { mask_columns: null, hide_columns: [] }, other: { profile: "p" } },
  });
  for (const session of ["default", "other"]) {
    const frame = await pipe.query("select * from person, guess where id = 1", { session });
    expect(namesOf(frame)).toBe("id team name* nick* email* born* pay* shout* word*");
    expect(frame.rows[0].word).not.toBe(frame.rows[0].name);
  }
});

test.each([[["--sql", "select 1"]], [["--mode", "pipe"]], [["mcp"]]])(
  "a rule that matches nothing stops %s",
  async (args) => {
    const { status, stdout, stderr } = await afpsql([...args, "--dsn-secret", db.dsn, "--mask-column", "person.emial"]);
    expect(status).not.toBe(0);
    expect(stdout + stderr).toMatch(/person\.emial.{1,2} matches nothing/);
  },
);

test("a read takes one round trip, yet a change to the schema is covered at once", async () => {
  await db.rows(
    "create table live (id int, mail text); create table plain (id int); create table phones (phone text); create view lens as select id::text as x from live",
  );
  const proxy = await startProxy(db.dsn);
  onTestFinished(proxy.close);
  const pipe = openPipe(["--dsn-secret", proxy.dsn, "--mask-column", "*.*phone", "--mask-column", "live.mail"]);
  const names = async (sql) => namesOf(await pipe.query(sql));
  for (const sql of ["table live", "table plain", "table lens"]) await names(sql);
  for (let id = 0; id < 12; id++)
    expect(await proxy.count(() => names(`select * from live, plain where live.id = ${id}`))).toBe(1);

  await db.rows("alter table plain add phone text; alter table live add cell_phone text");
  expect(await names("table plain")).toBe("id phone*");
  expect(await names("table live")).toBe("id mail* cell_phone*");
  await names("table lens");
  await db.rows("create or replace view lens as select mail as x from live; create table heir () inherits (live)");
  expect(await names("table lens")).toBe("x*");
  expect(await names("table heir")).toBe("id mail* cell_phone*");
  await db.rows("create schema other; create view other.plain as select mail as id from live");
  await names("table plain");
  await pipe.query("set search_path = other, public");
  expect(await names("table plain")).toBe("id*");

  await pipe.send({ code: "begin", isolation: "repeatable read" });
  await names("table public.plain");
  await db.rows("alter table public.plain add home_phone text");
  await expectCodes(pipe, "state_changed", ["table public.plain"]);
  await pipe.send({ code: "rollback" });
  await db.rows("alter table live rename mail to contact");
  await expectCodes(pipe, "invalid_request", ["table live", "table heir"]);
});

test("a plain role needs no more than its own columns, and a policy on a private value is refused", async () => {
  const role = uniqueName("reader");
  await db.rows(`create role ${role} login password 'p'; grant select (id, name) on person to ${role};
    grant select (team) on piece to ${role};
    create table tenant (id int, owner text, mail text); grant select on tenant to ${role};
    alter table tenant enable row level security; create policy own on tenant using (id::text = current_setting('app.id', true))`);
  onTestFinished(() => db.rows(`drop owned by ${role}; drop role ${role}`));
  const pipe = open({
    dsn_secret: dsnWith(db.dsn, { username: role, password: "p" }),
    mask_columns: ["person.name", "tenant.mail", "piece.p_*"],
  });
  await expectCodes(pipe, "result", ["select id, name from person", "table tenant", "select team from piece limit 1"]);
  await db.rows("alter policy own on tenant using (mail like current_setting('app.id', true))");
  await expectCodes(pipe, "privacy_refused", ["select id from tenant"]);
});

test("plans, input files and exports keep to the rules", async () => {
  const run = async (...args) => (await afpsql(["--profile", "p", ...args], { env: profileFor(db) })).frame;
  const input = `ids(id int)=${tempFile("ids.csv", "id\n1\n")}`;
  const [plan, generic, joined] = await Promise.all([
    run("--explain-analyze", "--sql", "select * from person where team = 1"),
    run("--explain", "--sql", "select * from person where email = $1 and team = $2"),
    run("--input", input, "--sql", "select name from person join ids using (id)"),
  ]);
  for (const frame of [plan, generic]) expect(frame.code, frame.error ?? frame.message).toBe("result");
  expect(JSON.stringify([plan, generic])).not.toMatch(/ssn|zq[\da-f]{6}/);
  expect(namesOf(joined)).toBe("name*");
});

test("the demo keeps to the rules", async () => {
  const { frame } = await afpsql([
    "--demo",
    "--mask-column",
    "customers.email",
    "--sql",
    "select email from customers limit 1",
  ]);
  expect(frame.rows?.[0].email, frame.error ?? frame.message).toMatch(/^afafafaf-/);
});

describe("under a hostile search path and unusual settings", () => {
  const hostile = useHostileDatabase(schemaOf(0));

  test("reads give the same pseudonyms", async () => {
    const [usual, unusual] = [open(), openPipe(["--profile", "p"], { env: profileFor(hostile) })];
    for (const sql of [
      "select id, name, born, pay from person where id = 1",
      "table card",
      "table contact",
      "table door",
      "select viewname from pg_catalog.pg_views where pg_catalog.textregexeq(viewname, '^(card|tokens)$')",
      "select relname from pg_catalog.pg_stat_user_tables where pg_catalog.starts_with(relname, 'v')",
    ]) {
      const [one, other] = await Promise.all([usual, unusual].map((pipe) => pipe.query(sql)));
      expect(other.rows, other.message ?? other.error).toEqual(one.rows);
    }
  });
});
