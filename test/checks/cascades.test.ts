// Effects that reach further than the objects that a statement names, each held against a real run.
import { describe, expect, test } from "vitest";
import { useDatabase } from "../support/database.ts";
import { commandLine, isFault, useQueue } from "./support.ts";

const db = useDatabase(`
  create table x1 (id int primary key);
  create table x2 (id int primary key, up int references x1);
  create table x3 (id serial primary key, up int references x2);
  create table x3_heir () inherits (x3);
  create table xp (id int primary key, up int references x3) partition by list (id);
  create table xp_1 partition of xp for values in (1);
  create table xp_2 partition of xp for values in (2) partition by list (id);
  create table xp_2a partition of xp_2 default;
  create table x5 (id int primary key, up int references xp);
  create table x6 (id int primary key, up int references xp_2a);
  create table x7 (id int primary key, up int references x6);
  alter table x6 add back int references x7;
  create table base (id int);
  create table heir (primary key (id)) inherits (base);
  create table h2 (id int primary key, up int references heir);
  create table h3 (up int references h2);
  create table loose (id int primary key);
  insert into x3 values (1); insert into x3_heir values (1); insert into xp values (1), (2);
  insert into x5 values (1); insert into x6 values (1); insert into x7 values (1);

  create table customers (id int primary key);
  create table orders (id int primary key, up int references customers on delete cascade) partition by list (id);
  create table orders_1 partition of orders default;
  create table items (id int primary key, up int references orders on delete cascade);
  create table old_items () inherits (items);
  create table parcels (id int primary key, up int references items on delete cascade);
  create table visits (id int primary key, up int references customers on delete set null);
  create table clicks (up int references visits on delete cascade);
  insert into customers values (1); insert into orders values (1, 1); insert into items values (1, 1);
  insert into old_items values (1, 1); insert into parcels values (1, 1); insert into visits values (1, 1); insert into clicks values (1);

  create type mood as enum ('a');
  create domain d1 as mood; create domain d2 as d1[];
  create table deep (id int, m d2);
  create view v1 as select m from deep; create view v2 as select * from v1;
  create table of_view (id int, v v2);
  create table by_mood (id int, m mood) partition by list (m);
  create table by_mood_1 partition of by_mood default;
  create table by_expression (id int, m d1) partition by list ((m is null));
  create table by_expression_1 partition of by_expression default;
  create function f1(int) returns int immutable return $1;
  create function f2(int) returns int immutable return f1($1);
  create table computed (id int, g int generated always as (f2(id)) stored unique);
  create table to_computed (g int references computed (g));
  create domain defaulted as int default f2(1);
  create table has_defaulted (id int, d defaulted);
  create function f3(int) returns bool immutable return true;
  create domain checked as int check (f3(value));
  create table counter (id serial); create table borrower (id int default nextval('counter_id_seq'));
  create view next_id as select nextval('counter_id_seq'); create table of_next (id int, n next_id);
  create collation plain from "C"; create domain label as text collate plain; create table labelled (id int, l label);
  create extension citext; create domain email as citext; create table mailed (id int, e email);

  create domain postcode as text;
  create type addr as (city text, zip postcode);
  create domain home as addr; create type contact as (n int, homes home[]);
  create table a_plain (a addr); create table a_array (a addr[]); create table a_nested (a contact);
  create table a_row (a a_plain);
  create table a_parted (a addr, n int) partition by list (n); create table a_parted_1 partition of a_parted default;
  insert into a_plain values ('(c,ZIP)'); insert into a_array select array[a] from a_plain;
  insert into a_nested select row(1, array[a::home])::contact from a_plain;
  insert into a_row select p from a_plain p; insert into a_parted select a from a_plain;
  create type shape as (n int, zip text);
  create table typed of shape; create table typed_heir () inherits (typed); create table of_typed (t typed);
  insert into typed values (1, 'ZIP'); insert into typed_heir values (1, 'ZIP'); insert into of_typed values ('(1,ZIP)');

  create table events (id int) partition by list (id);
  create table events_1 partition of events default;
  create index events_id on events (id)`);
