// What stays on a backend: nothing if other clients share it, and everything if it is ours alone.
import { createConnection } from "node:net";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { afpsql, openPipe } from "../support/afpsql.ts";
import { connect, dsnWith } from "../support/database.ts";
import { startProxy } from "../support/proxy.ts";
import { refusal } from "./support/oracle.ts";
import { startPgBouncer, startRelay } from "./support/proxies.ts";
import { describeWith, impostor, useCluster } from "./support/servers.ts";

const STATE = `select pg_backend_pid() as pid, current_user, session_user,
  (select json_object_agg(name, array[setting, source] order by name) from pg_settings where name !~ '^(application_name|plpgsql|transaction_isolation)') as settings,
  array(select coalesce(current_setting(name, true), '')
    from unnest('{app.tenant,app.region,app.hidden,app.late,app.given,afpsql.found}'::text[]) name) as custom,
  array(select name from pg_prepared_statements order by 1) as prepared, array(select name from pg_cursors order by 1) as cursors,
  array(select (classid, objid, objsubid, mode)::text from pg_locks where locktype = 'advisory' and pid = pg_backend_pid() order by 1) as locks,
  array(select * from pg_listening_channels() order by 1) as channels,
  array(select pg_describe_object(classid, objid, 0) from pg_depend where refobjid = pg_my_temp_schema() order by 1) as temporary`;

/** What the pool's set-up and another client have put on the backend. */
const FURNISH = `set app.region = 'eu'; set work_mem = '7MB'; set search_path = public, theirs; create temp table theirs ();
  prepare theirs as select 1; listen theirs; select pg_advisory_lock(99), pg_advisory_lock_shared(9, 9);
  declare theirs cursor with hold for select 1`;

const LEAVE = `
  set search_path = leaked; set work_mem = '9MB'; set statement_timeout = 77777; set array_nulls = off;
  set standard_conforming_strings = off; set datestyle = 'SQL, DMY'; set default_transaction_isolation = serializable;
  perform set_config('app.tenant', 'one', false); set app.region = 'us';
  perform pg_advisory_lock(-1), pg_advisory_lock(-1), pg_advisory_lock_shared(8), pg_advisory_lock(-2147483648, 2);
  create temp table leaked (id serial); create temp view leaked_view as table leaked;
  create function pg_temp.leaked() returns int return 1;
  execute 'prepare leaked as select 1'; listen leaked; unlisten theirs;
  execute 'declare leaked cursor with hold for select 1'; set role ann;`;
const LOCK = "perform pg_advisory_lock(5); execute 'prepare locked as select 1';";

const SETUP = `create role ann login; create table t (n int); create table late (n int); grant all on t to ann;
  create schema "My App"; create table "My App".own as select 7 as n;
  create function leave() returns int language plpgsql as $f$ begin ${LEAVE} return 1; end $f$;
  create function lock() returns int language plpgsql as $f$ begin ${LOCK} return 1; end $f$;
  create function built(sql text) returns int language plpgsql as $$ begin execute sql; return 1; end $$;
  create function hide() returns text language sql begin atomic select set_config('app.hidden', 'x', false); end;
  create function give(name text) returns text language sql as 'select set_config(name, name, false)';
  create table audited (n int); create table stamped (n int, note text default hide());
  create function audit() returns trigger language plpgsql as $$ begin set app.late = 'x'; return new; end $$;
  create trigger audit before insert on audited for each row execute function audit();
  create table parent (n int primary key); create table child (n int references parent on delete cascade);
  create function spell() returns trigger language plpgsql as $$ begin execute format('set app.%s = 1', 'given'); return null; end $$;
  create trigger spell after delete on child for each statement execute function spell();
  create function refuse() returns trigger language plpgsql as $f$ begin ${LOCK} raise 'too late'; end $f$;
  create constraint trigger refuse after insert on late initially deferred for each row execute function refuse();
  create procedure halves(fails bool) language plpgsql as $f$
    begin set work_mem = '9MB'; ${LOCK} commit; if fails then raise 'halfway'; end if; end $f$`;

