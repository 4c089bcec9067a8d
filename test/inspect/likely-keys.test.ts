import { expect, test } from "vitest";
import { useInspected } from "./fixture.ts";

const db = useInspected(`
  create table companies (id int primary key);
  create table people (id bigint primary key, company_id bigint);
  create table orders (id int primary key, billing_person_id int, parent_id int, warehouse_id text);
  create table warehouses (id int primary key);
  create table "Product" ("ProductId" int primary key);
  create table lines (order_id int references orders, "ProductId" int, company_id int references warehouses);
  create table raw_boxes (id uuid);
  create table raw_labels (box_id uuid);
  create table a_tags (id int primary key);
  create table b_tags (id int primary key);
  create table tagged (tag_id int);
`);
const joins = async (from, to) => (await db.inspect("joins", { from, to })).rows;

test.each([
  ["people", "companies", "companies.id = people.company_id"],
  ["orders", "people", "people.id = orders.billing_person_id"],
  ["orders", "orders", "t2.id = orders.parent_id"],
  ["lines", "Product", '"Product"."ProductId" = lines."ProductId"'],
  ["raw_labels", "raw_boxes", "raw_boxes.id = raw_labels.box_id"],
])("%s reaches %s by a guess", async (from, to, condition) => {
  const [path] = await joins(from, to);
  expect(path).toMatchObject({ steps: 1, guessed: true, sql: expect.stringContaining(`${condition} /* a guess`) });
  await db.rows(`select ${path.sql}`);
});

test("no guess overrides a declared key, crosses types or settles a tie", async () => {
  expect(await joins("lines", "orders")).toMatchObject([{ guessed: false }]);
  expect(await joins("lines", "companies")).toMatchObject([{ steps: 3, guessed: true }]);
  expect(await joins("orders", "warehouses")).toMatchObject([{ steps: 2, guessed: false }]);
  expect(await joins("tagged", "a_tags")).toEqual([]);
});
