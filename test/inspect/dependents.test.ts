import { beforeAll, expect, test } from "vitest";
import { usePreviews } from "../previews/oracle.ts";
import { afpsql } from "../support/afpsql.ts";
import { dsnWith, uniqueName } from "../support/database.ts";

const shop = usePreviews();
const dependents = (name, key) => shop.send({ code: "inspect", action: "dependents", name, key });
const lines = ({ rows }) =>
  rows.map((row) => `${row.depth} ${row.table}(${row.columns}) ${row.on_delete} ${row.row_count}`);

beforeAll(() =>
  shop.load(`create extension citext;
    create table customer (id int primary key, email citext unique, sponsor int references customer on delete cascade);
    create table orders (id int primary key, customer_id int references customer on delete cascade);
    create table item (order_id int references orders);
    create table review (id int primary key, email citext references customer (email) on delete set null);
    create table vote (review_id int references review);
    create table payment (customer_id int, year int) partition by list (year);
    create table payment_24 partition of payment (foreign key (customer_id) references customer) for values in (24);
    create table payment_25 partition of payment (foreign key (customer_id) references customer) for values in (25);
    insert into customer values (1, 'Ada@x.org', 3), (2, 'bo@x.org', 1), (3, 'cy@x.org', 2), (4, 'di@x.org', null);
    insert into orders values (10, 1), (11, 3), (12, 4);
    insert into item values (10), (10), (11), (12);
    insert into review values (1, 'ADA@x.org');
    insert into vote values (1);
    insert into payment values (1, 24), (1, 25), (2, 25), (4, 25)`),
);

test("dependents lists the keys that lead to a table, and counts the rows through cycles and partitions", async () => {
  const listed = (counts) =>
    [
      "1 customer(sponsor) cascade",
      "1 orders(customer_id) cascade",
      "1 payment(customer_id) no action",
      "1 review(email) set null",
      "2 item(order_id) no action",
    ].map((line, at) => `${line} ${counts[at] ?? null}`);
  expect(lines(await dependents("customer"))).toEqual(listed([]));
  for (const key of [1, '{"id":1}', { email: "ada@X.org" }]) {
    expect(lines(await dependents("customer", key))).toEqual(listed([3, 2, 3, 1, 3]));
  }
  expect(await dependents("customer", [{ id: 4 }, { id: 99 }])).toMatchObject({ matched: 1 });
  expect(await dependents("item")).toMatchObject({ rows: [], hint: expect.stringMatching(/No foreign key/) });
  for (const key of [{}, [], { nope: 1 }, "{"])
    expect(await dependents("customer", key)).toMatchObject({ error_code: "invalid_request" });
});

test("a count is null where the role can't see every row", async () => {
  const role = uniqueName("reader");
  await shop.db.client.query(`create role ${role} login password 'p'; grant usage on schema public to ${role};
    grant select on customer, orders, item, payment to ${role}; alter table orders enable row level security`);
  const dsn = dsnWith(shop.db.dsn, { username: role, password: "p" });
  const { stdout } = await afpsql(["--dsn-secret", dsn, "inspect", "dependents", "customer", "--key", "4"]);
  expect(JSON.parse(stdout).rows.map(({ row_count }) => row_count)).toEqual([0, null, 1, null, null]);
});

test("a blocked delete names every table that blocks it", async () => {
  const payment = { table: "public.payment", columns: ["customer_id"], row_count: 3 };
  const blocked = await shop.preview("delete from customer where id = 1");
  expect(blocked).toMatchObject({ sqlstate: "23503", blockers: [payment, { table: "public.item", row_count: 3 }] });
  expect(blocked.hint).toMatch(/3 rows of public.payment \(customer_id\), 3 rows of public.item/);
  const script = "delete from item; delete from payment where year = 24; delete from customer where id = 1";
  expect(await shop.send({ code: "preview", script })).toMatchObject({ blockers: [{ ...payment, row_count: 2 }] });
});
