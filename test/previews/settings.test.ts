// A statement means what it means in psql, and its values arrive exactly, whatever the settings and the search path.
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { asOptions, makeHostile, UNUSUAL_SETTINGS } from "../support/hostile.ts";
import { failure, usePreviews } from "./oracle.ts";

const VALUES = {
  ratio: "0.1::float8 + 0.2",
  single: "1234567.9::float4",
  at: "timestamptz '2024-03-05 08:00:00.123456+00'",
  day: "date '0044-03-15 BC'",
  wait: "interval '-1 year 2 days -3 hours'",
  period: "tstzrange('2024-03-05 08:00+00', '2024-04-03 09:00+00')",
  ratios: "array[1 / 3::float8, null]",
  words: "array['NULL', null, '']::varchar(4)[]",
  bytes: "decode('00ff5c22', 'hex')",
  page: "xmlparse(content 'a<b/>c')",
  cash: "12.34::money",
  spot: "point(1 / 3.0, 2)",
  pair: "row('2024-03-05', 1 / 3.0)::pair",
  note: `E'a\\\\b "c", (d)'`,
};
const COLUMNS = Object.keys(VALUES).join(", ");
const SCHEMA = `
  create type pair as (day date, ratio float8);
  create table source as select 1 as id, ${Object.entries(VALUES).map(([name, value]) => `${value} as ${name}`)};
  create table item (like source, primary key (id), check (note !~ '^\\d'));
  insert into item table source; insert into item (id) values (2);
  create table timed (at timestamptz, ratio float8, label text default E'\\\\', tags text[] default '{a,NULL}', primary key (at, ratio));
  insert into timed select at, ratio from source;
  create table keyless as table source;
  create table dated (d date, ref text);
  insert into dated values ('2024-03-05', '05/03/2024'), ('2024-03-06', '06/03/2024'), ('2024-03-07', '2024-03-07');`;

const CARRYING = [
  `update item set (${COLUMNS}) = (select ${COLUMNS} from source) where id = 2`,
  `update item set ${Object.keys(VALUES).map((name) => `${name} = null`)}`,
  `insert into item select 3, ${COLUMNS} from source`,
  "update item i set words = s.words, ratio = s.ratio * 3, at = s.at + s.wait from source s",
  "update item set ratios[0] = ratio, words[5] = null, pair.ratio = single",
  "delete from item",
  "delete from keyless",
  "insert into keyless table source",
  "update timed set ratio = ratio * 7, at = at + interval '1 day'",
  "insert into timed select at, single from source on conflict do nothing",
  "delete from timed",
];

describe("under unusual settings", () => {
  const shop = usePreviews(SCHEMA, { settings: UNUSUAL_SETTINGS });

  test("values arrive exactly", () => shop.agreesOnAll(CARRYING));

  test("a statement means what it means in psql", () =>
    shop.agreesOnAll([
      "delete from dated where d::text <> ref",
      "update dated set d = '01/02/2024'",
      "update item set note = concat(ratio, at, wait, bytes, single)",
      "update item set note = 'x' where note = null",
      "update item set words = '{NULL}', wait = '-1 2:00:00', at = '2024-01-01 10:00 IST'",
      "update item set page = 'no document'",
      "update item set note = '1st'",
      "update item set note = quote_ident('a') || to_tsvector('Häuser')::text",
    ]));

  test("a trigger sees the session's settings", async () => {
    await shop.db.client.query(`create table shown (d date, ratio float8, label text);
      create function show() returns trigger language plpgsql as $$ begin new.label := concat(new.d, ' ', new.ratio); return new; end $$;
      create trigger show before insert on shown for each row execute function show()`);
    await shop.agrees("insert into shown select '2024-03-05', ratio from source", { undoes: false });
  });

  test("a trigger reads its own arrays and XML as the session does", async () => {
    await shop.db.client.query(`create table parsed (id int, note text, label text);
      create function parse() returns trigger language plpgsql as $$ begin
        new.label := concat(current_setting('array_nulls'), ' ', current_setting('xmloption')); return new; end $$;
      create trigger parse before insert on parsed for each row execute function parse()`);
    await shop.agrees("insert into parsed values (1, null), (2, 'NULL')");
  });

  test("a string that the server would read otherwise is refused", async () => {
    expect(await shop.preview("update item set note = 'a\\nb'")).toMatchObject(failure("unsupported_statement"));
  });

  test("a null in an array parameter stays null", async () => {
    const receipt = await shop.apply(
      await shop.preview("update item set words = $1 from source where item.id = 2", { params: [[null]] }),
    );
    expect(await shop.db.value("select words from item where id = 2")).toEqual([null]);
    await shop.restore(receipt);
  });
});

