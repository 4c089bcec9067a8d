import { expect, test } from "vitest";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { dsnWith, useDatabase } from "../support/database.ts";
import { useFiles } from "./support.ts";

const db = useDatabase(`
  create table "Customer" (id int);
  create table plain (id int);
  create table "Twin" (id int);
  create table twin (id int);
  create schema "Sales";
  create table "Sales"."Order Line" (id int);
  create table "Sales".plain (id int);`);
const { load } = useFiles(db);
const ROW = "id\n1\n";
const importInto = async (table, dsn, ...flags) => {
  const args = ["import", tempFile("u.csv", ROW), "--table", table, "--permission", "write", "--dsn-secret", dsn];
  return (await afpsql([...args, ...flags])).frame;
};

test.each([
  ["Customer", '"Customer"'],
  ["public.Customer", '"Customer"'],
  ['"Customer"', '"Customer"'],
  ["PLAIN", "plain"],
  ["Sales.Order Line", '"Sales"."Order Line"'],
  ["twin", "twin"],
  ['"public"."Twin"', '"Twin"'],
])("%s is loaded into %s", async (name, table) => {
  await db.rows(`truncate ${table}`);
  expect(await load(name, ROW)).toMatchObject({ table, row_count: 1 });
  expect(await db.rows(`table ${table}`)).toEqual([{ id: 1 }]);
});

test.each(["Twin", "public.Twin"])("%s could mean two tables, so neither is written", async (name) => {
  await db.rows('truncate twin, "Twin"');
  expect((await load(name, ROW)).error).toBe(`${name} could mean "public"."Twin" or "public"."twin"`);
  expect(await db.rows('table twin union all table "Twin"')).toEqual([]);
});

test("the current database's name may come first, and no other", async () => {
  for (const table of [`${db.name}.public.plain`, `"${db.name}".PUBLIC."plain"`]) {
    expect(await load(table, ROW)).toMatchObject({ table: "plain", row_count: 1 });
    const { frame } = await afpsql(["inspect", "table", table, "--dsn-secret", db.dsn]);
    expect(frame.relation).toMatchObject({ schema: "public", name: "plain" });
  }
  expect(await load("other.public.plain", ROW)).toMatchObject({
    message: 'relation "other.public.plain" does not exist',
    suggestions: expect.arrayContaining(["plain"]),
  });
});

test("a name that fits no table gets suggestions", async () => {
  expect(await load("customer", ROW)).toMatchObject({ sqlstate: "42P01", suggestions: ['"Customer"'] });
});

test("a name without a schema follows the search path, as in an INSERT", async () => {
  const dsn = dsnWith(db.dsn, { search: `options=${encodeURIComponent('-c search_path="Sales"')}` });
  expect((await importInto("plain", dsn)).row_count).toBe(1);
  expect(await db.rows('table "Sales".plain')).toEqual([{ id: 1 }]);
  expect((await importInto("Customer", dsn)).sqlstate).toBe("42P01");
});

test("a hidden table is no rival, so no refusal gives it away", async () => {
  await db.rows('create table "Secret" (id int); create table secret (id int)');
  const frame = await importInto("Secret", db.dsn, "--hide-table", '"Secret"');
  expect(JSON.stringify(frame)).not.toContain("could mean");
  expect(await db.rows('table "Secret"')).toEqual([]);
});
