// PostgreSQL's own to_json is the oracle for every value.
import fc from "fast-check";
import { parse } from "lossless-json";
import { expect, test } from "vitest";
import { afpsql, openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { asOptions, UNUSUAL_SETTINGS } from "../support/hostile.ts";

const TYPES = `
  create type mood as enum ('ok', 'so so', 'NULL', 'a"b,c');
  create domain money2 as numeric(20, 2);
  create domain tags as text[];
  create type inner_pair as (at timestamptz, "a ""b" text);
  create type nothing as ();
  create table holder (gone int, n int8, label text, pair inner_pair, pairs inner_pair[], doc json, mood mood, sum money2, bytes bytea);
  alter table holder drop gone;
`;
const db = useDatabase(TYPES);
const ENCODED = {
  UTF8: db,
  SQL_ASCII: useDatabase(TYPES, { encoding: "SQL_ASCII" }),
  LATIN1: useDatabase(TYPES, { encoding: "LATIN1" }),
};

const literal = (text) => `$text$${text}$text$`;
const cast = (type, texts) => texts.map((text) => `${literal(String(text))}::${type}`);
const oneOf = (...texts) => fc.constantFrom(...texts);

const text = fc.oneof(
  fc.string({ tx: "binary", maxLength: 8 }).map((value) => value.replaceAll("\0", "")),
  fc.string({ tx: oneOf(...'"\\,{}() \n\t;:[]\x01\x7f', "NULL", "é", "😀"), maxLength: 8 }),
  fc.string({ minLength: 60, maxLength: 200 }),
);
const decimal = fc.tuple(fc.bigInt(), fc.bigInt({ min: 0n })).map(([whole, part]) => `${whole}.${part}`);
const instant = fc
  .tuple(fc.date({ min: new Date("0001-01-02"), max: new Date("9999-12-30"), noInvalidDate: true }), fc.nat(999))
  .map(([date, micros]) => date.toISOString().replace("Z", String(micros)));
const moment = fc.oneof(
  instant,
  oneOf("infinity", "-infinity", "0044-03-15 12:00 BC", "12345-06-07 08:09", "1880-01-01"),
);
const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.stringify(value, null, 1).replaceAll("\\u0000", ""));

const SCALARS = {
  bool: fc.boolean(),
  int2: fc.integer({ min: -32768, max: 32767 }),
  int4: fc.integer(),
  int8: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
  float4: fc.float(),
  float8: fc.double(),
  numeric: fc.oneof(decimal, oneOf("NaN", "Infinity", "-Infinity", "1e-40", "0.000")),
  text,
  "varchar(300)": text,
  "char(9)": text,
  name: text,
  '"char"': oneOf("a", '"', "\\", ""),
  bytea: fc.uint8Array().map((bytes) => `\\x${Buffer.from(bytes).toString("hex")}`),
  date: moment,
  timestamp: moment,
  timestamptz: moment,
  time: instant.map((value) => value.slice(11)),
  timetz: oneOf("01:02:03+05", "24:00:00-03:30"),
  interval: oneOf("1 year -2 days 03:04:05.678", "0"),
  json: fc.oneof(json, oneOf('{"n": 9007199254740993,\r\n "s": " \\" \\\\"}', " 1.10 ")),
  jsonb: json,
  uuid: fc.uuid(),
  oid: fc.nat(),
  money: fc.integer(),
  inet: fc.ipV6(),
  varbit: oneOf("", "101"),
  point: oneOf("(1,2.5)"),
  box: oneOf("(1,2),(3,4)", "(0,0),(0,0)"),
  circle: oneOf("<(0.1234567890123456,2),3>"),
  daterange: oneOf("[2020-01-02,2021-03-04)"),
  int4range: oneOf("[1,5)", "empty"),
  tstzmultirange: oneOf("{[2020-01-01,2021-01-01)}", "{}"),
  tsvector: oneOf("a:1 'b c':2"),
  regclass: oneOf("holder"),
  int2vector: oneOf("1 2 3", "7"),
  oidvector: oneOf("23 25"),
  mood: oneOf("ok", "so so", "NULL", 'a"b,c'),
  money2: fc.integer(),
  tags: oneOf("{a,b}", "{}", '[0:1]={"x y",NULL}'),
  nothing: oneOf("()"),
};

const orNull = (type, expression) => fc.oneof({ weight: 5, arbitrary: expression }, fc.constant(`null::${type}`));
const scalar = (type) => orNull(type, cast(type, SCALARS[type]));
const rowOf = (type, ...fields) =>
  orNull(
    type,
    fc.tuple(...fields).map((values) => `row(${values})::${type}`),
  );
const arrayOf = (type, element, length = {}) =>
  fc.array(element, { maxLength: 3, ...length }).map((values) => `array[${values}]::${type}[]`);
const pair = rowOf("inner_pair", scalar("timestamptz"), scalar("text"));
const holder = rowOf(
  "holder",
  ...[scalar("int8"), scalar("text"), pair, arrayOf("inner_pair", pair)],
  ...["json", "mood", "money2", "bytea"].map(scalar),
);

