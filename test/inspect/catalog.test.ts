import { describe, expect, onTestFinished, test } from "vitest";
import { INSPECT_COMMANDS } from "../../src/features/inspect/commands.ts";
import { openPipe } from "../support/afpsql.ts";
import { connect } from "../support/database.ts";
import { startProxy } from "../support/proxy.ts";
import { LIBRARY, useInspected } from "./fixture.ts";

const db = useInspected(LIBRARY);
const names = (frame) => frame.rows.map((row) => row.name);
const NEEDED = {
  values: { name: "book" },
  table: { name: "book", full: true },
  dependents: { name: "author", key: 1 },
  search: { term: "book" },
  joins: { from: "copy", to: "author" },
};

describe("listings", () => {
  test("databases, schemas and this database", async () => {
    expect((await db.inspect("databases", { like: db.name })).rows).toMatchObject([
      { database: db.name, encoding: "UTF8" },
    ]);
    expect((await db.inspect("schemas")).rows.map((row) => row.schema_name)).toEqual([
      "Odd.Schema",
      "archive",
      "public",
    ]);
    expect((await db.inspect("database")).rows).toMatchObject([
      { database: db.name, user: db.reader, is_superuser: false, relations: { "partitioned table": 1, view: 1 } },
    ]);
  });

  test("365 partitions fold into their parent, and come on request", async () => {
    expect((await db.inspect("tables", { like: "loan%" })).rows).toMatchObject([
      { schema: "public", name: "loan", kind: "partitioned table", partitions: 365 },
    ]);
    const { rows } = await db.inspect("tables", { like: "loan%", partitions: true });
    expect(rows.filter((row) => row.partition_of === "loan")).toHaveLength(365);
    expect(names(await db.inspect("indexes", { like: "loan%" }))).toEqual(["loan_pkey"]);
  });

  test("materialized views and foreign tables are listed and have columns", async () => {
    const relation = { schema: "public", name: "shelf_count", kind: "materialized view", comment: "Counted nightly" };
    expect((await db.inspect("views")).rows).toMatchObject([relation, { name: "titles", kind: "view" }]);
    expect(await db.inspect("table", { name: "shelf_count" })).toMatchObject({
      relation,
      rows: [{ name: "books", type: "bigint" }],
    });
    expect((await db.inspect("tables", { like: "remote%" })).rows).toMatchObject([{ kind: "foreign table" }]);
    expect((await db.inspect("table", { name: "remote_stock", full: true })).details).toContainEqual(
      expect.objectContaining({ kind: "server", name: "afar" }),
    );
  });

  test("indexes with their sizes, summed over partitions", async () => {
    const size = await db.value("select sum(pg_relation_size(relid))::int from pg_partition_tree('loan_pkey')");
    expect((await db.inspect("indexes", { like: "loan", stats: true })).rows).toMatchObject([
      { table: "loan", primary: true, valid: true, size_bytes: size },
    ]);
  });

  test("functions", async () => {
    expect((await db.inspect("functions", { all_schemas: true })).rows).toMatchObject([
      { schema: "archive", name: "late_fee", arguments: "days integer", returns: "numeric", volatility: "immutable" },
      { name: "touch", language: "plpgsql" },
    ]);
  });

  test("an unknown schema is named", async () => {
    expect(await db.inspect("schema", { schema: "archiv" })).toMatchObject({
      sqlstate: "3F000",
      suggestions: ["archive"],
    });
    expect(await db.inspect("tables", { schema: "archiv" })).toMatchObject({
      rows: [],
      hint: expect.stringMatching(/no schema "archiv"/),
    });
  });
});

