// A row that is made and then changed is told from another session's, while others commit and roll back all the time.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { connect, useOwnServer } from "../support/database.ts";
import { usePreviews } from "./oracle.ts";
import { byTriggers, trigger } from "./oversight.ts";

const server = await useOwnServer();
const shop = usePreviews();
const run = (sql) => shop.db.client.query(sql);
const PAY = "insert into payments (amount) values (1), (2), (3)";
const UPSERT =
  "insert into totals values (1, new.amount) on conflict (day) do update set sum = totals.sum + new.amount";

// The pause makes sure that other transactions end while the apply runs.
const onPayment = (body) =>
  run(trigger("summed", "after insert on payments", `${body}; perform pg_sleep(0.01); return null`));

let stop;
beforeAll(async () => {
  const other = await connect(server.dsn);
  const ended = other
    .query(`do $$ begin loop
      perform pg_current_xact_id(); commit; perform pg_current_xact_id(); rollback; perform pg_sleep(0.001);
    end loop; end $$`)
    .catch(() => other.end());
  stop = () => run(`select pg_cancel_backend(${other.processID})`).then(() => ended);
});
afterAll(() => stop());

beforeEach(() =>
  shop.load(`
    create table accounts (id int primary key, balance numeric);
    create table payments (id serial primary key, account int references accounts on delete cascade, amount numeric);
    create table totals (day int primary key, sum numeric);
    create table levels (level text);
    insert into accounts values (1, 6);
    insert into payments (account, amount) values (1, 1), (1, 2), (1, 3);`),
);

test("a row that an upsert makes is seen", async () => {
  await onPayment(UPSERT);
  const receipt = await shop.write(PAY);
  expect(receipt.effect.complete).toBe(true);
  expect(byTriggers(receipt)).toEqual(["totals insert 1"]);
});

test.each([
  "perform from accounts for no key update",
  "perform pg_advisory_xact_lock(1)",
  "execute 'select from accounts for ' || 'share'",
])("a trigger that locks by %s stays in READ COMMITTED", async (lock) => {
  await run(`create function take_turn() returns void language plpgsql as $$ begin ${lock}; end $$`);
  await onPayment(
    `perform take_turn(); ${UPSERT}; insert into levels values (current_setting('transaction_isolation'))`,
  );
  await shop.write(PAY);
  expect(await shop.db.value("select string_agg(distinct level, '') from levels")).toBe("read committed");
});

// Under a snapshot, the update would miss a row that another session had just made, and the payment would go uncounted.
test("so does one that catches a unique violation", async () => {
  await onPayment(`begin insert into totals values (1, 0); exception when unique_violation then end;
    update totals set sum = sum + 1; insert into levels values (current_setting('transaction_isolation'))`);
  await shop.write(PAY);
  expect(await shop.db.value("select string_agg(distinct level, '') from levels")).toBe("read committed");
});

test("an undo restores a row that a locking trigger then changes", async () => {
  await onPayment("perform from accounts for update; update accounts set balance = balance + new.amount");
  const original = await shop.dump();
  await shop.restore(await shop.write("delete from accounts"));
  expect(await shop.dump()).toEqual(original);
});