const shapesOf = ([type, value]) => {
  if (type.endsWith("vector") && type !== "tsvector") return [value];
  const square = { minLength: 2, maxLength: 2 };
  const grid = type === "tags" ? [] : [arrayOf(type, arrayOf(type, value, square), square)];
  return [value, arrayOf(type, value), ...grid];
};
const COLUMNS = [...Object.keys(SCALARS).map((type) => [type, scalar(type)]), ["holder", holder]].flatMap(shapesOf);
const rowsOf = (lines) => lines.flatMap((line) => parse(line).rows ?? []);

/** What each database can store: SQL_ASCII would also cut a character in two to fit `char(9)` or `name`. */
const STORABLE = {
  UTF8: (sql) => sql,
  LATIN1: (sql) => sql.replace(/[\u0100-\u{10ffff}]/gu, "ÿ"),
  SQL_ASCII: (sql) => sql.replaceAll("::char(9)", "::char(999)").replaceAll("::varchar(300)", "::varchar(999)"),
};

test.each([
  ["UTF8", { TimeZone: "UTC" }, {}],
  ["UTF8", { TimeZone: "Europe/Amsterdam", DateStyle: "German", bytea_output: "escape" }, { stream_rows: true }],
  ["UTF8", { TimeZone: "America/St_Johns", DateStyle: "Postgres", IntervalStyle: "iso_8601" }, { permission: "write" }],
  ["UTF8", { extra_float_digits: "0" }, {}],
  ["UTF8", UNUSUAL_SETTINGS, {}],
  ["SQL_ASCII", UNUSUAL_SETTINGS, { stream_rows: true }],
  ["LATIN1", UNUSUAL_SETTINGS, { permission: "write" }],
])("rows equal to_json in %s, case %#", async (encoding, settings, options) => {
  const db = ENCODED[encoding];
  const pipe = openPipe(["--dsn-secret", db.dsn], { env: { TZ: "Asia/Tokyo", PGOPTIONS: asOptions(settings) } });
  await db.rows("reset all; set client_encoding = utf8");
  for (const name of ["TimeZone", "IntervalStyle", "quote_all_identifiers"]) {
    if (settings[name]) await db.rows(`set ${name} = '${settings[name]}'`);
  }
  // Only so that both read the statement's own array constants alike.
  await pipe.query("set array_nulls = on");

  const sameAsToJson = async (values) => {
    const sql = STORABLE[encoding](`select ${values.map((value, index) => `${value} as c${index}`)}`);
    pipe.lines.length = 0;
    expect(await pipe.query(sql, { options })).toMatchObject({ command_tag: "ROWS 1" });
    expect(rowsOf(pipe.lines)).toEqual([parse(await db.value(`select to_json(t)::text from (${sql}) t`))]);
  };
  await fc.assert(fc.asyncProperty(fc.tuple(...COLUMNS), sameAsToJson), {
    seed: JSON.stringify([encoding, settings]).length,
    numRuns: 15,
    endOnFailure: true,
  });
});

test.each([
  ["timestamp '2024-03-05 08:00:00.123456' v", '{"v":"2024-03-05T08:00:00.123456"}'],
  ["'infinity'::timestamp a, 'NaN'::float8 b", '{"a":"infinity","b":"NaN"}'],
  ["json_build_object('n', 9007199254740993) v", '{"v":{"n":9007199254740993}}'],
  ["1 as x, 2 as x, 3 as x_2, 4 as x", '{"x":1,"x_3":2,"x_2":3,"x_4":4}'],
  ["array['ok'::mood] v", '{"v":["ok"]}'],
  ["row(1, 'a b') v, 1 as __proto__", '{"v":"(1,\\"a b\\")","__proto__":1}'],
  ["", "{}"],
])("select %s", async (columns, row) => {
  const { stdout } = await afpsql(["--dsn-secret", db.dsn, "--sql", `select ${columns}`], {
    env: { TZ: "Asia/Tokyo" },
  });
  expect(stdout).toContain(`"rows":[${row}]`);
});

test("a composite changed by another session is read with its new fields", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  await db.rows("create type shifting as (a int)");
  expect((await pipe.query("select row(1)::shifting v")).rows).toEqual([{ v: { a: 1 } }]);
  await db.rows("alter type shifting rename attribute a to b");
  expect((await pipe.query("select row(1)::shifting v")).rows).toEqual([{ v: { b: 1 } }]);
});

test("a value that can't be decoded is an error, which says if its write was committed", async () => {
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  const garbled = "set_config('DateStyle', 'German', true), current_date";
  expect(await pipe.query(`select ${garbled}`)).toMatchObject({ error_code: "decode_failed" });
  const frame = await pipe.query(`insert into holder (n) values (1) returning ${garbled}`, {
    options: { permission: "write" },
  });
  expect(frame).toMatchObject({ error_code: "decode_failed", committed: true, retryable: false });
  expect(await db.value("select count(*)::int from holder")).toBe(1);
});
