// Seeded migrations over many column types, and what PostgreSQL really does with them.

/** Each type with a value of it. The values convert widely, so that most changes of type succeed. */
const TYPES = [
  ...[
    "int2",
    "int",
    "bigint",
    "oid",
    "real",
    "float8",
    "numeric",
    "numeric(8)",
    "numeric(8,2)",
    "numeric(12,2)",
    "numeric(12,4)",
  ].map((type) => [type, "n"]),
  ...[
    "text",
    "varchar",
    "varchar(10)",
    "varchar(40)",
    "char(10)",
    "char(20)",
    "bpchar",
    'text collate "C"',
    "label",
    "short",
    "checked",
  ].map((type) => [type, "n::text"]),
  ...["timestamp", "timestamp(2)", "timestamp(6)", "timestamptz", "timestamptz(3)", "date"].map((type) => [
    type,
    "date '2024-01-01' + n",
  ]),
  ...["time", "time(2)", "interval", "interval(2)", "interval day", "interval hour to second(4)"].map((type) => [
    type,
    "n * interval '25 hours'",
  ]),
  ...["int[]", "bigint[]", "text[]", "varchar(10)[]", "varchar(20)[]", "varchar[]"].map((type) => [type, "array[n]"]),
  ...["bit(8)", "varbit", "varbit(8)", "varbit(16)"].map((type) => [type, "n::bit(8)"]),
  ...["inet", "cidr"].map((type) => [type, "('10.0.0.' || n)::inet"]),
  ...["json", "jsonb"].map((type) => [type, "to_json(n)"]),
  ["positive", "n"],
  ["mood", "'fine'"],
  ["uuid", "md5(n::text)::uuid"],
];

const typed = TYPES.map(([type, value], at) => ({ type, value, name: `c${at}` }));
const indexable = typed.filter(({ type }) => type !== "json");
const tableOf = (name, columns) => `
  create table ${name} (${columns.map((each) => `${each.name} ${each.type}`)});
  insert into ${name} select ${columns.map(({ value }) => value)} from generate_series(1, 3) n;`;
const COLUMNS = "id int not null, a int, b text, v varchar(20), owner_id int";
const ROWS = "select n, n, n, n, 1 from generate_series(1, 3) n";

export const DDL_SCHEMA = `
  create type mood as enum ('sad', 'fine');
  create domain positive as int check (value > 0);
  create domain label as text;
  create domain short as varchar(30);
  create domain checked as text check (value <> '');
  create domain stamped as timestamptz default clock_timestamp();
  create function steady() returns int stable language plpgsql as 'begin return 1; end';
  create function fickle() returns int language plpgsql as 'begin return 1; end';
  create function inlined() returns int language sql as 'select 1';
  create function touch() returns trigger language plpgsql as 'begin return new; end';
  create schema other;
  ${tableOf("bare", typed)}
  ${tableOf("indexed", indexable)}
  ${indexable.map(({ name }) => `create index on indexed (${name});`).join("\n")}
  create table owners (id serial primary key, code varchar(10) unique, a int);
  insert into owners values (1, '1', 1), (2, '2', 2), (3, '3', 3);
  create table plain (${COLUMNS});
  create table busy (${COLUMNS}, primary key (id), constraint a_set check (a is not null and a > 0), check (v <> ''),
    constraint to_owner foreign key (owner_id) references owners, constraint to_code foreign key (v) references owners (code));
  create index busy_lower on busy (lower(b));
  create index busy_a on busy (a);
  create trigger touched before update on busy for each row execute function touch();
  create table lax (${COLUMNS});
  create unique index lax_a on lax (a);
  create table parted (${COLUMNS}) partition by range (id);
  create table parted_1 partition of parted for values from (0) to (3);
  create table parted_2 partition of parted for values from (3) to (10);
  create index parted_v on parted (v);
  create table elder (${COLUMNS});
  create table heir () inherits (elder);
  create table loose (${COLUMNS});
  create table bounded (${COLUMNS}, check (id >= 20 and id < 30));
  create index on bounded (v);
  ${["plain", "busy", "lax", "parted", "elder"].map((table) => `insert into ${table} ${ROWS};`).join("\n")}
  insert into heir values (4, 4, '4', '2', 1);
  insert into loose values (11, 11, '11', '1', 1);
  insert into bounded values (21, 21, '21', '1', 1);
  alter table lax add constraint a_set check (a is not null) not valid, add constraint to_owner foreign key (owner_id) references owners not valid;
  create view seen as select id, b from plain;
  create materialized view summed as select a from owners;
  create unique index on summed (a);
  create sequence counter;
  analyze;
`;

