import { expect, test } from "vitest";
import { encodeJson } from "../../src/protocol/json.ts";
import { useQueue } from "../checks/support.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase(`
  create domain required as int not null;
  create table t (id int primary key, n required, at timestamptz, doc jsonb);
  create table parted (day int) partition by list (day);
  create table first partition of parted for values in (1);
  create table second partition of parted for values in (2);
  create view fatal as select table_to_xml(current_setting('application_name')::regclass, true, true, '');
`);
const send = useQueue(db);
const reply = async (code, sql) => JSON.parse(encodeJson((await send({ code, sql })).at(-1)));

test.each([
  ["select * from t where id = $1", "(id = $1)"],
  ["select * from t where id = $2", "(id = $2)"],
  ["insert into t (id, n) values ($1, $2)", "Insert"],
  ["select * from parted where day = $1", '"second"'],
  ["select * from t where at > now() - interval $1 day and at < timestamp with time zone $2", "$2"],
  ["select * from t where at > now() - $1", "now()"],
  ["select count($1), $2 + $3, extract($4 from max(at)) from t where $5 is null", "Aggregate"],
  ["select date_trunc($1, at), doc ->> $2 from t group by date_trunc($3, at), doc ->> $4", "Group Key"],
])("%s has a plan without values", async (sql, part) => {
  const frame = await reply("explain", sql);
  expect(frame).toMatchObject({ code: "result" });
  expect(JSON.stringify(frame.rows[0]["QUERY PLAN"])).toContain(part);
});

test("EXPLAIN (GENERIC_PLAN) works on every version, and never runs the statement", async () => {
  const { rows } = await reply("query", "explain (generic_plan, costs off) select id from t where id = $1");
  expect(rows.at(-1)).toEqual({ "QUERY PLAN": "  Index Cond: (id = $1)" });
  const json = await reply("query", "EXPLAIN (FORMAT JSON, GENERIC_PLAN true) table t");
  expect(json.rows[0]["QUERY PLAN"][0].Plan["Node Type"]).toBe("Seq Scan");
  expect(await reply("query", "explain (generic_plan, analyze) select $1")).toMatchObject({ sqlstate: "22023" });
  expect(await reply("query", "explain (generic_plan) select nope, $1")).toMatchObject({ position: "31" });
});

test("what can't be planned says why, and leaves no prepared statement", async () => {
  expect(await reply("explain", "select 1 / 0 from t where id = $1")).toMatchObject({ sqlstate: "22012" });
  expect(await reply("explain", "select nope($1) from t")).toMatchObject({ sqlstate: "42883", position: "8" });
  expect(await reply("explain", "select *, $1 from fatal")).toMatchObject({ error_code: "write_refused" });
  expect(await reply("explain_analyze", "select $1")).toMatchObject({ error_code: "invalid_params" });
  expect(await reply("query", "select from pg_prepared_statements where from_sql")).toMatchObject({ row_count: 0 });
});