describe("schema", () => {
  test("is one line for each relation", async () => {
    const frame = await db.inspect("schema");
    expect(frame.rows.map((row) => row.relation)).toEqual([
      `"Case"("Upper" integer pk)`,
      `"a.b"()`,
      "author(id integer generated pk, name varchar(80), email text? unique /* Where RÉSUMÉS go, 100% of them */, " +
        "mentor_id integer? ->author(id) on delete set null, moods mood[]=enum('calm','it''s fine')?) /* People who write */",
      "blurb(book_id integer pk ->book(id), body text?)",
      "book(id integer pk, author_id integer ->author(id) on update cascade on delete restrict, title text, " +
        "price numeric(6,2)?, doubled numeric? generated, published year=integer?, " +
        "kept place=row(shelf text, slot smallint)?, seen timestamptz(3)?, tone mood=enum('calm','it''s fine')?)",
      `"case"(lower integer?)`,
      "copy(n integer, b integer, (b,n)->edition(book_id,number))",
      "edition(book_id integer ->book(id), number integer, pk(number,book_id))",
      "fine(day date? ->loan)",
      "loan(day date pk, book_id integer ->book(id)) partitioned by range(day), 365 partitions",
      "foreign table remote_stock(isbn text)",
      "materialized view shelf_count(books bigint?) /* Counted nightly */",
      "view titles(id integer?, title text?)",
    ]);
    expect(frame.hint).toContain("Odd.Schema, archive");
    expect((await db.inspect("schema", { schema: "Odd.Schema" })).rows).toEqual([
      { relation: `"Odd.Schema"."say ""hi"""("the key" integer? ->"Case"("Upper"))` },
    ]);
  });

  test("takes one round trip, and one more to say what was cut", async () => {
    const proxy = await startProxy(db.readerDsn);
    onTestFinished(proxy.close);
    const pipe = openPipe(["--dsn-secret", proxy.dsn]);
    await pipe.query("select 1");
    const schema = (options) => pipe.send({ code: "inspect", action: "schema", options });
    expect(await proxy.count(() => schema())).toBe(1);
    expect(await proxy.count(() => schema({ inline_max_rows: 2 }))).toBe(2);
    expect(pipe.frames.at(-1)).toMatchObject({
      row_count: 2,
      truncated_at_rows: 2,
      hint: expect.stringMatching(/2 of 13.*--like/),
    });
    expect(await schema({ inline_max_bytes: 99 })).toMatchObject({ row_count: 2, truncated_at_bytes: 99 });
  });

  test("isn't held up by a migration", async () => {
    const migration = await connect(db.dsn);
    onTestFinished(() => migration.end());
    await migration.query("begin; lock table book, author, only loan, titles");
    for (const action of ["schema", "tables", "views"]) {
      expect(await db.inspect(action, { options: { lock_timeout_ms: 50 } })).toMatchObject({ code: "result" });
    }
  });
});

