// set_config is how a program gives row-level security its tenant, since SET takes no parameters.
import { expect, onTestFinished, test } from "vitest";
import { useDatabase } from "../support/database.ts";
import { openQueue } from "../support/in-process.ts";

const db = useDatabase("create table tenant (name text); insert into tenant values ('c')");

function open() {
  const { queue, send } = openQueue(db.dsn);
  onTestFinished(() => queue.close());
  const query = async (sql, params = undefined) => (await send("query", { sql, params })).at(-1);
  const tenant = async () => (await query("select current_setting('app.tenant') as now")).rows;
  return { send, query, tenant };
}

test.each([
  "select set_config('app.tenant', $1, true)",
  "select pg_catalog.set_config('app.other', 'x', true), set_config('app.tenant', $1::text, true) as tenant",
])("%s lasts to the end of a read transaction", async (sql) => {
  const { send, query, tenant } = open();
  await query("select set_config('app.tenant', $1, false)", ["a"]);
  await send("begin");
  expect(await query(sql, ["b"])).toMatchObject({ code: "result" });
  expect(JSON.parse(await tenant())).toEqual([{ now: "b" }]);
  await send("commit");
  expect(JSON.parse(await tenant())).toEqual([{ now: "a" }]);
});

test.each([
  "select set_config('app.tenant', name, true) from tenant",
  "select set_config('app.tenant', (select name from tenant), true)",
  "select set_config('app.tenant', 'b', true), now()",
  "select set_config('app.tenant', 'b', true) where true",
])("%s is refused in a read transaction, and runs alone", async (sql) => {
  const { send, query } = open();
  expect(await query(sql)).toMatchObject({ code: "result" });
  expect(await query(sql.replace("true)", "false)"))).toMatchObject({ error_code: "invalid_request" });
  await send("begin");
  expect(await query(sql)).toMatchObject({ error_code: "invalid_request" });
});
