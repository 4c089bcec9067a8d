import { expect, test } from "vitest";
import { openPipe } from "../support/afpsql.ts";
import { useHostileDatabase } from "../support/hostile.ts";

const db = useHostileDatabase(
  "create type pair as (a int, b text); create table t (id int, p pair); insert into t values (1, (2, 'x'))",
);

test("the look-alikes catch a statement that leans on the search path", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  for (const sql of [
    "select upper('a')",
    "select 1 + 1",
    "select 'a'::text",
    "select oid from pg_class",
    "select concat(1, 'a')",
  ]) {
    expect(await pipe.query(sql), sql).toMatchObject({ code: "sql_error" });
  }
});

test("a type is looked up whatever the search path", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  expect(await pipe.query("select p from t where id = 1")).toMatchObject({ rows: [{ p: { a: 2, b: "x" } }] });
});