const WRITES = [
  [`do $do$ begin ${LEAVE} end $do$`, { code: "result" }],
  ["select leave()", { code: "result" }],
  ["insert into audited values (1)", { rows_affected: 1 }],
  ["do $$ begin set session authorization ann; end $$", { code: "result" }],
  ["select 1 / (leave() - 1)", { sqlstate: "22012" }],
  ["select lock(), pg_sleep(25)", { sqlstate: "57014" }, { statement_timeout_ms: 400 }],
];
const WRITE = { options: { permission: "write" } };

describeWith("pooled backends", ["pgbouncer"], () => {
  const cluster = useCluster({ hba: ["host all ann all trust"], setup: SETUP });
  let pooler;
  let rotating;
  beforeAll(async () => {
    const pools = {
      one: "pool_size=1",
      rounding: "pool_size=1 connect_query='set extra_float_digits = 0'",
      bare: "pool_size=1",
      furnished: "pool_size=1",
      scratch: "pool_size=1",
      set_up: "pool_size=1 connect_query='set app.region = eu'",
      wide: "pool_size=4",
      statement: "pool_size=1 pool_mode=statement",
      session: "pool_size=9 pool_mode=session",
      full_session: "pool_size=1 pool_mode=session",
    };
    pooler = await startPgBouncer(cluster, pools);
    rotating = await startPgBouncer(cluster, { one: "pool_size=1", two: "pool_size=2" }, "server_round_robin = 1");
  });
  afterAll(() => Promise.all([pooler?.stop(), rotating?.stop()]));

  /** Resolves with a check that the pool's one backend is as it is now. */
  async function watch(pool, furnish = "", user = undefined) {
    const neighbour = await connect(pooler.dsn(pool, user));
    onTestFinished(() => neighbour.end());
    const state = async () => (await neighbour.query(STATE)).rows[0];
    if (furnish && (await state()).prepared.length === 0) await neighbour.query(furnish);
    const found = await state();
    return async (why) => expect(await state(), why).toEqual(found);
  }
  const open = (dsn, ...args) => openPipe(["--dsn-secret", dsn, ...args]);

  describe.each([
    ["bare", ""],
    ["furnished", FURNISH],
  ])("a %s backend is left as it was found", (pool, furnish) => {
    test("by a write, on its own or in a transaction", async () => {
      const expectUntouched = await watch(pool, furnish);
      const pipe = open(pooler.dsn(pool));
      for (const [sql, expected, limits] of WRITES) {
        expect(await pipe.query(sql, { options: { ...WRITE.options, ...limits } }), sql).toMatchObject(expected);
        await expectUntouched(sql);
        for (const code of ["commit", "rollback"]) {
          await pipe.send({ code: "begin", permission: "write" });
          expect(await pipe.query(sql, { options: limits }), sql).toMatchObject(expected);
          expect((await pipe.send({ code })).code).toBe("result");
          await expectUntouched(`${sql}; ${code}`);
        }
      }
    });

    test("by a commit that fails", async () => {
      const expectUntouched = await watch(pool, furnish);
      const pipe = open(pooler.dsn(pool));
      expect(await pipe.query("insert into late values (1)", WRITE)).toMatchObject({ message: "too late" });
      await expectUntouched();
      await pipe.send({ code: "begin", permission: "write" });
      await pipe.query("insert into late values (1)");
      expect(await pipe.send({ code: "commit" })).toMatchObject({ message: "too late" });
      await expectUntouched();
    });

    test("by a read, which takes one round trip", async () => {
      const expectUntouched = await watch(pool, furnish);
      const proxy = await startProxy(pooler.dsn(pool));
      onTestFinished(proxy.close);
      const pipe = open(proxy.dsn);
      const params = ["select pg_advisory_lock(5); prepare built as select 1"];
      for (const sql of ["select built($1)", "select 1 / (built($1) - 1)"]) {
        await pipe.query(sql, { params });
        await expectUntouched(sql);
      }
      await pipe.query("select 1");
      expect(await proxy.count(() => pipe.query("select 1"))).toBe(1);
      await pipe.query("delete from t", WRITE);
      expect(await proxy.count(() => pipe.query("delete from t", WRITE))).toBe(1);
    });

    test("by a file, a rehearsal and psql mode", async () => {
      const expectUntouched = await watch(pool, furnish);
      const dsn = pooler.dsn(pool);
      const file = ["--dsn-secret", dsn, "--permission", "write", "--sql-file", "-"];
      const psql = ["--mode", "psql", dsn];
      for (const [args, input, status] of [
        [file, "select leave(); do $$ begin set app.late = 'x'; end $$", 0],
        [["--rehearse", ...file], "insert into t select built('select pg_advisory_' || 'lock(5)')", 0],
        [
          psql,
          "select leave(); select leave(); insert into t values (lock()); insert into t values (1); insert into t values (2);",
          0,
        ],
        [psql, "begin; set transaction isolation level serializable; select leave(); commit; begin; select lock();", 0],
        [
          psql,
          "select 1 / (leave() - 1); insert into late values (1); call halves(false); call halves(true); vacuum t;",
          1,
        ],
      ]) {
        const run = await afpsql(args, { input });
        expect(run.status, run.stdout).toBe(status);
        await expectUntouched(input);
      }
    });
  });

  test("a custom setting whose name is not known goes with its backend, and the pool's own set-up stays", async () => {
    const neighbour = await connect(pooler.dsn("set_up"));
    onTestFinished(() => neighbour.end());
    const expectClean = async (why) =>
      expect((await neighbour.query(STATE)).rows[0].custom, why).toEqual(["", "eu", "", "", "", ""]);
    const pipe = openPipe(["--dsn-secret", pooler.dsn("set_up")]);
    const statements = [
      "select give('app.' || 'given')",
      "do $$ begin execute 'set app' || '.tenant = 1'; end $$",
      "insert into stamped values (1)",
      "with added as (insert into parent values (1) on conflict do nothing) delete from parent",
    ];
    for (const sql of statements) {
      expect((await pipe.query(sql, WRITE)).code, sql).toBe("result");
      await expectClean(sql);
    }
    await pipe.send({ code: "begin", permission: "write" });
    for (const sql of statements) expect((await pipe.query(sql)).code, sql).toBe("result");
    expect((await pipe.send({ code: "commit" })).code).toBe("result");
    await expectClean("commit");
    const input = `set work_mem = '5MB'; ${statements.join(";\n")}; show work_mem`;
    const script = await afpsql(["--mode", "psql", pooler.dsn("set_up")], { input });
    expect(script).toMatchObject({ status: 0, frame: { rows: [{ work_mem: "5MB" }] } });
    await expectClean("psql mode");
  });

  test("a custom setting is known from a function made since the session began", async () => {
    const expectUntouched = await watch("bare");
    const pipe = open(pooler.dsn("bare"));
    await pipe.query("insert into t values (1)", WRITE);
    await cluster.admin.query("create procedure newer() language sql as 'set app.late = 1'");
    expect((await pipe.query("call newer()", WRITE)).code).toBe("result");
    await expectUntouched();
  });

  test("a function's RESET ALL doesn't make us forget", async () => {
    const expectUntouched = await watch("bare");
    const sql = "do $$ begin reset all; set work_mem = '9MB'; end $$";
    expect((await open(pooler.dsn("bare")).query(sql, WRITE)).code).toBe("result");
    await expectUntouched();
  });

  test.each(["discard all", "discard temp", "deallocate all", "unlisten *"])(
    "%s, which would hit other clients, is refused",
    async (sql) => {
      const expectUntouched = await watch("furnished", FURNISH);
      expect(await open(pooler.dsn("furnished")).query(sql, WRITE)).toMatchObject(refusal("pooler"));
      await expectUntouched();
    },
  );

  test("a backend that the role can't put right is discarded, and the write is kept", async () => {
    await cluster.admin.query(`create function mighty() returns int language plpgsql security definer
      as $$ begin set session_replication_role = replica; return 41; end $$`);
    const pipe = open(pooler.dsn("scratch", "ann"));
    expect(await pipe.query("insert into t select mighty()", WRITE)).toMatchObject({ rows_affected: 1 });
    expect((await pipe.query("show session_replication_role")).rows).toEqual([{ session_replication_role: "origin" }]);
    expect(await cluster.value("select count(*)::int from t where n = 41")).toBe(1);
  });

  test("a role that may not read pg_locks can still read and write, and leaves nothing", async () => {
    await cluster.admin.query("revoke select on pg_locks from public");
    onTestFinished(() => cluster.admin.query("grant select on pg_locks to public"));
    const dsn = pooler.dsn("scratch", "ann");
    expect(await open(dsn).query("insert into t values (1)", WRITE)).toMatchObject({ rows_affected: 1 });
    const pipe = open(`${dsn}?schema=public`);
    const sql = "do $$ begin set work_mem = '9MB'; create temp table mine (); perform lock(); end $$";
    expect(await pipe.query(sql, WRITE)).toMatchObject({ code: "result" });
    await cluster.admin.query("grant select on pg_locks to public");
    const neighbour = await connect(dsn);
    const [state] = (await neighbour.query(STATE).finally(() => neighbour.end())).rows;
    expect(state).toMatchObject({
      locks: [],
      prepared: [],
      temporary: [],
      settings: { work_mem: ["4096", "default"] },
    });
  });

  test.each(["pg_settings", "pg_trigger"])("a role that may not read %s leaves no setting", async (catalog) => {
    await cluster.admin.query(`revoke select on ${catalog} from public`);
    onTestFinished(() => cluster.admin.query(`grant select on ${catalog} to public`));
    const pipe = open(pooler.dsn("scratch", "ann"));
    for (const _ of [1, 2]) expect((await pipe.query("select give('app.given')", WRITE)).code).toBe("result");
    const neighbour = await connect(pooler.dsn("scratch", "ann"));
    const { rows } = await neighbour.query("select current_setting('app.given', true) as given");
    await neighbour.end();
    expect(rows).toEqual([{ given: null }]);
  });

  /** Runs `fail`, which holds the pool's one backend for a while, with another client queued for that backend. */
  async function expectQueuedClientUnharmed(fail) {
    const neighbour = await connect(pooler.dsn("bare"));
    onTestFinished(() => neighbour.end());
    const found = (await neighbour.query(STATE)).rows;
    let seen;
    await fail(() => {
      seen = neighbour.query(STATE);
    });
    expect((await seen).rows).toEqual(found);
  }

  test("a client that is queued behind a failing CALL inherits nothing", () =>
    expectQueuedClientUnharmed(async (queue) => {
      const call = "do $$ begin set work_mem = '9MB'; perform lock(); commit; lock table late; raise 'halfway'; end $$";
      await cluster.admin.query("begin; lock table late");
      const running = afpsql(["--mode", "psql", pooler.dsn("bare"), "-c", call]);
      await expect.poll(() => cluster.value("select count(*)::int from pg_locks where not granted")).toBe(1);
      queue();
      await cluster.admin.query("commit");
      expect((await running).frame).toMatchObject({ message: "halfway" });
    }));

  test("a client that is queued behind a COMMIT that fails to serialize inherits nothing", () =>
    expectQueuedClientUnharmed(async (queue) => {
      const skew = "insert into t select count(*) from t";
      const pipe = open(pooler.dsn("bare"));
      await pipe.send({ code: "begin", permission: "write", isolation: "serializable" });
      await pipe.query(`insert into t select count(*) + lock() from t`);
      await cluster.admin.query(`begin isolation level serializable; ${skew}; commit`);
      queue();
      expect(await pipe.send({ code: "commit" })).toMatchObject({ sqlstate: "40001" });
    }));

  test.each([0, 1])("in statement mode a failing write is sent once, after %d that worked", async (earlier) => {
    await cluster.admin.query(`create sequence sent${earlier}`);
    const pipe = open(pooler.dsn("statement"));
    if (earlier) await pipe.query("insert into t values (1)", WRITE);
    const frame = await pipe.query(`insert into t values (1 / (nextval('sent${earlier}') - 1))`, WRITE);
    expect(frame).toMatchObject({ sqlstate: "22012" });
    expect(await cluster.value(`select last_value::int from sent${earlier}`)).toBe(1);
  });

  test.each(["furnished", "statement", "session"])("?schema= holds in the pool %s, and stays ours", async (pool) => {
    const expectUntouched = await watch(pool, pool === "furnished" ? FURNISH : "");
    const dsn = `${pooler.dsn(pool)}?pgbouncer=true&schema=My%20App&work_mem=5MB`;
    const pipe = open(dsn);
    for (const rest of [{}, WRITE, {}]) {
      const { rows } = await pipe.query("select n, current_setting('work_mem') as memory from own", rest);
      expect(rows).toEqual([{ n: 7, memory: "5MB" }]);
      await expectUntouched();
    }
    expect(
      (await afpsql(["--mode", "psql", `${pooler.dsn(pool)}?schema=My%20App`], { input: "vacuum own; table own" }))
        .status,
    ).toBe(0);
    await expectUntouched();
  });

  async function expectOwnBackend(dsn) {
    const pipe = open(dsn, "--permission", "write");
    await pipe.query("select give('app.given')");
    await pipe.send({ code: "begin", permission: "write" });
    await pipe.query("create temp table mine as select 1 as n");
    await pipe.send({ code: "commit" });
    for (const sql of ["select pg_advisory_lock(3)", "set work_mem = '6MB'"])
      expect((await pipe.query(sql)).code).toBe("result");
    const sql =
      "select n, pg_advisory_unlock(3) as held, current_setting('work_mem') as memory, current_setting('app.given') as given from mine";
    expect((await pipe.query(sql)).rows).toEqual([{ n: 1, held: true, memory: "6MB", given: "app.given" }]);
  }

  test.each(["session", "full_session"])("state lasts in the pool %s", (pool) => expectOwnBackend(pooler.dsn(pool)));

  test.each([-7, 7])("state lasts behind a one-to-one proxy whose cancel key has the process id %d", async (pid) => {
    const relay = await startRelay(cluster.dsn, { pid });
    onTestFinished(relay.close);
    await expectOwnBackend(relay.dsn);
  });

  test("a pooler whose cancel key looks like a server's gets the same care", async () => {
    const expectUntouched = await watch("bare");
    const relay = await startRelay(pooler.dsn("bare"), { pid: 7 });
    onTestFinished(relay.close);
    const { frame } = await afpsql([
      "--dsn-secret",
      relay.dsn,
      "--permission",
      "write",
      "--sql",
      "select leave() as n",
    ]);
    expect(frame.rows).toEqual([{ n: 1 }]);
    await expectUntouched();
  });

  test("a pool is seen to be shared, however it picks among its backends", async () => {
    for (const dsn of [pooler.dsn("wide"), rotating.dsn("two"), pooler.dsn("statement")]) {
      const clients = await Promise.all([1, 2].map(() => connect(dsn)));
      await Promise.all(clients.map((client) => client.query("select pg_sleep(0.1)").then(() => client.end())));
      expect(await open(dsn).query("create temp table mine ()", WRITE), dsn).toMatchObject(refusal("pooler"));
    }
  });

  test("a pool is seen to be shared though each client reaches another pooler", async () => {
    const ports = [pooler, rotating].map(({ dsn }) => Number(new URL(dsn("two")).port));
    let turn = 0;
    const port = await impostor((client) => {
      const server = createConnection(ports[turn++ % ports.length], "127.0.0.1").on("error", () => {});
      client.pipe(server).pipe(client);
    });
    const pipe = open(dsnWith(pooler.dsn("one"), { port }));
    expect(await pipe.query("create temp table mine ()", WRITE)).toMatchObject(refusal("pooler"));
  });

  test("a statement that is sent twice, since the pool rounds floats, leaves nothing either", async () => {
    const expectUntouched = await watch("rounding");
    const sql = "select 1234567.9::float4 as exact, lock()";
    expect((await open(pooler.dsn("rounding")).query(sql, WRITE)).rows).toMatchObject([{ exact: 1234567.9 }]);
    expect((await afpsql(["--mode", "psql", pooler.dsn("rounding"), "-c", sql])).frame.rows).toMatchObject([
      { exact: 1234567.9 },
    ]);
    await expectUntouched();
  });

  test("a preview and its apply work, and leave nothing", async () => {
    await cluster.admin.query("create table keyed (id int primary key, n int); insert into keyed values (1, 1)");
    const expectUntouched = await watch("bare");
    const pipe = openPipe(["--dsn-secret", pooler.dsn("bare")]);
    const { proposal } = await pipe.send({ code: "preview", sql: "update keyed set n = 2" });
    expect(await pipe.send({ code: "apply", proposal, ...WRITE })).toMatchObject({ code: "receipt" });
    expect(await cluster.value("select n from keyed")).toBe(2);
    await expectUntouched();
  });

  test("in psql mode a chosen timeout holds, and stays ours", async () => {
    const expectUntouched = await watch("bare");
    const input = "select pg_sleep(25); begin; select pg_sleep(25); rollback; vacuum t;";
    const { frames } = await afpsql(["--mode", "psql", `${pooler.dsn("bare")}?statement_timeout=600`], { input });
    expect(frames).toMatchObject([{ sqlstate: "57014" }, {}, { sqlstate: "57014" }, {}, refusal("pooler")]);
    await expectUntouched();
  });

  test("in statement mode a preview is refused, wherever the pooler cuts its replies short", async () => {
    for (const columns of [1, 5, 20, 60]) {
      const table = `cut_${columns}`;
      await cluster.admin.query(`create table ${table} (id int primary key, ${Array.from({ length: columns }, (_, n) => `c${n} int`)});
        create table ${table}_child (id int references ${table}); insert into ${table} values (1)`);
      const frame = await open(pooler.dsn("statement")).send({ code: "preview", sql: `delete from ${table}` });
      expect(frame).toMatchObject(refusal("statement mode"));
    }
  });

  test("in statement mode single statements work, errors are the server's, and a transaction is refused", async () => {
    const expectUntouched = await watch("statement");
    const pipe = open(pooler.dsn("statement"));
    expect(await pipe.query(WRITES[0][0], WRITE)).toMatchObject({ code: "result" });
    await expectUntouched();
    expect(await pipe.query("select leave()", WRITE)).toMatchObject({ code: "result" });
    expect((await pipe.query("select count(*)::int from pg_prepared_statements")).rows).toEqual([{ count: 0 }]);
    expect((await pipe.query("select $1::int[] as list", { params: [[1]] })).rows).toEqual([{ list: [1] }]);
    expect((await pipe.query("select 1", { options: { stream_rows: true } })).code).toBe("result_end");
    for (const rest of [{}, WRITE]) expect(await pipe.query("select 1 / 0", rest)).toMatchObject({ sqlstate: "22012" });
    expect(await pipe.send({ code: "begin" })).toMatchObject(refusal("statement mode"));
    await pipe.send({ code: "rollback" });
    expect((await pipe.query("select")).code).toBe("result");
  });
});
