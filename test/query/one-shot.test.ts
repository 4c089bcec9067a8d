import { describe, expect, test } from "vitest";
import { afpsql } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase(`
  create table item (id int primary key, name text not null, price numeric check (price > 0));
  insert into item values (1, 'tea', 2.50), (2, 'jam', 4);
  create table twin as select 1 as n from generate_series(1, 2);
  create table parted (n int) partition by range (n);
  create table part partition of parted default;
  create index on parted (n);
`);
const run = (sql, ...args) => afpsql(["--dsn-secret", db.dsn, "--sql", sql, ...args]);
const write = (sql, ...args) => run(sql, "--permission", "write", ...args);
const params = (...values) => values.flatMap((value) => ["--param", value]);

describe("a statement", () => {
  test("gives one result frame and nothing on stderr", async () => {
    const { frames, stderr, status } = await run("select id, name from item order by id");
    expect({ stderr, status }).toEqual({ stderr: "", status: 0 });
    expect(frames).toEqual([
      {
        code: "result",
        command_tag: "ROWS 2",
        columns: [
          { name: "id", type: "int4" },
          { name: "name", type: "text" },
        ],
        rows: [
          { id: 1, name: "tea" },
          { id: 2, name: "jam" },
        ],
        row_count: 2,
        trace: { duration_ms: expect.any(Number), row_count: 2, payload_bytes: 42 },
      },
    ]);
  });

  test("that writes says how many rows, and is kept", async () => {
    expect((await write("insert into item values (3, 'oil', 9)")).frame).toMatchObject({
      command_tag: "EXECUTE 1",
      row_count: 0,
      rows_affected: 1,
    });
    const { frame } = await write("delete from item where id = 3 returning name");
    expect(frame).toMatchObject({ command_tag: "ROWS 1", rows: [{ name: "oil" }], rows_affected: 1 });
    expect(await db.value("select count(*)::int from item")).toBe(2);
  });

  test("that fails keeps every field of the server's error", async () => {
    const { frame, status } = await write("insert into item values (1, 'x', 1)");
    expect(status).toBe(1);
    expect(frame).toMatchObject({
      code: "sql_error",
      sqlstate: "23505",
      detail: "Key (id)=(1) already exists.",
      schema: "public",
      table: "item",
      constraint: "item_pkey",
    });
  });

  test.each([
    ["select 'é😀', nope", "42703", "14"],
    ["/* é😀 */ selct 1", "42601", "10"],
  ])("%s counts its position in characters", async (sql, sqlstate, position) => {
    expect((await run(sql)).frame).toMatchObject({ sqlstate, position });
  });

  test("passes on notices, but not without bound", async () => {
    const { frame } = await write("do $$ begin for i in 1..500 loop raise notice 'n%', i; end loop; end $$");
    expect(frame.notices[0]).toEqual({ severity: "NOTICE", sqlstate: "00000", message: "n1" });
    expect(frame.notices).toHaveLength(101);
  });

  test("is stopped on the server by its timeout", async () => {
    const { frame } = await run("select pg_sleep(60) as napping", "--statement-timeout-ms", "100");
    expect(frame.sqlstate).toBe("57014");
    const active =
      "select count(*)::int from pg_stat_activity where query like '%as napp' || 'ing' and state = 'active'";
    expect(await db.value(active)).toBe(0);
  });

  test("waits for a lock only as long as asked", async () => {
    await db.rows("begin; lock item");
    const { frame } = await run("table item", "--lock-timeout-ms", "50");
    await db.rows("rollback");
    expect(frame.sqlstate).toBe("55P03");
  });

  test("connects by flags and by environment", async () => {
    const { hostname, port, username, password } = new URL(db.dsn);
    const sql = ["--sql", "select current_database() as name"];
    const runs = await Promise.all([
      afpsql([...sql, "--host", hostname, "--port", port, "--user", username, "--dbname", db.name], {
        env: { PGDATABASE: "elsewhere", PGPASSWORD: password },
      }),
      afpsql(sql, { env: { AFPSQL_DSN_SECRET: db.dsn } }),
      afpsql(sql, {
        env: { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password, PGDATABASE: db.name },
      }),
    ]);
    for (const { frame } of runs) expect(frame.rows).toEqual([{ name: db.name }]);
  });
});

