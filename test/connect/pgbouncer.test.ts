// One server connection serves every client, so whatever afpsql left on it would reach the next one.
import { createConnection } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { afpsql, home, openPipe } from "../support/afpsql.ts";
import { connect } from "../support/database.ts";
import { authority, install } from "./support/certificates.ts";
import { failure, sessionOf } from "./support/oracle.ts";
import { CANCEL_REQUEST, startPgBouncer } from "./support/proxies.ts";
import { describeWith, expectCancelToWork, impostor, useCluster } from "./support/servers.ts";

const STATE = `select pg_backend_pid() as pid, current_user, current_setting('transaction_read_only') as read_only,
  (select json_object_agg(name, setting order by name) from pg_settings where name <> 'application_name') as settings,
  current_setting('my.tenant', true) is distinct from 'one' as no_tenant,
  (select count(*) from pg_prepared_statements) as prepared, (select count(*) from pg_cursors) as cursors,
  (select count(*) from pg_locks where locktype = 'advisory') as locks, (select count(*) from pg_listening_channels()) as channels,
  (select count(*) from pg_class where relpersistence = 't') as temporary`;

const LEAKS = [
  "set search_path = leaked",
  "set role ann",
  "set default_transaction_read_only = on",
  "select set_config('my.tenant', 'one', false)",
  "select pg_advisory_lock(1)",
  "create temp table leaked ()",
  "prepare leaked as select 1",
  "declare leaked cursor with hold for select 1",
  "listen leaked",
  "vacuum t",
];