describe("with sessions whose settings differ", () => {
  const shop = usePreviews(SCHEMA);
  const unusual = async (...args) => (await shop.cli(args, { env: { PGOPTIONS: asOptions(UNUSUAL_SETTINGS) } })).frame;
  const applyUnusually = ({ proposal }) => unusual("apply", proposal, "--permission", "write");

  test.each([0, 8])("values go from the preview to the apply to the undo (%i)", async (at) => {
    const sql = CARRYING[at];
    const [original, real] = [await shop.dump(), await shop.really(sql)];

    const receipt = await applyUnusually(await shop.preview(sql));
    expect(await shop.dump(), JSON.stringify(receipt)).toEqual(real.tables);
    await shop.restore(receipt);
    expect(await shop.dump()).toEqual(original);

    const second = await shop.apply(await unusual("preview", "--sql", sql));
    expect(await shop.dump(), shop.line).toEqual(real.tables);
    const undo = await unusual("undo", second.receipt);
    expect(await shop.apply(undo), JSON.stringify(undo)).toMatchObject({ code: "receipt" });
    expect(await shop.dump()).toEqual(original);
  });

  test("the recheck reads the statement as the preview did", async () => {
    const sql = "delete from dated d where d::text = ref and exists (select from source where day < '13/01/2024')";
    expect(await shop.apply(await unusual("preview", "--sql", sql)), shop.line).toMatchObject({ row_count: 2 });
    const escaped = await shop.preview("update item set note = 'a\\b' from source");
    expect(await applyUnusually(escaped)).toMatchObject({ row_count: 2 });
  });

  test("so does an apply that runs the statement itself", async () => {
    await shop.db.client.query(`create table ruled (d date); create table noted (what text);
      create rule note as on insert to ruled do also insert into noted values ('x')`);
    expect(
      await shop.apply(await unusual("preview", "--sql", "insert into ruled values ('01/02/2024')")),
      shop.line,
    ).toMatchObject({ row_count: 1 });
    expect(await shop.db.value("select d::text from ruled")).toBe("2024-02-01");
  });

  test("a name that is a value keeps its meaning under another search path", async () => {
    await shop.db.client.query(
      "create schema other; create table other.item (); create table named (id int primary key, what regclass)",
    );
    const { frame } = await shop.cli(["preview", "--sql", "insert into public.named values (1, 'item')"], {
      env: { PGOPTIONS: "-c search_path=other" },
    });
    await shop.apply(frame);
    expect(await shop.db.value("select what::text from named")).toBe("other.item");
  });
});

describe.each(["SQL_ASCII", "LATIN1"])("in %s", (encoding) => {
  const shop = usePreviews(
    "create table doc (id text primary key, body text, tags text[]); insert into doc values ('é', 'ü')",
    { encoding },
  );

  test("long values are cut between characters", async () => {
    for (const [count, shortened] of [
      [1500, undefined],
      [4003, ["body"]],
      [9000, ["body"]],
    ]) {
      const { detail } = await shop.agrees(`update doc set body = repeat('é', ${count})`);
      expect(detail.rows[0]).toMatchObject({ key: { id: "é" }, after: { body: expect.stringMatching(/^é+…?$/) } });
      expect(detail.rows[0].shortened).toEqual(shortened);
    }
  });

  test("any text arrives exactly", async () => {
    const text = fc.string({ tx: fc.constantFrom(..."éÿ\u00a0\u0085 \"\\',(){}\n\u0001N"), maxLength: 6 });
    const property = fc.asyncProperty(text, text, async (id, body) => {
      await shop.agrees("insert into doc select id || $1::text || 'x', $2::text, array[$1, $2, null] from doc", {
        params: [id, body],
      });
    });
    await fc.assert(property, { seed: 7, numRuns: 8 });
  });
});

