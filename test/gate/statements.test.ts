import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SHOP, useGate } from "./support.ts";

const gate = useGate(`${SHOP}
  create table notes (id serial primary key, body text, tags int[], meta jsonb, lo_price int, system text);
  create function bump() returns int language sql as 'update customers set credit = credit + 1 returning 1';
  create function sneak() returns int immutable language plpgsql as 'begin return (select bump()); end';
  create function make_lob() returns oid language sql as 'select lo_create(0)';`);

describe("a proposal is one statement of an allowed kind", () => {
  test("anything else is refused, by name", async () => {
    const agent = await gate.agent({ allow_ddl: true });
    await agent.query("prepare mine as delete from orders");
    const cases = {
      single_statement: [
        ...[";", "", " -- nothing", null, "select 1; delete from orders", "select 'a'';'; select 2"],
        ...["select 1 /* open", "select $x$ open", "select e'\\''; delete from orders --'"],
        "select e'a'\n'\\''; delete from orders --'",
      ],
      kind: [
        ...["do $$ begin delete from orders; end $$", "set role none", "truncate orders", "commit", "execute mine"],
        ...["grant all on orders to public", "copy orders from stdin", "explain analyze delete from orders"],
        ...["select * into stolen from orders", "create table stolen as select 1", "lock orders", "show role"],
        ...["declare c cursor with hold for select 1", "create function f() returns int return 1", "discard all"],
      ],
      ddl_allowed: ["drop table orders"],
      plan: ["selec 1", "delete from nowhere", "select * from secrets", "update secrets set value = ''"],
      params: ["select $1"],
      size: [`select '${"x".repeat(300_000)}'`, `select 1 ${",$a$$a$".repeat(1100)}`],
    };
    for (const [check, statements] of Object.entries(cases)) {
      for (const sql of statements) {
        const reply = await gate.expectStopped(check, () => agent.run(sql));
        expect(reply.checks.at(-1)).toMatchObject({ check, passed: false });
        expect(await agent.commit(reply.proposal)).toMatchObject({ outcome: "refused", check: "proposal" });
      }
    }
  });

  test("the agent can't raise the size limits, and must state an intent", async () => {
    const agent = await gate.agent();
    await agent.query("set agent_gate.max_intent_bytes = 1000000");
    expect(await agent.call("propose", "select 1", "x".repeat(5000))).toMatchObject({ ok: false, check: "size" });
    expect(await agent.propose("select $1", ["x".repeat(2 ** 20 + 1)])).toMatchObject({ ok: false, check: "size" });
    expect(await agent.call("propose", "select 1", " ")).toMatchObject({ ok: false, check: "intent" });
  });

  test("functions that act outside the transaction, or run text as SQL, are refused however they are written", async () => {
    const agent = await gate.agent();
    const other = await gate.as(agent.role);
    const sequence = await gate.db.value("select last_value from orders_id_seq");
    for (const sql of [
      "select set_config('role', 'none', false)",
      "update orders set status = pg_catalog.SET_CONFIG('search_path', 'x', false)",
      "select query_to_xml('select bump()', true, true, '')",
      "select * from ts_stat('select bump()')",
      "select nextval('orders_id_seq')",
      "update orders set status = setval('orders_id_seq', 1) where id = 1",
      'select "lo_create"(0)',
      "select (0::oid).lo_create",
      'select U&"\\006co_create"(0)',
      "select 1 limit lo_create(0)::int",
      `select pg_terminate_backend(${other.client.processID})`,
      "select pg_advisory_lock(1)",
      "select pg_notify('a', 'b')",
      "select agent_gate.approve(1)",
      "select * from agent_gate_internal.record",
    ]) {
      await gate.expectStopped("functions", () => agent.run(sql));
    }
    expect(await gate.db.value("select last_value from orders_id_seq")).toBe(sequence);
    await other.query("select 1");
  });
});

describe("reads change nothing", () => {
  test("a function that writes fails, whether it is run or folded while planning", async () => {
    const agent = await gate.agent();
    await gate.expectStopped("read_only", () => agent.run("select bump()"));
    await gate.expectStopped("read_only", () => agent.run("select * from orders for update"));
    await gate.expectStopped("plan", () => agent.propose("select sneak()"));
    await gate.expectStopped("plan", () => agent.propose("delete from orders where id = sneak()"));
    await agent.run("select make_lob()");
    expect(await gate.db.value("select count(*)::int from pg_largeobject_metadata")).toBe(0);
  });

  test("a read runs as the executor, needs no approval, keeps every column and is capped", async () => {
    const agent = await gate.agent({ requires_approval: true, max_rows: 0 });
    expect(await agent.run("select current_user as x, 2 as x, 3 as x_2;; -- end")).toMatchObject({
      outcome: "read",
      columns: ["x", "x_3", "x_2"],
      rows: [{ x: agent.executor, x_3: 2, x_2: 3 }],
    });
    const capped = await agent.run("select generate_series(1, 1000000000)");
    expect([capped.rows.length, capped.truncated]).toEqual([1000, true]);
    for (const sql of ["(select 1)", "values (1)", "table orders", "with a as (select 1) table a"]) {
      expect(await agent.run(sql)).toMatchObject({ outcome: "read", truncated: false });
    }
  });
});

