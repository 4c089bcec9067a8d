// A schema of tenants: hundreds of tables, each with a key to one of them and a trigger of its own.
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { keysOf } from "../../src/catalog/keys-of.ts";
import { tablesStatement } from "../../src/features/previews/tables/catalog.ts";
import { openSession } from "../privacy/write-support.ts";
import { useDatabase } from "../support/database.ts";
import { startProxy } from "../support/proxy.ts";

const TABLES = 300;
const RULES = 'hide_columns = ["tenant.secret"]';

const db = useDatabase(`
  create table tenant (id int primary key, parent int references tenant, secret text, seen int);
  create table event (tenant int references tenant, day int, primary key (tenant, day)) partition by list (day);
  create table event_1 partition of event for values in (1);
  create table remark (tenant int, day int, foreign key (tenant, day) references event);
  create table flagged (id int);
  create table plain (id int)`);

beforeAll(async () => {
  for (let n = 1; n <= TABLES; n++) {
    await db.rows(`create type state_${n} as enum ('on');
      create table item_${n} (id int primary key, tenant int references tenant on delete cascade, state state_${n});
      create table log_${n} (id int);
      create function log_${n}() returns trigger language plpgsql as 'begin insert into log_${n} values (old.id); return null; end';
      create trigger logged after update or delete on item_${n} for each row execute function log_${n}()`);
  }
  await db.rows("analyze pg_constraint, pg_depend, pg_index");
});

test.each(["tenant", "event", "event_1", "remark", "item_7", "plain"])("finds every key at %s", async (table) => {
  const found = (from) => db.value(`select array(select conname::text from ${from} order by oid)`, [table]);
  const scanned = await found("pg_constraint where contype = 'f' and $1::regclass in (conrelid, confrelid)");
  expect(await found(`${keysOf("array[$1::regclass::oid]")} k`)).toEqual(scanned);
});

test("a preview reads only the constraints and indexes of its own table", async () => {
  const read = () =>
    db.value(`select sum(seq_tup_read + idx_tup_fetch)::int from pg_stat_xact_sys_tables
      where relname in ('pg_constraint', 'pg_index')`);
  const { sql, params } = tablesStatement(["item_7"]);
  await db.rows("begin; set local plan_cache_mode = force_generic_plan; set local jit = off");
  onTestFinished(() => db.rows("rollback"));
  // The first run also fills the backend's caches.
  await db.rows(sql, params);
  const before = await read();
  expect((await db.rows(sql, params))[0].foreignKeys).toHaveLength(1);
  expect((await read()) - before).toBeLessThan(TABLES / 3);
});

test("under privacy rules, a change of schema follows every trigger in a few round trips", async () => {
  await db.rows(`create function flag() returns trigger language plpgsql as
      'begin if new.secret = ''x'' then perform from public.flagged; end if; return new; end';
    create trigger flag before update on tenant for each row execute function flag()`);
  const proxy = await startProxy(db.dsn);
  onTestFinished(() => proxy.close());
  const agent = openSession(proxy.dsn, RULES);
  const trips = await proxy.count(async () => {
    expect(await agent.write("alter table plain add note text")).toMatchObject({ code: "result" });
  });
  expect(trips).toBeLessThan(40);
  expect(await agent.write("alter table log_7 add note text")).toMatchObject({ code: "result" });
  expect((await agent.write("alter table flagged add note text")).error).toContain("depends on what flagged is");
});