describe("with look-alikes of everything ahead of pg_catalog", () => {
  const shop = usePreviews(
    `${SCHEMA}
    create extension hstore;
    create table team (id serial primary key, name varchar(5) not null unique check (name <> 'bad'), doc jsonb, tags hstore,
      size int, twice int generated always as (size * 2) stored, made date default current_date);
    create unique index on team (lower(name)) where size > 0;
    create table person (id int primary key, team_id int references team on delete cascade on update cascade, coach int references person);
    create table slot (during int4range, exclude using gist (during with &&));
    create table part (id int primary key, n int) partition by range (id);
    create table part_1 partition of part for values from (0) to (10);
    create table part_2 partition of part for values from (10) to (20);
    create table vehicle (id int primary key);
    create table truck (payload int) inherits (vehicle);
    insert into team (name, size) values ('a', 1), ('b', 2);
    insert into person values (1, 1, null), (2, 1, 1), (3, 2, 1);
    insert into slot values ('[1,3)');
    insert into part values (1, 1);
    insert into vehicle values (1);
    insert into truck values (2, 5);`,
    { settings: { ...UNUSUAL_SETTINGS, search_path: "hostile,public,pg_catalog" } },
  );
  beforeAll(() => makeHostile(shop.db));

  test("nothing of ours calls one", () =>
    shop.agreesOnAll([
      ...CARRYING.filter((sql) => !sql.includes("*")),
      "update team set name = 'bad'",
      "update team set name = 'b' where id = 1",
      "update team set name = 'too long'",
      "update team set id = 9, size = 4 where id = 1",
      "update team set doc['a']['b'] = '1', tags['k'] = 'v'",
      "update item set ratios[1:2] = ratios where id = 1",
      "update person set team_id = 7",
      "update person p set team_id = t.id from team t where t.id = 2",
      "delete from person where id = 1",
      "delete from team where id = 2",
      "delete from vehicle",
      "update part set id = 11",
      "insert into part values (1)",
      "insert into part values (20)",
      "insert into slot values ('[2,4)'), ('[5,6)'), ('[5,7)') on conflict do nothing",
      "insert into team (id, name) values (pg_catalog.nextval('team_id_seq'), 'c')",
      "insert into team (name) values ('a'), ('d') on conflict (name) do update set size = 3",
      "insert into team (name, size) values ('A', 1) on conflict (pg_catalog.lower(name)) where size operator(pg_catalog.>) 0 do nothing",
      "with t as (insert into team (name) values ('e') returning id) insert into person select 9, id from t",
      ...(shop.db.major < 15
        ? []
        : [
            "merge into part p using team t on t.id = p.id when matched then delete when not matched then insert values (t.id)",
          ]),
    ]));

  test("nor does watching what triggers and rules write", async () => {
    await shop.db.client.query(`create table tally (id int primary key, n int, at timestamptz, ratio float8);
      insert into tally select 1, 0, at, ratio from source;
      create table counted (id int primary key, ratios float8[]);
      create function count_up() returns trigger language plpgsql set search_path = pg_catalog as $$ begin
        update public.tally set n = n + case tg_op when 'INSERT' then 1 else -1 end; return null; end $$;
      create trigger count_up after insert or delete on counted for each row execute function count_up();
      create rule note as on update to dated do also insert into counted values (9)`);
    await shop.agrees("insert into counted select 1, ratios from source");
    await shop.agrees("update dated set d = '01/02/2024'", { undoes: false });
    const rehearsed = await shop.preview("delete from counted", { rehearse: true, permission: "write" });
    expect(await shop.apply(rehearsed), shop.line).toMatchObject({ row_count: 1 });
  });

  test("nor does a recheck", async () => {
    for (const value of ["pg_catalog.random()", "(select pg_catalog.random() order by pg_catalog.random())"]) {
      const sql = `update item i set ratio = ${value} from person p where p.id = i.id and p.team_id = 1`;
      await shop.restore(await shop.write(sql));
      const proposal = await shop.preview(sql);
      await shop.db.client.query("update person set team_id = 2 where id = 2");
      expect(await shop.apply(proposal)).toMatchObject({
        ...failure("state_changed"),
        rows: expect.arrayContaining([{ table: "public.item", key: { id: 2 } }]),
      });
      await shop.db.client.query("update person set team_id = 1 where id = 2");
    }
    expect(await shop.preview("delete from item", { max_rows: 1 })).toMatchObject({ row_count: 2 });
  });
});