describe("honest statements pass", () => {
  test("parameters take the type of their place, arrays included", async () => {
    const agent = await gate.agent();
    const reply = await agent.run(
      "insert into notes (body, tags, meta, lo_price, system) values ($1, $2, $3, $4, 'set_config($1);') returning id",
      ["it's \\ $2", "{1,2}", '{"a": 1}', null],
    );
    expect(
      await gate.db.rows("select body, tags, meta, lo_price, system from notes where id = $1", [reply.rows[0].id]),
    ).toEqual([{ body: "it's \\ $2", tags: [1, 2], meta: { a: 1 }, lo_price: null, system: "set_config($1);" }]);
    const read = await agent.run("select id from orders where id = any ($1) order by id limit $2", ["{3,4,5}", "2"]);
    expect(read.rows).toEqual([{ id: 3 }, { id: 4 }]);
  });

  test("a WITH clause may lead to any kind of statement", async () => {
    const agent = await gate.agent();
    for (const sql of [
      "with a as (select 'x' b) insert into notes (body) select b from a",
      "with a as (insert into notes (body) values ('y') returning id) insert into notes (body) values ('z')",
      "with a as (select 1) update notes set body = 'w' where body = 'x' returning body -- done",
      "with a as (delete from notes where body = 'y') select 1 as into",
    ]) {
      expect(await agent.run(sql)).toMatchObject({ outcome: "kept" });
    }
    const bodies = await gate.db.value("select array_agg(body order by body) from notes where length(body) = 1");
    expect(bodies).toEqual(["w", "z"]);
  });

  test("the gate reads quotes and comments as PostgreSQL does", async () => {
    const agent = await gate.agent();
    await agent.query("set standard_conforming_strings = off");
    const bits = fc.constantFrom(..."';\\\"$-/*\né ".split(""), "$1", "$$", "--", "/*", "*/", "e'", "lo_create(0)");
    const text = fc.array(bits, { maxLength: 8 }).map((parts) => parts.join(""));
    const literal = fc.oneof(
      text.map((s) => `'${s.replaceAll("'", "''")}'`),
      text.map((s) => `E'${s.replace(/['\\]/g, "\\$&")}' -- ;\n'\\''`),
      text.map((s) => `$é1$${s} $é1$`),
      text.map((s) => `$$${s.replace(/\$+/g, "$")} $$`),
    );
    const gap = fc.oneof(
      text.map((s) => `--${s.replaceAll("\n", "")}\n`),
      text.map((s) => `/* /* ${s.replace(/[/*]/g, "")} */ ; */`),
    );
    await fc.assert(
      fc.asyncProperty(literal, gap, text, text, async (value, comment, name, param) => {
        const sql = `select ${comment} ${value} as a, $1::text as "b${name.slice(0, 20).replaceAll('"', '""')}"; ${comment}`;
        expect((await agent.run(sql, [param])).rows).toEqual(await gate.db.rows(sql, [param]));
      }),
      { seed: 4, numRuns: 150 },
    );
  });

  test("verbs work in one transaction, and after a pooler's DISCARD ALL", async () => {
    const agent = await gate.agent();
    await agent.query("begin");
    const { proposal } = await agent.propose("update customers set credit = 5 where id = 1");
    expect(await agent.call("dry_run", proposal)).toMatchObject({ outcome: "rolled_back", effect: { row_count: 1 } });
    expect(await agent.run("update customers set credit = 5 where id = 2")).toMatchObject({ outcome: "kept" });
    await agent.query("commit");
    expect(await gate.db.value("select credit::int from customers where id = 1")).toBe(0);
    await agent.query("create temp table scratch ()");
    await agent.query("discard all");
    expect(await agent.commit(proposal)).toMatchObject({ outcome: "kept", rows_written: 1 });
  });
});

test.each([
  ["1000 deep", `select ${"(select ".repeat(9000)}1${")".repeat(9000)}`],
  ["10000 symbols", `select ${"not ".repeat(11000)}true`],
])("a statement that nests too deeply is told the limit: %s", async (limit, sql) => {
  const reply = await (await gate.agent()).run(sql);
  expect(reply).toMatchObject({ check: "size", reason: expect.stringContaining(limit) });
});

test("a parameter counts toward the size each time that it is used, whatever its number", async () => {
  const params = [...Array(69_999).fill("0"), "x".repeat(500_000)];
  const reply = await (await gate.agent()).propose(`select ${Array(10).fill("$70000")}`, params);
  expect(reply).toMatchObject({ check: "size", reason: expect.stringContaining("4 MiB") });
});

test("the gate works in a database that publishes all of its tables", async () => {
  const agent = await gate.agent();
  await gate.db.rows("create publication everything for all tables; create function newer() returns int return 1");
  const reply = await agent.run("update customers set credit = 0 where id = 1");
  await gate.db.rows("drop publication everything");
  expect(reply).toMatchObject({ outcome: "kept" });
});