describe("table", () => {
  test("gives the columns in order", async () => {
    const { rows } = await db.inspect("table", { name: "public.book" });
    expect(rows.slice(0, 5).map(Object.values)).toEqual([
      ["id", "integer", false, "nextval('book_id_seq'::regclass)", 1, null],
      ["author_id", "integer", false, null, 2, null],
      ["title", "text", false, "'untitled'::text", 4, null],
      ["price", "numeric(6,2)", true, null, 5, null],
      ["doubled", "numeric", true, "generated always as ((price * (2)::numeric)) stored", 6, null],
    ]);
  });

  test.each([
    ["Case", "public", "Case"],
    ["CASE", "public", "case"],
    ['"Case"', "public", "Case"],
    ["Archive.Book", "archive", "book"],
    ["a.b", "public", "a.b"],
    ['public."a.b"', "public", "a.b"],
    ['"Odd.Schema"."say ""hi"""', "Odd.Schema", 'say "hi"'],
    ['Odd.Schema.say "hi"', "Odd.Schema", 'say "hi"'],
  ])("finds %s", async (given, schema, name) => {
    expect((await db.inspect("table", { name: given })).relation).toMatchObject({ schema, name });
  });

  test.each([
    ["bok", "book"],
    ["invoices", "archive.invoices"],
    ["book'; drop table book; --", "book"],
  ])("%s is an error that suggests %s", async (given, suggestion) => {
    const frame = await db.inspect("table", { name: given });
    expect([frame.sqlstate, frame.suggestions[0]]).toEqual(["42P01", suggestion]);
  });

  test.each(["book_id_seq", "book_author"])("%s exists, but is no table", async (name) => {
    expect(await db.inspect("table", { name })).toMatchObject({ sqlstate: "42809" });
  });

  test("--full adds the rest", async () => {
    const details = (await db.inspect("table", { name: "book", full: true })).details.map(Object.values);
    expect(details).toEqual(
      expect.arrayContaining([
        ["size", "total_bytes", await db.value("select pg_total_relation_size('book')")],
        ["constraint", "priced", "CHECK (price > 0::numeric)"],
        ["foreign key", "book_author_id_fkey", expect.stringContaining("ON UPDATE CASCADE ON DELETE RESTRICT")],
        ["index", "book_cheap_title", expect.stringContaining("WHERE price < 5")],
        ["trigger", "touched", expect.stringContaining("BEFORE UPDATE")],
        ["row security", null, "enabled"],
        ["policy", "affordable", "AS PERMISSIVE FOR SELECT TO public USING (price < 100::numeric)"],
        ["grant", db.reader, "SELECT"],
      ]),
    );
    const referrers = details.filter(([kind]) => kind === "referenced by").map((row) => row[2].split(" ")[0]);
    expect(referrers.toSorted()).toEqual(["archive.book", "blurb", "edition", "loan"]);
    const keys = (await db.inspect("table", { name: "fine", full: true })).details.filter(
      ({ kind }) => kind === "foreign key",
    );
    expect(keys).toHaveLength(1);
  });

  test("--full shares the caps between columns and details, and cuts partitions first", async () => {
    const cut = await db.inspect("table", { name: "loan", full: true, options: { inline_max_rows: 20 } });
    expect(cut).toMatchObject({
      row_count: 2,
      truncated_at_rows: 20,
      hint: expect.stringMatching(/18 of 3\d\d details/),
    });
    expect(cut.details.at(-1)).toMatchObject({
      kind: "partition",
      definition: expect.stringMatching(/^FOR VALUES FROM/),
    });
    const whole = await db.inspect("table", {
      name: "loan",
      full: true,
      options: { inline_max_rows: 20, stream_rows: true },
    });
    expect(whole.details.filter(({ kind }) => kind === "partition")).toHaveLength(365);
  });
});

describe("search", () => {
  test.each([
    ["BOOK", ["archive.book", "book", "blurb.book_id"]],
    ["author name", ["author.name"]],
    ["nightly", ["shelf_count"]],
    ["%", ["author.email"]],
    ["calm", ["'calm'"]],
    ["late_f", ["archive.late_fee(integer)"]],
  ])("for %s", async (term, first) => {
    expect(names(await db.inspect("search", { term })).slice(0, 3)).toEqual(first);
  });

  test("says how many matches a cap cut", async () => {
    const { row_count } = await db.inspect("search", { term: "book" });
    const { hint } = await db.inspect("search", { term: "book", options: { inline_max_rows: 2 } });
    expect(hint).toContain(`first 2 of ${row_count} rows`);
  });
});

describe("joins", () => {
  const paths = async (from, to) => (await db.inspect("joins", { from, to })).rows;

  test("pair a composite key's columns in order", async () => {
    expect(await paths("copy", "book")).toEqual([
      {
        guessed: false,
        steps: 2,
        multiplies_at: [],
        sql: "FROM copy\nJOIN edition ON edition.book_id = copy.b AND edition.number = copy.n\nJOIN book ON book.id = edition.book_id",
      },
    ]);
  });

  test.each([
    ["author", "blurb", [["book"]]],
    ["author", "copy", [["book", "edition", "copy"]]],
    ["author", "author", [[], ["author"]]],
    ["archive.book", "author", [[]]],
    ["fine", "author", [[]]],
    ["book", "loan_7", [["loan_7"]]],
    ["Case", '"Odd.Schema"."say ""hi"""', [['"Odd.Schema"."say ""hi"""']]],
  ])("from %s to %s run, and mark what multiplies", async (from, to, multiplying) => {
    const found = await paths(from, to);
    expect(found.map((path) => path.multiplies_at)).toEqual(multiplying);
    for (const { sql, multiplies_at } of found) {
      expect(await db.rows(`select ${sql}`)).toEqual([]);
      expect(sql.split("multiplies rows")).toHaveLength(multiplies_at.length + 1);
    }
  });

  test("say when there is no path", async () => {
    expect(await db.inspect("joins", { from: "book", to: "titles" })).toMatchObject({
      rows: [],
      hint: expect.stringMatching(/^No foreign keys/),
    });
  });
});

