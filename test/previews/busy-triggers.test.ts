// What an approval covers while others write too, and triggers that would write after the check.
import { beforeEach, expect, test } from "vitest";
import { failure, usePreviews, warningsOf } from "./oracle.ts";
import { approve, policyOf, trigger } from "./oversight.ts";

const shop = usePreviews();
const run = (sql) => shop.db.client.query(sql);
const PAY = "insert into payments (amount) values (0.25)";

beforeEach(() =>
  shop.load(`
    create table accounts (id int primary key, balance numeric, rate int, touched timestamptz);
    create table payments (id serial primary key, amount numeric);
    insert into accounts values (1, -0.10, 1);
    ${trigger(
      "booked",
      "after insert on payments",
      "update accounts set balance = balance + new.amount * rate, touched = clock_timestamp(); return null",
    )}`),
);

async function approved() {
  const proposal = await shop.send({ code: "preview", sql: PAY, rehearse: true, permission: "write" });
  approve(proposal);
  return proposal;
}

test("a counter is held to the amount that was shown, wherever others have moved it", async () => {
  const proposal = await approved();
  expect(warningsOf(proposal)).toContain("counter");
  await run("insert into payments (amount) values (100)");
  expect(await shop.apply(proposal), shop.line).toMatchObject({ code: "receipt" });
  expect(await shop.db.value("select balance::text from accounts")).toBe("100.15");
});

test("another amount needs another approval", async () => {
  const proposal = await approved();
  await run("update accounts set rate = 1000");
  expect(await shop.apply(proposal)).toMatchObject(failure("approval_required"));
  expect(await shop.db.value("select balance::text from accounts")).toBe("-0.10");
});

test("a deferred trigger can't put a write off until the commit", async () => {
  const deferred = (name, table, body) =>
    trigger(name, `after insert on ${table} initially deferred`, `${body}; return null`).replace(
      "create trigger",
      "create constraint trigger",
    );
  await run(`create table jobs (id int);
    ${deferred("queued", "payments", "set constraints all deferred; insert into jobs values (1)")}
    ${deferred("wiped", "jobs", "delete from accounts")}`);
  const original = await shop.dump();
  const { proposal } = await shop.preview(PAY);
  const policy = policyOf({ insert: '"allow"', update: '"allow"', delete: '"deny"' });
  const frame = await shop.send({ code: "apply", proposal, permission: "write", ...policy });
  expect(frame).toMatchObject(failure("unsupported_statement"));
  expect(await shop.dump()).toEqual(original);
});
