// Our own SQL depends on no setting, search path or encoding.
import { beforeAll, describe, expect, test } from "vitest";
import { INSPECT_COMMANDS } from "../../src/features/inspect/commands.ts";
import { commandLine, sqlFile, useQueue } from "../checks/support.ts";
import { inspector, LIBRARY } from "../inspect/fixture.ts";
import { afpsql, openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { asOptions, UNUSUAL_SETTINGS, useHostileDatabase } from "../support/hostile.ts";

const NEEDED = {
  values: { name: "big" },
  table: { name: "book", full: true },
  dependents: { name: "author", key: 1 },
  search: { term: "book" },
  joins: { from: "copy", to: "author" },
};
const INSPECT_ACTIONS = INSPECT_COMMANDS.map(({ name }) => name).filter((name) => name !== "diff");
const ABOUT_THE_SERVER = ["connections", "locks", "databases", "database", "health"];
const BIG = `create table big as select n as id, n as "Other", date '2024-03-05' + n as day from generate_series(1, 20000) n;
  create index on big (id); analyze big`;

describe("under unusual settings", () => {
  const db = useDatabase(`${LIBRARY}; ${BIG}`);
  // IntervalStyle, TimeZone and bytea_output are left out: a default is shown as the session would write it.
  const { IntervalStyle, TimeZone, bytea_output, ...unusual } = UNUSUAL_SETTINGS;
  const settings = {
    ...unusual,
    plan_cache_mode: "force_generic_plan",
    client_min_messages: "debug5",
    row_security: "off",
  };
  const inspect = inspector(useQueue(db));
  const inspectOddly = inspector(useQueue({ dsn: `${db.dsn}?options=${encodeURIComponent(asOptions(settings))}` }));

  test.each(INSPECT_ACTIONS.filter((action) => !ABOUT_THE_SERVER.includes(action)))(
    "inspect %s is the same",
    async (action) => {
      const answerOf = async (ask) => ({
        ...(await ask(action, NEEDED[action])),
        trace: undefined,
        notices: undefined,
      });
      const usual = await answerOf(inspect);
      expect(usual.code).toBe("result");
      expect(await answerOf(inspectOddly)).toEqual(usual);
    },
  );

  test("a plan suggests the same index", async () => {
    const args = [
      "--dsn-secret",
      db.dsn,
      "--explain",
      "--sql",
      `select * from big where "Other" = 1 and day > '2024-04-03'`,
    ];
    const { frame } = await afpsql(args, { env: { PGOPTIONS: asOptions(UNUSUAL_SETTINGS) } });
    expect(frame.findings).toMatchObject([{ candidate_index: 'CREATE INDEX CONCURRENTLY ON big ("Other", day)' }]);
  });

  test("what the server doesn't track is not reported as zero", async () => {
    const env = { PGOPTIONS: asOptions({ track_counts: "off", track_activities: "off" }) };
    const run = async (...args) => (await commandLine(db)(args, { env })).frame;
    const health = await run("inspect", "health");
    expect(JSON.stringify(health.rows)).not.toContain("unused_index");
    expect(health.hint).toMatch(/track_activities is off.*track_counts is off/);
    expect((await run("inspect", "indexes", "--stats")).rows[0]).toMatchObject({ scans: null });
    expect(await run("--rehearse", "--permission", "write", "--sql", "delete from big where id = 1")).toMatchObject({
      left_out: [{ part: "rows_touched", reason: "track_counts is off" }],
    });
  });
});

describe("among look-alikes of everything built in", () => {
  const db = useHostileDatabase(`${LIBRARY}; ${BIG}`);
  const inspect = inspector(useQueue(db));
  const run = commandLine(db);

  test("a statement that leans on the search path is caught", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    for (const sql of ["upper('a')", "1 + 1", "'a'::text", "oid from pg_class", "concat(1, 'a')"]) {
      expect(await pipe.query(`select ${sql}`), sql).toMatchObject({ code: "sql_error" });
    }
  });

  test.each(INSPECT_ACTIONS)("inspect %s works", async (action) => {
    const frame = await inspect(action, NEEDED[action]);
    expect(frame).toMatchObject({ code: "result" });
    expect(frame.left_out).toBeUndefined();
  });

  test("queries, transactions, suggestions and session_info work", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    expect((await pipe.query("select (null, 2)::place as p")).rows).toEqual([{ p: { shelf: null, slot: 2 } }]);
    expect(await pipe.query("table bok")).toMatchObject({ suggestions: expect.arrayContaining(["book"]) });
    expect(await pipe.send({ code: "session_info" })).toMatchObject({ database: db.name });
    await pipe.send({ code: "begin", permission: "write" });
    const update = await pipe.query("update big set id = 1 where id = 1 returning day", {
      options: { permission: "write" },
    });
    expect(update).toMatchObject({ rows: [{ day: "2024-03-06" }] });
    expect(await pipe.query("select id from big where id = 1", { options: { permission: "read" } })).toMatchObject({
      row_count: 1,
    });
    expect(await pipe.send({ code: "commit" })).toMatchObject({ command_tag: "COMMIT" });
    expect(await pipe.query("vacuum big", { options: { permission: "write" } })).toMatchObject({ code: "result" });
  });

  test("plans, dry runs and rehearsals work", async () => {
    expect((await run(["--explain", "--sql", 'select * from big where "Other" = 1'])).frame).toMatchObject({
      findings: [{ candidate_index: 'CREATE INDEX CONCURRENTLY ON big ("Other")' }],
    });
    const file = sqlFile(["alter table big add extra int", "update big set extra = 1 where id = 2"]);
    expect((await run(["--dry-run", "--sql-file", file])).frame).toMatchObject({ summary: { faults: 0 } });
    const { frame } = await run(["--rehearse", "--permission", "write", "--sql-file", file]);
    expect(frame).toMatchObject({ rows_touched: [{ table: "public.big", updated: 1 }] });
    expect(frame.left_out).toBeUndefined();
  });
});