describeWith("PgBouncer in transaction mode", ["pgbouncer", "openssl"], () => {
  const cluster = useCluster({
    setup: "create role ann; create type mood as enum ('ok'); create table t as select 1 as n",
  });
  let pooler;
  let dsn;
  let neighbour;
  let untouched;
  const state = async () => (await neighbour.query(STATE)).rows[0];
  beforeAll(async () => {
    install(authority(home, "ca").issue("pooler"), cluster.folder);
    const tls = "client_tls_sslmode = allow\nclient_tls_cert_file = server.crt\nclient_tls_key_file = server.key";
    pooler = await startPgBouncer(cluster, { postgres: "pool_size=1" }, tls);
    dsn = pooler.dsn("postgres");
    neighbour = await connect(`${dsn}?application_name=neighbour`);
    untouched = await state();
  });
  afterAll(() => pooler?.stop());

  test("COPY works both ways, and one that fails gives its backend back", async () => {
    const pipe = openPipe(["--dsn-secret", dsn, "--permission", "write"]);
    const load = (data, table = "t") => pipe.send({ code: "query", script: `copy ${table} from stdin;\n${data}\\.\n` });
    expect(await load(`x\n${"2\n".repeat(200_000)}`)).toMatchObject({ sqlstate: "22P02" });
    expect(await state()).toEqual(untouched);
    expect(await load("2\nx\n")).toMatchObject({ sqlstate: "22P02" });
    expect(await load("2\n", "absent")).toMatchObject({ sqlstate: "42P01" });
    expect(await load("2\n")).toMatchObject({ rows_affected: 1 });
    const input = "set search_path = public;\ncopy t from stdin;\nx\n\\.\ncopy t from stdin;\n3\n\\.\n";
    const args = ["--mode", "psql", "-d", dsn, "-c", "\\copy t from absent.txt", "-f", "-"];
    const { frames } = await afpsql(args, { input });
    expect(frames.map(({ code }) => code)).toEqual(["error", "result", "sql_error", "result"]);
    const { rows } = await pipe.query("copy (delete from t where n > 1 returning n) to stdout");
    expect(rows).toEqual([{ line: "2" }, { line: "3" }]);
    expect(await state()).toEqual(untouched);
  });

  test("reads and writes work, and the guard and timeouts hold, in and out of a transaction", async () => {
    const pipe = openPipe(["--dsn-secret", `${dsn}?target_session_attrs=read-write`]);
    expect(await pipe.query("update t set n = $1", { params: [1], options: { permission: "write" } })).toMatchObject({
      rows_affected: 1,
    });
    for (const code of ["ping", "begin"]) {
      await pipe.send({ code });
      expect((await pipe.query("select $1::mood[] as moods", { params: [["ok"]] })).rows).toEqual([{ moods: ["ok"] }]);
      expect(await pipe.query("delete from t")).toMatchObject({ sqlstate: "25006" });
      expect(await pipe.query("select pg_sleep(25)", { options: { statement_timeout_ms: 50 } })).toMatchObject({
        sqlstate: "57014",
      });
    }
    await pipe.send({ code: "commit" });
    expect(await state()).toEqual(untouched);
  });

  test("its refusals get the reasons that the server's would", async () => {
    expect(await sessionOf({ dsn_secret: dsn, password_secret: "wrong" })).toMatchObject(failure("password"));
    expect(await sessionOf({ dsn_secret: dsn, dbname: "none" })).toMatchObject(failure("missing_database"));
  });

  test.each(["disable", "require"])("a cancel gets through with sslmode=%s", async (sslmode) => {
    await expectCancelToWork(openPipe(["--dsn-secret", `${dsn}?sslmode=${sslmode}`]), cluster.admin);
    expect(await state()).toEqual(untouched);
  });

  test("the pooler survives a cancel that the server is slow to hang up on", async () => {
    const port = await impostor((client) =>
      client.once("data", (first) => {
        const server = createConnection(cluster.port, "127.0.0.1").on("error", () => {});
        server.write(first);
        if (first.readInt32BE(4) !== CANCEL_REQUEST) client.pipe(server).pipe(client);
        else server.resume().on("close", () => setTimeout(() => client.end(), 150));
      }),
    );
    const slowed = await startPgBouncer({ folder: cluster.folder, port }, { postgres: "pool_size=1" });
    onTestFinished(() => slowed.stop());
    const pipe = openPipe(["--dsn-secret", slowed.dsn("postgres")]);
    for (let round = 0; round < 2; round++) await expectCancelToWork(pipe, cluster.admin);
  });

  test.each(["read", "write"])(
    "with %s permission, no statement leaves anything for the next client",
    async (permission) => {
      const pipe = openPipe(["--dsn-secret", dsn, "--lock-timeout-ms", "1234"]);
      const options = { permission };
      for (const sql of LEAKS) {
        await pipe.query(sql, { options });
        expect(await state(), sql).toEqual(untouched);
        await pipe.send({ code: "begin", permission });
        await pipe.query(sql, { options });
        await pipe.send({ code: "commit" });
        expect(await state(), sql).toEqual(untouched);
      }
    },
  );

  const psqlMode = (target, ...sqls) => afpsql(["--mode", "psql", target], { input: sqls.join(";\n") });

  test("in psql mode a SET lasts as it does on a direct connection, and reaches no other client", async () => {
    const show = "select current_user, current_setting('search_path') as path, current_setting('work_mem') as memory";
    const script = [
      "select pg_catalog.set_config('search_path', '', false)",
      "set work_mem = '5MB'",
      "set work_mem = 'wrong'",
      "begin; set transaction isolation level serializable; set work_mem = '6MB'",
      "rollback",
      "begin; savepoint a; set search_path = own, public; savepoint a; set work_mem = '7MB'; rollback to a",
      "release a; rollback to a; set session work_mem = '8MB'; set local search_path = brief",
      "commit and chain",
      "set work_mem = '9MB'; select 1/0; commit",
      "set role ann",
      "reset work_mem",
    ].flatMap((sql) => [sql, show]);
    const seen = async (target) => (await psqlMode(target, ...script)).frames.map(({ trace, ...frame }) => frame);
    const pooled = await seen(dsn);
    expect(pooled).toEqual(await seen(cluster.dsn));
    expect(pooled.at(-1).rows).toEqual([{ current_user: "ann", path: "", memory: "4MB" }]);
    expect(await state()).toEqual(untouched);
  });

  test.each([
    "create temp table leaked ()",
    "select pg_advisory_lock(1)",
    "set default_transaction_read_only = on",
    "set search_path = own; vacuum t",
  ])("in psql mode, nothing runs of a script with %j", async (sql) => {
    const { frames, status } = await psqlMode(dsn, "delete from t", sql);
    expect({ frames, status }).toMatchObject({
      frames: [{ error: expect.stringMatching("pooler"), line: 2 }],
      status: 2,
    });
    expect(await cluster.value("select count(*)::int from t")).toBe(1);
  });

  test("a file's SET lasts for the file, and no longer", async () => {
    const input = "set search_path = own; select current_setting('search_path') as path";
    const { frames } = await afpsql(["--dsn-secret", dsn, "--permission", "write", "--sql-file", "-"], { input });
    expect(frames.find((frame) => frame.row_count === 1)?.rows).toEqual([{ path: "own" }]);
    expect(await state()).toEqual(untouched);
  });
});
