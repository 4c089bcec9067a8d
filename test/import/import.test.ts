import { beforeEach, expect, test } from "vitest";
import { withProfiles } from "../mcp/support.ts";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { useHostileDatabase } from "../support/hostile.ts";
import { placesOf, useFiles, WRITE } from "./support.ts";

const SCHEMA = `
  create table maker (id int primary key);
  insert into maker values (1);
  create domain code as varchar(3);
  create table part (
    id serial primary key, code code not null unique, maker int references maker deferrable initially deferred,
    price numeric check (price > 0), token uuid, doc jsonb, since date);
  create table node (id int primary key, parent int references node);`;
const db = useDatabase(SCHEMA);
const { load, run } = useFiles(db);
const hostile = useHostileDatabase(SCHEMA);
const onHostile = useFiles(hostile);
beforeEach(() => db.client.query("truncate part, node restart identity"));
const count = () => db.value("select count(*)::int from part");

const FAULTY = `code,maker,price,token,doc
a,1,1,,"{
}"
b,1,x,,
long,1,1,,
,1,1,,
a,1,1,,
c,1,-1,,
d,1,1,nope,{
e,1
f,1,1,,
`;

test("every bad row is listed by line and column, and nothing is kept", async () => {
  const frame = await load("part", FAULTY);
  expect(placesOf(frame)).toEqual(["4 price", "5 code", "6 code", "7 code", "8 price", "9 token", "9 doc", "10"]);
  expect(frame.bad_rows[3]).toMatchObject({ sqlstate: "23505", constraint: "part_code_key" });
  expect(await count()).toBe(0);
});

test("a key that fails only at the commit is placed too", async () => {
  for (const dry_run of [true, false]) {
    expect(placesOf(await load("part", "code,maker\na,1\nb,2\nc,1\n", { dry_run }))).toEqual(["3 maker"]);
  }
});

test("a row may refer to a later one", async () => {
  expect(placesOf(await load("node", "id,parent\n1,2\nx,\n2,\n2,\n"))).toEqual(["3 id", "5 id"]);
  expect(await load("node", "id,parent\n1,3\n")).toMatchObject({ sqlstate: "23503" });
  expect(await load("node", "id,parent\n1,2\n2,\n")).toMatchObject({ row_count: 2 });
});

test("a bad row deep in a large file is found, and a file of bad rows gives a short list", async () => {
  const rows = Array.from({ length: 40_000 }, (_, n) => `${n === 25_000 ? 7 : n},`);
  expect(placesOf(await load("node", `id,parent\r\n${rows.join("\r\n")}`))).toEqual(["25002 id"]);
  const frame = await load("node", `id,parent\n${"1,\n".repeat(40_000)}`);
  expect([frame.bad_rows.length, frame.error]).toEqual([50, expect.stringContaining("at least 50 bad rows")]);
});

test("a dry run reads the values under a read permission, and moves no sequence", async () => {
  const frame = await load("part", FAULTY, { dry_run: true }, {});
  expect(placesOf(frame)).toEqual(["4 price", "5 code", "6 code", "9 token", "9 doc", "10"]);
  expect(await load("part", "code\na\n", { dry_run: true }, {})).toMatchObject({ row_count: 1, checked: "values" });
  expect(await db.value("select is_called from part_id_seq")).toBe(false);
  expect(await load("part", "code\na\n", { dry_run: true })).toMatchObject({ dry_run: true, checked: "constraints" });
  expect(await count()).toBe(0);
});

test.each([
  ["", "is empty"],
  ["price\n1\n", "no column code"],
  ["code,Code \na,b\n", 'no column "Code"'],
  ["CODE,Code\na,b\n", "named twice"],
  ["code,prize\na,1\n", 'no column "prize"'],
])("%j is refused", async (content, cause) => {
  expect((await load("part", content)).error).toContain(cause);
});

test("a column that can be no misspelling is left out, and named", async () => {
  expect(await load("node", "parent,note,id\n,x,1\n")).toMatchObject({ row_count: 1, ignored_columns: ["note"] });
});

test("inside a transaction, a failed import undoes only itself", async () => {
  await run("begin", {}, WRITE);
  await load("part", "code\na\n");
  expect(placesOf(await load("part", "code\nb\na\n"))).toEqual(["3 code"]);
  await load("part", "code\nc\n", { dry_run: true });
  await run("commit", {});
  expect(await db.rows("select code from part")).toEqual([{ code: "a" }]);
});

test("unusual settings and a hostile search path change nothing", async () => {
  const content = "code;since;doc\na;01/13/2026;{}\nb;01/02/2026;\n";
  expect(await onHostile.load("public.node", "id\nx\n", { dry_run: true }, {})).toMatchObject({ line: 2 });
  expect(await onHostile.load("part", content, { dry_run: true }, {})).toMatchObject({ row_count: 2 });
  expect(await onHostile.load("part", content)).toMatchObject({ row_count: 2 });
  expect(await hostile.value("select min(since)::text from part")).toBe("2026-01-02");
  const { rows } = await onHostile.query("select * from p", "p(since pg_catalog.date, doc pg_catalog.text)", content);
  expect(rows[1]).toEqual({ since: "2026-01-02", doc: null });
});

test("the command line reads stdin, and needs the write permission", async () => {
  const args = ["--dsn-secret", db.dsn, "import", "-", "--table", "part"];
  expect((await afpsql(args, { input: "code\na\n" })).frame.error).toContain("needs a write permission");
  const { frame, status } = await afpsql([...args, "--permission", "write"], { input: "id,code\n5,a\n" });
  expect([status, frame.row_count]).toEqual([0, 1]);
  await db.client.query(frame.hint.split("run: ")[1]);
  expect(await db.value("select nextval('part_id_seq')::int")).toBe(6);
});

test("it is no way around a profile's policy", async () => {
  const policy = tempFile("policy.js", "export default {}");
  const env = withProfiles({ live: { dsn_secret: db.dsn, max_permission: "write", policy } });
  const args = ["--profile", "live", "import", tempFile("rows.csv", "code\na\n"), "--table", "part"];
  expect((await afpsql([...args, "--permission", "write"], { env })).frame.error_code).toBe("policy_denied");
  expect(await count()).toBe(0);
});