describe("parameters", () => {
  test("reach the server as typed", async () => {
    const sql = "select $1::text a, $2::jsonb b, $3::text c, $4::text d, $5::numeric e, $6::text f, $7::int g";
    const big = "12345678901234567890.123456789";
    const { stdout } = await run(sql, ...params("00123", '{"a":1}', "null", "text:null", big, "", "-5"));
    expect(stdout).toContain(`[{"a":"00123","b":{"a":1},"c":null,"d":"null","e":${big},"f":"","g":-5}]`);
  });

  test("can be numbered, in any order", async () => {
    const { frame } = await run("select $1::text a, $2::text b", ...params("2=x=y", "1=text:1=z"));
    expect(frame.rows).toEqual([{ a: "1=z", b: "x=y" }]);
  });

  test.each([[["1=a", "b"]], [["1=a", "3=b"]], [["1=a", "1=b"]], [["0=a"]]])("%j is a usage error", async (values) => {
    const { frame, status } = await run("select $1::text, $2::text", ...params(...values));
    expect(status).toBe(2);
    expect(frame).toMatchObject({ error_code: "invalid_request", hint: expect.any(String) });
  });

  test.each([[[]], [["a", "b"]]])("%j is the wrong count", async (values) => {
    const { frame, status } = await run("select $1::text", ...params(...values));
    expect([status, frame.error_code]).toEqual([1, "invalid_params"]);
  });
});

describe("caps", () => {
  test("cut the rows and say so", async () => {
    const { frame } = await run("/* x */ select generate_series(1, 99) n", "--inline-max-rows", "10");
    expect(frame).toMatchObject({ row_count: 10, truncated: true, truncated_at_rows: 10 });
    expect(frame.rows.at(-1)).toEqual({ n: 10 });
  });

  test("don't mark a result that just fits", async () => {
    const { frame } = await run("select generate_series(1, 3) n", "--inline-max-rows", "3", "--inline-max-bytes", "21");
    expect([frame.row_count, frame.truncated]).toEqual([3, undefined]);
  });

  test.each(["n", "n, int4range(n, n)"])("cut by bytes: %s", async (columns) => {
    const { frame } = await run(`select ${columns} from generate_series(1, 99) n`, "--inline-max-bytes", "100");
    expect(frame).toMatchObject({ truncated: true, truncated_at_bytes: 100 });
    expect(frame.truncated_at_rows).toBeUndefined();
    expect(frame.trace.payload_bytes).toBeLessThanOrEqual(100);
    expect(frame.trace.payload_bytes).toBeGreaterThan(70);
  });

  test("let a write run in full", async () => {
    const { frame } = await write(
      "insert into parted select generate_series(1, 5000) returning n",
      "--inline-max-rows",
      "2",
    );
    expect(frame).toMatchObject({ row_count: 2, rows_affected: 5000, truncated: true });
    expect(await db.value("select count(*)::int from parted")).toBe(5000);
  });

  test("don't hide an error that comes after them", async () => {
    const { frame } = await run("select 1 / (50 - n) from generate_series(1, 99) n", "--inline-max-rows", "2");
    expect(frame.sqlstate).toBe("22012");
  });

  test("stop a read that would go on sending", async () => {
    const { frame } = await run("select generate_series(1, 1e12::int8) n, int4range(1, 2)");
    expect(frame).toMatchObject({ row_count: 1000, truncated: true, stopped: true });
  });
});

describe("a stream", () => {
  test("comes in batches of rows", async () => {
    const { frames } = await run("select generate_series(1, 25) n", "--stream-rows", "--batch-rows", "10");
    expect(frames.map((frame) => frame.rows_batch_count ?? frame.code)).toEqual([
      "result_start",
      10,
      10,
      5,
      "result_end",
    ]);
    expect(frames.flatMap((frame) => frame.rows ?? []).map((row) => row.n)).toEqual(
      [...Array(25).keys()].map((n) => n + 1),
    );
    expect(frames.at(-1)).toMatchObject({ command_tag: "ROWS 25", trace: { row_count: 25 } });
  });

  test("comes in batches of bytes, and a larger row goes alone", async () => {
    const sql = "select repeat('x', n) t from unnest('{10,10,10,500,10}'::int[]) n";
    const { frames } = await run(sql, "--stream-rows", "--batch-bytes", "40");
    expect(frames.flatMap((frame) => frame.rows_batch_count ?? [])).toEqual([2, 1, 1, 1]);
  });

  test("of no rows has a start and an end", async () => {
    const { frames } = await run("select 1 where false", "--stream-rows");
    expect(frames.map((frame) => frame.code)).toEqual(["result_start", "result_end"]);
  });

  test("that fails ends with the error", async () => {
    const { frames, status } = await run(
      "select 1 / (50 - n) from generate_series(1, 99) n",
      "--stream-rows",
      "--batch-rows",
      "20",
    );
    expect(frames.map((frame) => frame.code)).toEqual(["result_start", "result_rows", "result_rows", "sql_error"]);
    expect(status).toBe(1);
  });
});

