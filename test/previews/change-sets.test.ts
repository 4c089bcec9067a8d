import { beforeEach, expect, test } from "vitest";
import { failure, reachOf, usePreviews, warningsOf } from "./oracle.ts";

const shop = usePreviews();
const run = (sql) => shop.db.client.query(sql);
const REHEARSE = { rehearse: true, permission: "write" };
const preview = (script, rest = {}) => shop.send({ code: "preview", script, ...rest });

beforeEach(() =>
  shop.load(`
    create table customer (id int primary key, code text unique, credit int default 0);
    create table rental (id int primary key, customer_id int not null references customer, price int);
    create table note (id serial primary key, customer_id int references customer on delete cascade, body text);
    create table late (id int primary key, customer_id int references customer deferrable initially deferred);
    create view prices as select sum(price) as total from rental;
    insert into customer values (1, 'a', 10), (2, 'b', 20), (3, 'c', 30);
    insert into rental values (1, 1, 5), (2, 2, 6), (3, 2, 7);
    insert into note (customer_id, body) values (2, 'x'), (3, 'y');`),
);

const MERGE = `update rental set customer_id = 1 where customer_id = 2;
  update note set customer_id = 1 where customer_id = 2;
  delete from customer where id = 2`;

test("two customers are merged by one proposal, made by reading", async () => {
  const frame = await shop.agrees(MERGE, { isScript: true });
  expect(frame.effect).toMatchObject({ table: "public.rental", row_count: 2, complete: true, warnings: [] });
  expect(reachOf(frame)).toEqual(["customer delete 1", "note update 1"]);
  expect(frame.detail.rows.map(({ table }) => table)).toEqual([undefined, undefined, "public.note", "public.customer"]);
});

test.each([
  "insert into customer values (4, 'd'); insert into rental values (4, 4, 1); insert into rental values (5, 4, 1)",
  "update customer set credit = credit - 5 where id = 1; update customer set credit = credit + 5 where id = 2",
  "update rental set customer_id = 3 where customer_id = 1; update rental set customer_id = 3 where customer_id = 2",
  "delete from rental where customer_id = 2; delete from customer where id = 2; insert into customer values (4, 'b', 0)",
  "delete from customer where id = 3; insert into customer values (3, 'c', 30); insert into note values (7, 3, 'n')",
  "delete from customer where id = 3; insert into customer values (3, 'new'), (4, 'd')",
  "delete from customer where id = 3; update customer set code = 'c' where id = 1",
  "insert into customer values (4, 'd'); delete from customer where id = 3",
  "update rental set price = 0 where id = 9; update customer c set credit = 1 from note n where n.customer_id = c.id",
  "delete from customer where id = 2; update rental set customer_id = 1",
  "insert into customer values (4, 'd'); insert into customer values (5, 'd')",
  "delete from customer where id = 3; insert into rental values (4, 3, 1)",
  "update customer set code = 'b' where id = 1; update customer set code = 'z' where id = 2",
])("by reading: %s", async (script) => {
  const frame = await shop.agrees(script, { isScript: true });
  if (frame.effect) expect(warningsOf(frame)).toEqual([]);
  else expect(frame).toMatchObject({ statement: expect.any(Number), line: 1 });
});

test.each([
  "update rental set price = 9; update customer c set credit = (select sum(price) from rental where customer_id = c.id)",
  "update rental set price = 9; update customer set credit = (select total from prices)",
  "update customer set credit = 1 where id = 1; update customer set credit = credit + 1 where id = 1",
  "update customer set credit = 99 where id = 3; delete from customer where credit = 99",
  "insert into customer values (4, 'd'); update customer set credit = 7 where id > 2",
  "update note set body = 'z'; delete from customer where id = 3",
  "update note set customer_id = 3 where id = 1; delete from customer where id = 3",
  "insert into rental values (4, 3, 1); delete from customer where id = 3",
  "insert into late values (1, 4); insert into customer values (4, 'd')",
])("by rehearsal: %s", async (script) => {
  expect(await preview(script)).toMatchObject({
    ...failure("unsupported_statement"),
    hint: expect.stringContaining("rehearse"),
  });
  await shop.agrees(script, { isScript: true, rehearse: true });
});

