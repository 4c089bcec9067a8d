// An undo restores the columns that an update changed, and leaves the others as they are now.
import { beforeEach, expect, test } from "vitest";
import { failure, usePreviews } from "./oracle.ts";
import { trigger } from "./oversight.ts";

const shop = usePreviews();
const run = (sql) => shop.db.client.query(sql);
const items = () => shop.db.rows("select price, amount, total, name from item order by id");

beforeEach(() =>
  shop.load(`
    create table item (id int primary key, price int, amount int, total int generated always as (price * amount) stored,
      name text, code serial, check (price < 100 * amount));
    create table audit (what text);
    insert into item values (1, 10, 1, default, 'nut'), (2, 20, 1, default, 'bolt');`),
);

test.each([
  ["no trigger", ""],
  ["an audit trigger", trigger("logged", "after update on item", "insert into audit values (new.name); return null")],
  ["a BEFORE trigger", trigger("tidied", "before update on item", "new.name := lower(new.name); return new")],
])("other columns keep their later values, with %s", async (_, setup) => {
  await run(setup);
  const receipt = await shop.write("update item set price = price + 1");
  await run("update item set name = 'washer', amount = 3 where id = 1; alter table item add note text");
  await shop.restore(receipt);
  expect(await items()).toEqual([
    { price: 10, amount: 3, total: 30, name: "washer" },
    { price: 20, amount: 1, total: 20, name: "bolt" },
  ]);
});

test("a value that the update assigned but didn't change is another column's", async () => {
  const receipt = await shop.write("update item set price = 5, name = 'nut'");
  await run("update item set name = 'washer' where id = 1");
  await shop.restore(receipt);
  expect(await items()).toMatchObject([
    { price: 10, name: "washer" },
    { price: 20, name: "bolt" },
  ]);
});

test("a value that only the apply settled is restored too", async () => {
  const receipt = await shop.write("update item set code = default");
  await run("update item set name = 'washer'");
  await shop.restore(receipt);
  expect(await shop.db.rows("select code from item order by id")).toEqual([{ code: 1 }, { code: 2 }]);
});

test.each([
  ["the changed column has changed again", "update item set price = 2 where id = 1"],
  ["the old value no longer fits the row", "alter table item add check (price < 15)"],
])("it is refused if %s", async (_, later) => {
  const receipt = await shop.write("update item set price = 1");
  await run(later);
  expect(await shop.undo(receipt)).toMatchObject(failure("state_changed"));
});