describe("with a Latin-1 byte in a SQL_ASCII database", () => {
  const db = useDatabase("", { encoding: "SQL_ASCII" });
  const inspect = inspector(useQueue(db));
  const run = commandLine(db);
  beforeAll(() =>
    db.client.query(String.raw`
      create table menu (dish text default E'caf\xe9', price int);
      insert into menu default values;
      comment on table menu is E'caf\xe9 menu';
      comment on column menu.price is 'in €';
      create function touch() returns trigger language plpgsql as E'begin return new; end -- caf\xe9';
      create trigger touch before update on menu for each row execute function touch()`),
  );

  test("inspect marks it, and shows the rest", async () => {
    for (const action of ["schema", "table", "snapshot"]) {
      const text = JSON.stringify(await inspect(action, action === "table" ? { name: "menu" } : {}));
      expect(text).toContain("caf\ufffd menu");
      expect(text).toContain("in €");
    }
    expect(await inspect("search", { term: "menu" })).toMatchObject({ code: "result" });
    expect((await run(["--dry-run", "--sql", "alter table menu add x int"])).status).toBe(0);
  });

  test("a row that holds it is an error, whose advice works", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    await pipe.send({ code: "inspect", action: "schema" });
    const { sqlstate, hint } = await pipe.query("table menu");
    expect(sqlstate).toBe("22021");
    const advice = hint.match(/convert\w*\(.*?'\)(?=, (or|naming))/g);
    const { rows } = await pipe.query(`select ${advice} from (select dish as col from menu) m`);
    expect(rows.map(Object.values)).toEqual([["\\x636166e9", "café"]]);
  });

  test("an error's position counts characters", async () => {
    expect((await run(["--sql", "select 'ééé', prize from menu"])).frame).toMatchObject({
      position: "15",
      suggestions: [expect.stringContaining("price")],
    });
  });
});
