// A view or a generated column shows no equality that the pseudonyms of its parts don't.
import { expect, test } from "vitest";
import { useDatabase } from "../support/database.ts";
import { normalizer, openSession, outcomeOf } from "./write-support.ts";

const schemaOf = (names) => `
  create table person (
    id int primary key, first text, last text, note text,
    folded text generated always as (lower(first)) stored, initial text generated always as (left(first, 1)) stored);
  insert into person values ${names}, (5, null, 'SECRET e');
  create view card as select id, first || last as joined, trim(first) as trimmed, upper(first) as upper_first,
    substr(first, 1, 1) as short_first, 'a' || first as affixed, nullif(first, 'ab') as odd from person;
  create view other_card as select id, '' || last as affixed, joined from person join card using (id);
  create materialized view kept as select id, concat(first, last) as joined from person;
  create table account (first text, folded text generated always as (lower(first)) stored primary key);
  insert into account select id || first from person where id < 5;
  create table login (folded text references account);
  insert into login select folded from account;
  create table crowd (first text, folded text generated always as (lower(first)) stored);
  insert into crowd select first from person, generate_series(1, 4100);
  analyze`;

/** In both, all names differ. Only in the first are some equal once they are joined, trimmed or folded. */
const twins = [
  useDatabase(schemaOf("(1, 'ab', 'c'), (2, 'a', 'bc'), (3, 'AB', 'aab'), (4, 'ab ', 'd')")),
  useDatabase(schemaOf("(1, 'k', 'l'), (2, 'm', 'n'), (3, 'o', 'p'), (4, 'q', 'r')")),
];
const RULES = `mask_columns = ["*.*first", "person.last"]`;
const BLANK = "afafafaf-0000-0000-0000-000000000000";

test.each([[{}], [{ mask_columns: ["person.initial", "card.odd", "card.joined"] }]])(
  "twins give the same answers, with the flags %j",
  async (flags) => {
    const said = [];
    for (const { dsn } of twins) {
      const agent = openSession(dsn, RULES, { flags });
      for (const table of ["person", "card", "other_card", "kept"]) {
        expect(await agent.read(`select * from ${table} order by id`)).toHaveLength(5);
        expect(outcomeOf(await agent.send("inspect values", { name: table }))).toBe("result");
      }
      expect(await agent.send("inspect values", { name: "crowd" })).toMatchObject({ source: "statistics" });
      expect(outcomeOf(await agent.preview("delete from person where id < 4"))).toBe("proposal");
      said.push(agent.said.map(normalizer()));
    }
    expect(said[1]).toEqual(said[0]);
  },
);

test("its values are not counted as one", async () => {
  const { rows } = await openSession(twins[0].dsn, RULES).send("inspect values", { name: "card" });
  expect(rows.find(({ column }) => column === "joined")).toMatchObject({ distinct: null });
});

test("such a column can be shown, counted and grouped beside a key, as the expression can", async () => {
  const [db] = twins;
  const agent = openSession(db.dsn, RULES);
  expect(await agent.read("select joined from card where id > 3 order by id")).toEqual([
    { joined: BLANK },
    { joined: null },
  ]);
  for (const query of [
    "select from card where joined is not null",
    "select coalesce(joined, 'none') from card",
    "select distinct id, joined, trimmed, upper_first from card",
    "select distinct * from other_card",
    "select id, joined from kept group by 1, 2",
    "select min(c.joined) from person p join card c using (id) group by p.id",
    "select id, folded from person group by 1, 2",
    "select distinct first, affixed from person join card using (id)",
    "select from login join account using (folded)",
  ]) {
    const sql = `select count(*)::int from (${query}) q`;
    expect(await agent.read(sql), sql).toEqual(await db.rows(sql));
  }
  for (const sql of [
    "select count(distinct joined) from card",
    "select from other_card group by joined",
    "select from card a, card b group by a.id, b.joined",
    "select from person group by folded",
    "select from card join kept using (joined)",
    "select from card join other_card using (affixed)",
    `select from card where joined = '${BLANK}'`,
  ])
    expect(outcomeOf(await agent.send("query", { sql })), sql).toBe("privacy_refused");
});

test("a refusal says why its pseudonyms are of no use", async () => {
  const agent = openSession(twins[0].dsn, RULES);
  for (const rest of ["where joined like 'a%'", "join kept using (joined)", "group by joined"])
    expect((await agent.send("query", { sql: `select from card ${rest}` })).hint, rest).toContain("one pseudonym");
});

test("a lookup rule lets a computed column be compared, but not with its source", async () => {
  const agent = openSession(twins[0].dsn, `${RULES}\nlookup_columns = ["person.folded"]`);
  const [one, other] = await agent.read("select first, folded from person where folded = 'ab' order by id");
  expect(one.folded).toBe(other.folded);
  expect(one.folded).not.toBe(one.first);
});
