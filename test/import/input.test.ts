import { rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { openMcp } from "../mcp/support.ts";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { placesOf, useFiles, WRITE } from "./support.ts";

const db = useDatabase("create table product (sku text primary key, price numeric(8, 2), note text)");
const { query, run } = useFiles(db);
beforeEach(() => db.client.query("truncate product; insert into product values ('007', 1), ('010', 2), ('099', 3)"));

const LIST = 'Price list\n\nSKU;Price;Note\n007;1.234,50;"a ""b"" \\ {c}"\n010;2,5;\n404;1;""\n';
const PRICES = "prices(sku text, price numeric, note text)";
const UPDATE = "update product p set price = v.price, note = v.note from prices v where v.sku = p.sku";
const products = async () => (await db.rows("select * from product order by sku")).map(Object.values);
const UPDATED = [
  ["007", "1234.50", 'a "b" \\ {c}'],
  ["010", "2.50", null],
  ["099", "3.00", null],
];

test.each([
  ["read", {}, undefined],
  ["rehearsed", { rehearse: true }, WRITE],
])("a price list is one proposal (%s), which needs the file no more and can be undone", async (_, how, options) => {
  const before = await products();
  const file = tempFile("list.csv", LIST);
  const { proposal, effect } = await run("preview", { sql: UPDATE, input: [`${PRICES}=${file}`], ...how }, options);
  expect(effect).toMatchObject({ row_count: 2, complete: true });
  rmSync(file);
  const { receipt } = await run("apply", { proposal }, WRITE);
  expect(await products()).toEqual(UPDATED);
  writeFileSync(file, "changed");
  await run("apply", { proposal: (await run("undo", { receipt })).proposal }, WRITE);
  expect(await products()).toEqual(before);
});

test("the statements of one change share a file", async () => {
  const text = `${UPDATE};\ndelete from product where sku = '099';\ninsert into product select * from prices where sku = '404'`;
  const input = [`${PRICES}=${tempFile("list.csv", LIST)}`];
  const { proposal } = await run("preview", { sql_file: [{ path: "f.sql", text }], input }, WRITE);
  await run("apply", { proposal }, WRITE);
  expect(await products()).toEqual([...UPDATED.slice(0, 2), ["404", "1.00", ""]]);
});

test("the lines that match no row can be found", async () => {
  const sql = "select _line, sku from prices where sku not in (select sku from product)";
  expect((await query(sql, PRICES, LIST)).rows).toEqual([{ _line: 6, sku: "404" }]);
});

test.each([
  "/* é */ with a as (select price from prices) select max(price) * $1 as n from a",
  "with recursive a as (table prices) select max(price) * $1 as n from a -- end",
  "(with a as (table prices) select max(price) * $1 as n from a);",
  "(select max(price) * $1 as n from prices) union select 0 where false",
])("%s", async (sql) => {
  expect((await query(sql, PRICES, LIST, { params: ["2"] })).rows).toEqual([{ n: 2469 }]);
});

test("an error's position is in the statement as it was typed", async () => {
  const sql = "with é as (select 1) select nope from prices";
  expect(await query(sql, PRICES, LIST)).toMatchObject({ sqlstate: "42703", position: `${sql.indexOf("nope") + 1}` });
});

test("without a list, the header names columns of text", async () => {
  const { rows } = await query("table p", "p", ",Unit Price,unit price\n1,007,\n");
  expect(rows).toEqual([{ column_1: "1", unit_price: "007", unit_price_2: null }]);
});

test("a value that its type would cut or refuse is a bad row, though the statement doesn't read it", async () => {
  const frame = await query("select 1 from p limit 0", "p(a varchar(2), b uuid, c json)", "a,b,c\nab,,1\nabc,x,{\n");
  expect(placesOf(frame)).toEqual(["3 a", "3 b", "3 c"]);
});

test.each([
  ["table prices", "prices(cost numeric)", "has no column cost"],
  ["table product", PRICES, "no statement reads the input prices"],
  ["select $1 from prices", PRICES, "takes 1 parameter"],
  ["create table copied as table prices", PRICES, "only SELECT"],
  ["table prices", "prices(sku text), (select 1)", "no name and type"],
  ["table prices", "prices(sku text default 'x')", "no name and type"],
  ["table prices", "two words", "NAME(column type"],
  ["table prices", "prices(sku nonesuch)", "does not exist"],
  ["delete from product using prices", PRICES, "read"],
])("%s with %s is refused", async (sql, declared, cause) => {
  const frame = await query(sql, declared, LIST);
  expect(frame.error ?? frame.message).toContain(cause);
});

test("a model reads files only in the operator's folder", async () => {
  const file = tempFile("list.csv", LIST);
  const mcp = await openMcp(["--dsn-secret", db.dsn, "--files", dirname(file)]);
  expect((await mcp.call("preview", { sql: UPDATE, input: `${PRICES}=list.csv` })).effect.row_count).toBe(2);
  expect((await mcp.tools()).preview.inputSchema.properties.input.description).toContain("=file.csv");
  const outside = await mcp.query("table p", { input: [`p=${tempFile("other.csv", LIST)}`] });
  expect(outside.error).toContain("not inside the folder");
  const without = await openMcp(["--dsn-secret", db.dsn]);
  expect((await without.query("table p", { input: [`p=${file}`] })).code).toBe("error");
});

test("--param-file gives a file's text as it is, beside --param and --input", async () => {
  const args = ["--dsn-secret", db.dsn, "--sql", "select $1::text a, $2::text b, count(*) from p", "--param", "1=x"];
  const files = ["--param-file", `2=${tempFile("b.txt", "null")}`, "--input", `p=${tempFile("list.csv", LIST)}`];
  expect((await afpsql([...args, ...files])).frame.rows).toEqual([{ a: "x", b: "null", count: 3 }]);
});

test("afpsql-readonly shows no file that may hold secrets", async () => {
  const secrets = tempFile("profiles.toml", "a\ns3cret\n");
  for (const args of [
    ["--sql", "table p", "--input", `p=${secrets}`],
    ["--sql", "select $1::text", "--param-file", `1=${secrets}`],
  ]) {
    const { frame } = await afpsql(["--dsn-secret", db.dsn, ...args], { binary: resolve("bin/afpsql-readonly.cjs") });
    expect(frame.error).toContain("afpsql-readonly reads");
  }
});

test("an error that no text is to blame for doesn't mention an input's types", async () => {
  const input = [`v=${tempFile("v.csv", "sku\n007\n")}`];
  const { sqlstate, hint = "" } = await run("query", { sql: "select nosuchfn(1) from v", input });
  expect([sqlstate, hint]).toEqual(["42883", expect.not.stringContaining("are text")]);
});

test.each([
  ["query", { sql: "select * from product p join v on v.price = p.price" }],
  ["preview", { sql: "update product p set note = 'x' from v where v.price = p.price" }],
  [
    "preview",
    { sql_file: [{ path: "a.sql", text: "update product p set price = v.price from v where v.sku = p.sku" }] },
  ],
])("%s %j is told that an input's columns are text, and how to type them", async (command, statement) => {
  const file = tempFile("v.csv", "sku,price\n007,1\n");
  const { hint } = await run(command, { ...statement, input: [`v=${file}`] });
  expect(hint).toContain("are text unless it gives their types, as in v(sku text, price int)=…");
  expect((await run(command, { ...statement, input: [`v(sku text, price int)=${file}`] })).code).not.toMatch(/error/);
});
