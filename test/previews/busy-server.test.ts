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
const ENSURE = "begin insert into totals values (1, 0); exception when unique_violation then end";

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
  ["by itself", ENSURE],
  ["in a function", "perform ensure()"],
])(
  "a row that another session made is not taken for ours, where a trigger catches the conflict %s",
  async (_, ensure) => {
    await run(`create function ensure() returns void language plpgsql as $$ begin ${ENSURE}; end $$`);
    await onPayment(`${ensure}; update totals set sum = sum + new.amount`);
    const proposal = await shop.preview("insert into payments (amount) values (5)");
    const other = await connect(shop.db.dsn);
    await other.query("begin; insert into totals values (1, 100)");
    const applied = shop.apply(proposal);
    await expect.poll(() => shop.db.value("select count(*)::int from pg_locks where not granted")).toBe(1);
    await other.query("commit");
    await other.end();
    const receipt = await applied;
    expect(byTriggers(receipt)).toEqual(["totals update 1"]);
    await run("drop trigger summed on payments");
    await shop.restore(receipt);
    expect((await shop.dump()).totals).toEqual(["(1,100)"]);
  },
);

test("an undo restores a row that a trigger then changes, though it can catch errors", async () => {
  await onPayment("update accounts set balance = balance + new.amount; begin exception when others then end");
  const original = await shop.dump();
  await shop.restore(await shop.write("delete from accounts"));
  expect(await shop.dump()).toEqual(original);
});