const send = useQueue(db);
const fileOf = (text: string) => [{ path: "m.sql", text }];
const dryRun = (text: string, more = {}) => send({ code: "dry_run", sql_file: fileOf(text), ...more });
const rehearse = (text: string) => send({ code: "rehearse", sql_file: fileOf(text), options: { permission: "write" } });
const lossIn = ({ findings }) => findings.find(({ code }) => code === "data_loss");

/** The values of `probe` that the statements take away. */
async function goneAfter(text: string, probe: string): Promise<string[]> {
  const read = async (): Promise<string[]> => (await db.rows(probe)).map(({ value }) => value);
  await db.client.query("begin");
  try {
    const before = await read();
    await db.client.query(text);
    const after = new Set(await read());
    return before.filter((value) => !after.has(value)).sort();
  } finally {
    await db.client.query("rollback");
  }
}

const TABLES = "pg_class c where relnamespace = 'public'::regnamespace and relkind = 'r'";
const tablesWith = (condition: string): string =>
  `select 'public.' || relname as value from ${TABLES}
   and query_to_xml(format($$select 1 as found from only %s whole where ${condition}$$, c.oid::regclass), false, false, '')::text ~ '<found>'`;

/** The impact of a lone statement, once its locks are found to be the real ones. */
async function impactOf(sql: string) {
  const [{ impact }] = await dryRun(sql);
  expect(impact.locks).toEqual((await rehearse(sql))[0].locks);
  return impact;
}

describe("TRUNCATE", () => {
  test.each([
    "truncate x1 cascade",
    "truncate x1 restart identity cascade",
    "truncate xp_1 cascade",
    "truncate xp_2 cascade",
    "truncate base cascade",
    "truncate only base cascade",
    "truncate x7 cascade",
  ])("reaches the tables that PostgreSQL does: %s", async (sql) => {
    const emptied = await goneAfter(sql, `select 'public.' || relname || ' ' || relfilenode as value from ${TABLES}`);
    const { tables } = await impactOf(sql);
    expect(tables.map(({ table }) => table).sort()).toEqual(emptied.map((value) => value.split(" ")[0]));
  });

  test("is a danger if only a far table has rows", async () => {
    const sql = "truncate x1 cascade";
    expect((await commandLine(db)(["--dry-run", "--fail-on", "danger", "--sql", sql])).status).toBe(1);
    expect((await impactOf(sql)).destroys.toSorted()).toEqual(
      ["x1", "x2", "x3", "x5", "x6", "x7", "xp"].map((name) => `the rows of public.${name}`),
    );
  });

  test("follows a key that the file adds", async () => {
    const frames = await dryRun("alter table x1 add foreign key (id) references loose; truncate loose cascade");
    expect(frames[1].impact.destroys).toContain("the rows of public.x7");
  });
});

test.each([
  "truncate only xp cascade",
  "alter type addr alter attribute city type varchar",
  "alter table a_plain alter a type text",
  "alter table typed drop zip",
  "alter table typed add x int",
  "alter table typed alter n type bigint",
])("fails as a run does: %s", async (sql) => {
  const [[foretold], [real]] = [await dryRun(sql), await rehearse(sql)];
  expect([foretold.code, foretold.sqlstate]).toEqual(["sql_error", real.sqlstate]);
});

describe("DELETE", () => {
  test.each([
    "delete from customers",
    "with gone as (delete from customers returning id) select count(*) from gone",
    "delete from only items",
    "delete from orders_1",
    "alter table visits drop constraint visits_up_fkey, add foreign key (up) references customers on delete cascade; delete from customers",
  ])("names the tables that lose rows: %s", async (text) => {
    const named = lossIn((await dryRun(text)).at(-1)).message.match(/public\.\w+/g);
    const stored = named.map((name: string) => name.replace(/orders$/, "orders_1"));
    expect(stored.sort()).toEqual(await goneAfter(text, tablesWith("true")));
  });
});

