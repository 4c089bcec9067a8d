import { beforeEach, expect, test } from "vitest";
import { failure, reachOf, usePreviews } from "./oracle.ts";

const shop = usePreviews();
const run = (sql) => shop.db.client.query(sql);
const rehearse = (sql, rest = {}) => shop.preview(sql, { rehearse: true, permission: "write", ...rest });

beforeEach(() =>
  shop.load(`
    create table item (id int primary key, name text unique, price int, grid int[], at point);
    create table part (id int primary key, item_id int references item on delete cascade);
    create table rate (factor int);
    create sequence tickets;
    insert into item values (1, 'a', 10, '{{1,2},{3,4}}', '(1,2)'), (2, 'b', 20, null, null);
    insert into part values (1, 1);
    insert into rate values (2);
    create view cheap as select id, name, price as cost from item where price < 15 with check option;
    create view named as select id, upper(name) as name from item;
    create function add_named() returns trigger language plpgsql as $$
      begin insert into item (id, name) values (new.id, lower(new.name)); return new; end $$;
    create trigger adds instead of insert on named for each row execute function add_named();
    create function fix_it(wanted int) returns void language sql as $$
      update item set price = price * (select factor from rate) where id = wanted; insert into part values (9, wanted) $$;
    create procedure clear() language sql as 'delete from item where id = 1';`),
);

test.each([
  ["update cheap set cost = cost + 1", { table: "public.item", operation: "update", row_count: 1, columns: ["price"] }],
  ["delete from cheap", { operation: "delete", cascades: [{ table: "public.part", action: "cascade" }] }],
  ["delete from cheap where false", { table: "public.cheap", row_count: 0 }],
  ["insert into named values (3, 'C')", { table: "public.item", operation: "insert", row_count: 1 }],
  ["update item set grid[2][1] = 9, at[0] = 5 where id = 1", { columns: ["grid", "at"] }],
  ["select fix_it(2)", { writes: [{ table: "public.item" }, { table: "public.part", operation: "insert" }] }],
  ["call clear()", { table: "public.item", operation: "delete", row_count: 1 }],
])("%s", async (sql, effect) => {
  expect(await shop.preview(sql)).toMatchObject({
    ...failure("unsupported_statement"),
    hint: expect.stringContaining("rehearse"),
  });
  expect((await shop.agrees(sql, { rehearse: true })).effect).toMatchObject({ ...effect, complete: true });
});

test("a statement that fails gives PostgreSQL's error", () =>
  shop.agrees("update cheap set cost = 99", { rehearse: true }));

test("an upsert stores what its trigger makes of the row", async () => {
  await run(`create function lowers() returns trigger language plpgsql as $$
      begin select lower(new.name) into new.name; return new; end $$;
    create trigger lowers before insert on item for each row execute function lowers()`);
  const sql = "insert into item values (7, $1, 1), (8, 'N', 2) on conflict (name) do update set price = excluded.price";
  const { effect } = await shop.agrees(sql, { params: ["A"], rehearse: true });
  expect(effect).toMatchObject({ operation: "upsert", row_count: 2, writes: [{ row_count: 1 }, { row_count: 1 }] });
});

test("an undo removes a function's rows, and leaves an audit trail", async () => {
  await run(`create table audit (item_id int, at timestamptz default clock_timestamp());
    create function audits() returns trigger language plpgsql as $$
      begin insert into audit values (new.id); return new; end $$;
    create trigger audits after update on item for each row execute function audits()`);
  const frame = await rehearse("select fix_it(2)");
  expect(reachOf(frame)).toEqual(["audit trigger 1", "part insert 1"]);
  await shop.restore(await shop.apply(frame));
  expect(await shop.dump()).toMatchObject({ part: ["(1,1)"], audit: { length: 2 } });
});

test.each([
  ["select fix_it(2)", "update rate set factor = 3"],
  ["update cheap set cost = 1", "insert into item values (3, 'c', 2)"],
  ["update cheap set cost = 1", "update item set price = 11 where id = 1"],
  ["call clear()", "insert into part values (2, 1)"],
])("%s is not kept after %s", async (sql, change) => {
  const frame = await rehearse(sql);
  await run(change);
  const before = await shop.dump();
  const refusal = await shop.apply(frame);
  expect(refusal).toMatchObject(failure("state_changed"));
  expect(await shop.dump()).toEqual(before);
  expect(await shop.apply(refusal)).toMatchObject({ code: "receipt" });
});

test.each([
  ["perform setval('tickets', 50)", "write_refused"],
  ["perform pg_advisory_lock(1)", "write_refused"],
  ["truncate part", "unsupported_statement"],
  ["create temp table scratch (); grant select on item to public", "unsupported_statement"],
])("a function is refused if it would %s", async (body, code) => {
  await run(
    `create function odd() returns void language plpgsql as $$ begin update item set price = 0; ${body}; end $$`,
  );
  expect(await rehearse("select odd()")).toMatchObject(failure(code));
  expect(await shop.db.rows("select last_value::int from tickets")).toEqual([{ last_value: 1 }]);
});

test("a statement that writes nothing is no proposal", async () => {
  expect(await rehearse("select lower('A')")).toMatchObject(failure("unsupported_statement"));
});