test("a cascade into a row whose key an earlier statement changed needs a rehearsal", async () => {
  await run(`create table box (id int primary key, code text references customer (code) on update cascade);
    create table item (box_id int references box on update cascade);
    insert into box values (1, 'a');
    insert into item values (1)`);
  const script = "update box set id = 2; update customer set code = 'z' where id = 1";
  expect(await preview(script)).toMatchObject({ ...failure("unsupported_statement"), rehearsable: true });
  await shop.agrees(script, { isScript: true, rehearse: true });
});

test.each(["int check (price <= top_credit())", "capped"])("a check sees the earlier statements: %s", async (type) => {
  await run(`create function top_credit() returns int stable return (select max(credit) from customer);
    create domain capped as int check (value <= top_credit());
    create table offer (id int primary key, price ${type})`);
  const script = "update customer set credit = 99 where id = 1; insert into offer values (1, 50)";
  expect(await preview(script)).toMatchObject({ ...failure("unsupported_statement"), rehearsable: true });
  expect(await preview("update rental set price = 0; insert into offer values (1, 5)")).toMatchObject({
    code: "proposal",
  });
});

test("a rehearsal shows each row once, from its first values to its last", async () => {
  const frame = await preview(
    `update customer set credit = 1 where id = 1; update customer set credit = credit + 1, code = 'q' where id = 1;
     insert into customer values (4, 'd'); delete from customer where id = 4`,
    REHEARSE,
  );
  expect(frame.effect).toMatchObject({ row_count: 1, cascades: [], complete: true });
  expect(frame.detail.rows).toMatchObject([
    { key: { id: 1 }, before: { credit: 10 }, after: { code: "q", credit: 2 } },
  ]);
});

test.each([
  ["a moved row is edited", "update rental set price = 0 where id = 3"],
  ["a row comes to block the delete", "insert into rental values (4, 2, 1)"],
  ["a row is attached to the cascade", "insert into note (customer_id) values (2)"],
])("nothing is written if %s", async (_, change) => {
  const frame = await preview(MERGE);
  await run(change);
  const before = await shop.dump();
  expect(await shop.apply(frame)).toMatchObject(failure("state_changed"));
  expect(await shop.dump()).toEqual(before);
});

test("what any of the statements read is checked again", async () => {
  const frame = await preview(`update note set body = 'z' where id = 1;
    update customer set credit = 0 where id in (select customer_id from rental where price = 5)`);
  await run("update rental set price = 4 where id = 1");
  expect(await shop.apply(frame)).toMatchObject(failure("state_changed"));
});

test("the limit on rows holds for all statements together", async () => {
  expect(await preview(MERGE, { max_rows: 3 })).toMatchObject(failure("too_many_rows"));
  const twice = "update rental set price = 1; update rental set price = price + 1";
  expect(await preview(twice, { ...REHEARSE, max_rows: 2 })).toMatchObject(failure("too_many_rows"));
});

test("an error has its place, and other kinds of statement run nothing", async () => {
  const script = "update customer set credit = 1;\nupdate customer set credit = 1 / (credit - 1)";
  expect(await preview(script, REHEARSE)).toMatchObject({ sqlstate: "22012", statement: 2, line: 2 });
  expect(await preview("delete from note;\ndelete from nothing", REHEARSE)).toMatchObject({
    sqlstate: "42P01",
    line: 2,
  });
  for (const other of ["truncate note", "set role none", "do $$ begin end $$", "select 1 into t"]) {
    expect(await preview(`delete from note; ${other}`, REHEARSE)).toMatchObject({
      ...failure("unsupported_statement"),
      statement: 2,
    });
  }
});