describe("a statement that refuses a transaction block", () => {
  test.each(["vacuum item", "create index concurrently on item (name)", "reindex table parted", "discard all"])(
    "runs: %s",
    async (sql) => {
      expect((await write(sql)).frame.command_tag).toBe("EXECUTE 0");
    },
  );

  test("names what its failure left", async () => {
    const { frame } = await write("create unique index concurrently twin_n on twin (n)");
    expect(frame).toMatchObject({ sqlstate: "23505", hint: expect.stringContaining("invalid index twin_n") });
  });

  test("has a timeout only if one is given", async () => {
    await db.rows(`create function setting(int) returns int immutable language plpgsql as
      $$ begin raise notice '%', current_setting('statement_timeout'); return 1; end $$`);
    const index = "create index concurrently on twin (setting(n))";
    expect((await write(index)).frame.notices[0].message).toBe("0");
    expect((await write(index, "--statement-timeout-ms", "9000")).frame.notices[0].message).toBe("9s");
  });
});

describe("bad usage", () => {
  test.each([
    [[], "no SQL"],
    [["--sql"], "argument missing"],
    [["--sql", ""], "no statement"],
    [["--sql", "-- nothing\n;"], "no statement"],
    [["--sql", "select 1; select 2"], "exactly one"],
    [["--sql", "begin"], "transaction control"],
    [["--sql", "set client_encoding = latin1", "--permission", "write"], "client_encoding"],
    [["--sql", "select 1", "--sql-file", "x"], "cannot be used with"],
    [["--sql", "select 1", "--batch-rows", "0"], "whole number"],
    [["--sql", "select 1", "--statement-timeout-ms", "1e3"], "whole number"],
    [["--sql", "select 1", "--output", "xml"], "json"],
    [["--sql", "select 1", "--log", "nope"], "log category"],
    [["--sql", "select 1", "--mode", "pipe"], "pipe mode"],
    [["--sql-file", "/no/such/file"], "cannot read"],
    [["-h"], "unknown option"],
    [["inspect", "tables", "--dry-run"], "--dry-run"],
  ])("%j", async (args, cause) => {
    const { frames, status, stderr } = await afpsql(["--dsn-secret", db.dsn, ...args]);
    expect({ status, stderr }).toEqual({ status: 2, stderr: "" });
    expect(frames).toMatchObject([{ error_code: "invalid_request", error: expect.stringContaining(cause) }]);
  });

  test("a permission of another family names the right one", async () => {
    const { frame } = await run("select 1", "--permission", "ssh-write");
    expect(frame).toMatchObject({ error_code: "invalid_request", hint: "Use --permission write." });
  });

  test.each([
    [["--dsn=postgres://u:hunter2@h/d"]],
    [["postgres://u:hunter2@h/d"]],
    [["--output", "postgres://u:hunter2@h/d"]],
    [["-phunter2"]],
    [["inspect", "postgres://u:hunter2@h/d"]],
  ])("%j doesn't repeat the secret", async (args) => {
    const { stdout, status } = await afpsql(args);
    expect(status).toBe(2);
    expect(stdout).not.toContain("hunter2");
  });
});

test("log frames are off unless asked for, and hold no value", async () => {
  const events = ({ frames }) => frames.flatMap((frame) => frame.event ?? []);
  const failing = ["select $1::int", "--param", "private"];
  expect(events(await run(...failing))).toEqual([]);
  expect(events(await run(...failing, "--log", "query"))).toEqual(["query.sql_error"]);
  const all = await run(...failing, "--log", "all");
  expect(events(all)).toEqual(["startup", "transport.selected", "query.sql_error"]);
  expect(JSON.stringify(all.frames.filter((frame) => frame.code === "log"))).not.toContain("private");
});