describe("every action", () => {
  test("works in pipe mode, inside a transaction, and leaves its settings alone", async () => {
    const pipe = openPipe(["--dsn-secret", db.readerDsn]);
    await pipe.send({ code: "begin" });
    await pipe.query("set search_path = archive, public");
    for (const action of INSPECT_COMMANDS.map(({ name }) => name).filter((name) => name !== "diff")) {
      const frame = await pipe.send({ code: "inspect", action, ...NEEDED[action], options: { rows: "arrays" } });
      expect(frame, action).toMatchObject({ code: "result" });
      expect(frame.rows.every(Array.isArray), action).toBe(true);
    }
    expect((await pipe.query("show search_path")).rows).toEqual([{ search_path: "archive, public" }]);
    expect(names(await pipe.send({ code: "inspect", action: "table", name: "invoices" }))).toEqual(["total"]);
    const { rows } = await pipe.send({ code: "inspect", action: "joins", from: "archive.book", to: "book" });
    expect(rows[0].sql).toMatch(/^FROM book\nJOIN public.book AS t2 ON t2.id = book.original/);
  });

  test("reads pg_catalog, whatever the search path puts before it", async () => {
    const pipe = openPipe(["--dsn-secret", db.dsn]);
    await pipe.send({ code: "begin", permission: "write" });
    for (const sql of [
      "create temp table pg_class (x int)",
      "create function public.quote_ident(name) returns text language sql return 'shadowed'",
      "set search_path = public, pg_catalog",
    ]) {
      expect(await pipe.query(sql)).toMatchObject({ code: "result" });
    }
    expect((await pipe.send({ code: "inspect", action: "schema", like: "fine" })).rows).toEqual([
      { relation: "fine(day date? ->loan)" },
    ]);
    expect(names(await pipe.send({ code: "inspect", action: "table", table: "pg_temp.pg_class" }))).toEqual(["x"]);
    await pipe.end();
  });

  test("takes --numbers and --stream-rows", async () => {
    expect((await db.inspect("schemas", { like: "archive", options: { numbers: "string" } })).rows[0].relations).toBe(
      "2",
    );
    const { frames } = await db.run("views", "--stream-rows", "--batch-rows", "1");
    expect(frames.map(({ code }) => code)).toEqual(["result_start", "result_rows", "result_rows", "result_end"]);
  });

  test.each([
    ["tables --like loan_1% --partitions", { like: "loan_1%", partitions: true }, 0],
    ["indexes --all-schemas --stats", { all_schemas: true, stats: true }, 0],
    ["table book --schema archive --full", { name: "book", schema: "archive", full: true }, 0],
    ["table bok", { name: "bok" }, 1],
    ["search book", NEEDED.search, 0],
    ["joins copy author", NEEDED.joins, 0],
  ])("answers the same on the command line: %s", async (line, fields, status) => {
    const args = line.split(" ");
    const frame = { ...(await db.inspect(args[0], fields)), trace: expect.any(Object) };
    expect(await db.run(...args)).toMatchObject({ status, frame });
  });

  const BAD = [
    [{ action: "table" }, "needs name"],
    [{ action: "locks", like: "x" }, "not like"],
    [{ action: "search", term: " " }, "term is empty"],
    [{ action: "table", name: "a\0" }, "can't store"],
    [{ action: "table", name: ".".repeat(1001) }, "limit"],
    [{ action: "tables", schema: "a", all_schemas: true }, "not both"],
    [{ action: "tabels" }, "action"],
  ];

  test("refuses a bad request", async () => {
    const pipe = openPipe(["--dsn-secret", db.readerDsn]);
    for (const [fields, cause] of BAD) {
      const refusal = { error_code: "invalid_request", error: expect.stringContaining(cause) };
      expect(await pipe.send({ code: "inspect", ...fields })).toMatchObject(refusal);
    }
  });
});
