import { expect, test } from "vitest";
import {
  deleteFrom,
  insertInto,
  select,
  unionAll,
  update,
  withRecursive,
} from "../../src/features/previews/queries/builder.ts";

test("a select has only the clauses that it is given, in the grammar's order", () => {
  expect(select({})).toBe("select");
  expect(select({ from: "t", where: [] })).toBe("select from t");
  expect(
    select({
      lock: "no key update",
      fenced: true,
      limit: 0,
      orderBy: "b",
      where: ["x", "y"],
      from: "t",
      outputs: ["a", "b"],
    }),
  ).toBe("select a, b from t where x and y order by b limit 0 offset 0 for no key update");
});

test("the names of outputs are quoted", () => {
  expect(select({ outputs: { keyTexts: "1", 'a"b': "2" } })).toBe('select 1 as "keyTexts", 2 as "a""b"');
});

test("columns keep their order, even those named by numbers", () => {
  const values = new Map([
    ["b", "v.x"],
    ["1", "v.y"],
  ]);
  expect(insertInto({ table: "t", values, from: "v", returning: { n: "t.b" } })).toBe(
    'insert into t ("b", "1") overriding system value select v.x, v.y from v returning t.b as "n"',
  );
  expect(update({ table: "t", values, from: "v", where: ["same"] })).toBe(
    'update t set "b" = v.x, "1" = v.y from v where same',
  );
});

test("an insert of nothing but defaults has no column list", () => {
  expect(insertInto({ table: "t", values: new Map(), from: "v" })).toBe(
    "insert into t overriding system value select from v",
  );
});

test("a delete joins with USING", () => {
  expect(deleteFrom({ table: "t", from: "v", where: ["same"], returning: ["t.id"] })).toBe(
    "delete from t using v where same returning t.id",
  );
});

test("WITH items may refer to each other in any order", () => {
  const items = [
    { name: "a", query: "table b" },
    { name: "b", query: "select 1" },
  ];
  expect(withRecursive(items, unionAll(["table a", "table b"]))).toBe(
    "with recursive a as (table b), b as (select 1) table a union all table b",
  );
});