/** Mulberry32. */
function randomOf(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let t = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Each migration keeps mostly to one table, so that its statements bear on each other. Some of them fail. */
export function generatedMigrations(seed, count, length = 4) {
  const random = randomOf(seed);
  const pick = (...items) => items[Math.floor(random() * items.length)];
  const column = () => pick("a", "a", "b", "v", "owner_id", "x");
  const near = ({ value }) =>
    random() < 0.85 ? pick(...typed.filter((each) => each.value === value)) : pick(...typed);

  const retype = () => {
    const from = pick(...indexable);
    const { type } = near(from);
    const using = pick("", "", ` using ${from.name}::${type.replace(/ collate.*/, "")}`);
    return `alter table ${pick("bare", "indexed")} alter ${from.name} type ${type}${using}`;
  };
  const newColumn = () =>
    pick(
      `${pick(...typed).type}`,
      `int ${pick("", "not null")} default ${pick("1", "null", "steady()", "fickle()", "inlined()", "nextval('counter')", "(random() * 9)::int")}`,
      `${pick("timestamptz default now()", "timestamptz default clock_timestamp()", "uuid not null default gen_random_uuid() unique", "stamped")}`,
      `int ${pick("", "default 1")} ${pick("check (x > 0)", "constraint named check (x > 0)", "references owners", "references owners deferrable", "unique")}`,
      pick(
        "serial",
        "bigint generated always as identity",
        "int generated always as (id * 2) stored",
        "int generated always as (id * 2) virtual",
        "int not null",
      ),
    );
  const command = () =>
    pick(
      () => `add ${pick("", "column if not exists")} x ${newColumn()}`,
      () => `add x ${newColumn()}`,
      () =>
        `alter ${column()} ${pick("set not null", "set not null", "drop not null", "set default '1'", "drop default", "set statistics 50", "set storage plain")}`,
      () =>
        `alter ${pick("v", "b")} type ${pick("text", "varchar(30)", "varchar(5)", "label", 'varchar(40) collate "C"')}`,
      () => `alter ${pick("a", "owner_id", "id")} type ${pick("int", "bigint", "positive")}`,
      () =>
        `add ${pick("", "constraint a_set")} check (${pick("a is not null", "a > 0", "not (b is null)", "a is not null or b is not null", "x is not null")}) ${pick("", "not valid")}`,
      () => `add ${pick("", "constraint to_owner")} foreign key (owner_id) references owners ${pick("", "not valid")}`,
      () =>
        `add ${pick("unique (id, a)", "primary key (id)", "primary key (id, a)", "unique (id) include (b) deferrable", "exclude (a with =)", "primary key using index lax_a", "unique using index lax_a")}`,
      () =>
        `${pick("validate constraint", "drop constraint", "drop constraint if exists")} ${pick("a_set", "to_owner")}`,
      () => `drop ${column()} ${pick("", "cascade")}`,
      () =>
        pick(
          "set unlogged",
          "set logged",
          "set (fillfactor = 70)",
          "enable row level security",
          "disable trigger user",
          "replica identity full",
          "set tablespace pg_default",
          "alter id add generated always as identity",
        ),
    )();
  const onTable = (t) =>
    pick(
      `create ${pick("", "unique")} index ${pick("", "made", "if not exists busy_a")} on ${t} (id, ${pick("a", "lower(b)", "v")}) ${pick("", "where a > 0")}`,
      `create index on ${t} (${column()})`,
      `alter table ${t} rename ${pick("a to x", "b to z", "to renamed", "constraint a_set to b_set")}`,
      pick(
        `drop table ${t}`,
        `drop table ${t} cascade`,
        `truncate ${t}`,
        `alter table ${t} set schema other`,
        `lock ${t} in share mode`,
      ),
      pick(
        `comment on table ${t} is 'x'`,
        `comment on column ${t}.a is 'x'`,
        `grant select on ${t} to public`,
        `create statistics st on a, b from ${t}`,
      ),
      pick(
        `create trigger made before update of a on ${t} for each row execute function touch()`,
        `drop trigger if exists touched on ${t}`,
        `create policy mine on ${t} using (a > 0)`,
      ),
      pick(
        `create view made_view as select id, a from ${t}`,
        `create table copied as select * from ${t}`,
        `create table alike (like ${t} including all)`,
      ),
    );
  const other = () =>
    pick(
      "create table fresh (id serial primary key, a int, b text, v varchar(20), owner_id int references owners)",
      "create table parted_3 partition of parted for values from (30) to (40)",
      "create table parted_rest partition of parted default",
      "create table second_heir () inherits (elder)",
      "alter table parted attach partition loose for values from (10) to (20)",
      "alter table parted attach partition bounded for values from (20) to (30)",
      "alter table parted detach partition parted_1",
      "drop table parted_2",
      `alter table owners ${pick("alter id type bigint", "alter code type text", "alter code type varchar(30)", "drop code", "drop code cascade", "drop constraint owners_pkey cascade", "alter a type bigint")}`,
      `drop ${pick("table owners", "type mood", "domain label", "function touch()", "view seen", "sequence counter", "index busy_a", "index busy_pkey", "index parted_v", "materialized view summed")} ${pick("", "cascade")}`,
      `${pick("reindex table busy", "reindex index busy_a", "cluster busy using busy_pkey", "alter index busy_a rename to busy_b", "alter index busy_a set (fillfactor = 50)")}`,
      `refresh materialized view ${pick("", "concurrently")} summed`,
      `alter domain ${pick("label add check (value <> '')", "label set not null", "positive drop constraint positive_check", "short add check (value <> '') not valid")}`,
      pick(
        "alter type mood add value 'glad'",
        "alter sequence counter restart",
        "create or replace view seen as select id, b from plain where a > 0",
        "truncate owners cascade",
      ),
      `set local timezone = '${pick("UTC", "Europe/Paris")}'`,
    );

  return Array.from({ length: count }, () => {
    const table = pick("plain", "busy", "busy", "lax", "parted", "elder");
    const alter = () => `alter table ${table} ${command()}`;
    const statement = () =>
      pick(
        retype,
        retype,
        alter,
        alter,
        alter,
        alter,
        () => `${alter()}, ${command()}`,
        () => onTable(table),
        other,
      )();
    return Array.from({ length: length }, () => statement().replace(/ +/g, " ").trim());
  });
}

const STATE = `
  select c.oid, relfilenode as file, pg_stat_get_xact_numscans(c.oid) as scans from pg_class c
  where relkind in ('r', 'm') and c.oid >= 16384`;

/** Runs them and rolls back. Gives each one's `work`, or its `sqlstate`, in which case it is left undone. */
export async function reallyDone(client, statements) {
  const outcomes = [];
  await client.query("begin");
  let before = (await client.query(STATE)).rows;
  const existed = new Set(before.map(({ oid }) => oid));
  for (const sql of statements) {
    await client.query("savepoint s");
    const error = await client.query(sql).then(
      () => undefined,
      (error) => client.query("rollback to s").then(() => error),
    );
    const after = (await client.query(STATE)).rows;
    const changed = (field) =>
      after.some((now) => existed.has(now.oid) && now[field] !== before.find(({ oid }) => oid === now.oid)[field]);
    // TRUNCATE makes a new file and new indexes, both empty.
    const work = sql.startsWith("truncate")
      ? "instant"
      : changed("file")
        ? "rewrite"
        : changed("scans")
          ? "scan"
          : "instant";
    outcomes.push(error ? { sql, sqlstate: error.code } : { sql, work });
    before = after;
  }
  await client.query("rollback");
  return outcomes;
}