describe("DROP … CASCADE", () => {
  const STORED = `
    select 'table public.' || relname as value from pg_class
    where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and not relispartition
    union all
    select format('column public.%s.%s', relname, attname) from pg_class c join pg_attribute on attrelid = c.oid
    where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and not relispartition
      and attnum > 0 and not attisdropped and attgenerated = ''`;

  test.each([
    "drop type mood cascade",
    "drop domain d1 cascade",
    "drop view v1 cascade",
    "alter table deep drop m cascade",
    "drop function f1 cascade",
    "alter table computed drop id cascade",
    "drop sequence counter_id_seq cascade",
    "drop table counter cascade",
    "drop type shape cascade",
    "drop collation plain cascade",
    "drop extension citext cascade",
  ])("destroys what PostgreSQL drops: %s", async (sql) => {
    const gone = await goneAfter(sql, STORED);
    const outermost = gone.filter(
      (each) => !gone.includes(each.replace(/^column (.*)\.\w+$/, "table $1")) || each.startsWith("table"),
    );
    expect((await impactOf(sql)).destroys.toSorted()).toEqual(outermost);
  });
});

describe("a dropped attribute", () => {
  test.each([
    "alter type addr drop attribute zip",
    "drop domain postcode cascade",
    "alter type contact drop attribute homes",
    "alter table a_plain drop a",
    "alter type shape drop attribute zip cascade",
  ])("is lost from each table that stores it: %s", async (sql) => {
    const { tables } = await impactOf(sql);
    expect(tables.map(({ table }) => table).sort()).toEqual(await goneAfter(sql, tablesWith("whole::text ~ 'ZIP'")));
    expect(lossIn((await dryRun(sql))[0]).severity).toBe("danger");
  });

  test("is no loss if the file adds it", async () => {
    const frames = await dryRun("alter type addr add attribute x int; alter type addr drop attribute x");
    expect(lossIn(frames[1])).toBeUndefined();
  });

  test.each([
    ["alter type shape add attribute x int cascade", "instant"],
    ["alter table of_typed drop t; alter type shape alter attribute n type bigint cascade", "rewrite"],
  ])("other changes reach typed tables too: %s", async (text, work) => {
    const { locks, rewritten } = (await rehearse(text)).at(-1);
    expect((await dryRun(text)).at(-1).impact).toMatchObject({ work, locks });
    expect(rewritten.length > 0).toBe(work === "rewrite");
  });
});

test.each([
  "truncate x1, x2",
  "truncate base, h2",
  "truncate xp_1",
  "truncate xp, x5",
  "truncate xp, x5, x6, x7",
  "drop function f3",
  "drop collation plain",
  "drop extension citext",
  "drop table mailed; drop domain email; drop extension citext",
  "alter type shape drop attribute zip",
  "alter table typed not of; alter type shape drop attribute zip",
  "create table t of addr; alter type addr add attribute x int",
])("it fails where PostgreSQL does: %s", async (text) => {
  expect((await dryRun(text)).at(-1).sqlstate).toBe((await rehearse(text)).at(-1).sqlstate);
});

describe.each([false, true])("a partitioned table's maintenance, with autocommit %s", (autocommit) => {
  test.each([
    "reindex table events; select 1",
    "select 1; reindex index events_id",
    "cluster events using events_id; select 1",
    "cluster events; select 1",
    "begin; reindex table events; commit",
    "reindex table events",
    "cluster events using events_id",
    "reindex table events_1; cluster events_1 using events_1_id_idx",
    "create table fresh (id int) partition by list (id); reindex table fresh; drop table fresh",
  ])("fails as a run does: %s", async (text) => {
    const foretold = await dryRun(text, { autocommit });
    const run = await send({ code: "query", sql_file: fileOf(text), autocommit, options: { permission: "write" } });
    const faults = (frames) => frames.map(({ sqlstate, statement }) => [sqlstate, statement]);
    expect(faults(foretold.filter(isFault))).toEqual(faults(run.filter(({ code }) => code !== "result")));
  });
});
