// An undo ends where the write began, or writes nothing.
import { beforeEach, describe, expect, test } from "vitest";
import { failure, usePreviews, warningsOf } from "./oracle.ts";
import { approve, byTriggers, trigger } from "./oversight.ts";

const shop = usePreviews();
const run = (sql) => shop.db.client.query(sql);
const rehearsedUndo = ({ receipt }) => shop.send({ code: "undo", receipt, permission: "write" });

const COUNTER = trigger(
  "counted",
  "after insert or delete on comments",
  `update posts set comments_count = comments_count + case tg_op when 'INSERT' then 1 else -1 end
    where id = coalesce(new.post_id, old.post_id); return null`,
);
const SEED_CREDIT = trigger(
  "credited",
  "after insert on users",
  "insert into credits (user_id, n) values (new.id, 10); return null",
);
const SEED_PROFILE = trigger(
  "profiled",
  "after insert on users",
  "insert into profiles values (new.id, ''); return null",
);
const HASH = (when) => trigger("hashed", `before ${when} on users`, "new.pw := md5(new.pw); return new");

beforeEach(() =>
  shop.load(`
    create table users (id int primary key, pw text, deleted_at timestamptz, seen_at timestamptz default '2020-01-01');
    create table credits (id serial primary key, user_id int references users on delete cascade, n int);
    create table profiles (user_id int primary key references users on delete cascade, bio text);
    create table badges (user_id int references users);
    create table posts (id int primary key, comments_count int);
    create table comments (id int primary key, post_id int references posts on delete cascade);
    create table audit (what text);
    insert into users values (1, 'secret'), (2, 'other');
    insert into credits (user_id, n) values (1, 3);
    insert into profiles values (1, 'hello');
    insert into posts values (1, 3), (2, 0);
    insert into comments values (1, 1), (2, 1), (3, 1);`),
);

describe.each([
  ["by reading", (receipt) => shop.undo(receipt)],
  ["with a rehearsal", rehearsedUndo],
])("proposed %s, an undo is exact", (_, undo) => {
  test.each([
    ["a counter", COUNTER, "delete from posts where id = 1"],
    ["a counter that the write moved", COUNTER, "delete from comments where id < 3"],
    ["a counter that an insert moved", COUNTER, "insert into comments values (4, 2)"],
    ["a seeded row", SEED_CREDIT, "delete from users where id = 1"],
    ["a seeded row with the same key", SEED_PROFILE, "delete from users where id = 1"],
    ["rows that an insert seeded", SEED_CREDIT + SEED_PROFILE, "insert into users values (3)"],
    [
      "a seeded row that doesn't cascade",
      trigger("badged", "after insert on users", "insert into badges values (new.id); return null"),
      "insert into users values (3)",
    ],
    [
      "a soft delete by a trigger",
      trigger("soft", "before delete on users", "update users set deleted_at = now() where id = old.id; return null"),
      "delete from users where id = 2",
    ],
    [
      "a soft delete by a rule",
      "create rule soft as on delete to users do instead update users set deleted_at = now() where id = old.id",
      "delete from users where id = 2",
    ],
    ["a hash on insert", HASH("insert"), "delete from users where id = 1"],
    [
      "a stamp on insert",
      trigger("stamp", "before insert on users", "new.seen_at := now(); return new"),
      "delete from users",
    ],
    [
      "a total that only the undo moves",
      trigger("totalled", "after insert on users", "update posts set comments_count = comments_count + 1; return null"),
      "delete from users where id = 2",
    ],
    [
      "inheritance",
      `create table vehicles (id int primary key); create table trucks (payload int) inherits (vehicles);
        insert into vehicles values (1); insert into trucks values (2, 900)`,
      "delete from vehicles",
    ],
    [
      "inheritance, in a trigger",
      `create table vehicles (id int primary key); create table trucks (payload int) inherits (vehicles);
        insert into vehicles values (1); insert into trucks values (2, 900);
        ${trigger("scrap", "after delete on users", "delete from vehicles; return null")}`,
      "delete from users where id = 2",
    ],
    [
      "a move between partitions",
      `create table pay (id int, year int, n int, primary key (id, year)) partition by list (year);
        create table pay_24 partition of pay for values in (24); create table pay_25 partition of pay for values in (25);
        insert into pay values (1, 24, 5), (2, 24, 6); ${trigger("idle", "after update on pay", "return null")}`,
      "update pay set year = 25",
    ],
  ])("through %s", async (_, setup, sql) => {
    await run(setup);
    const original = await shop.dump();
    const receipt = await shop.write(sql);
    expect(await shop.dump()).not.toEqual(original);
    const proposal = await undo(receipt);
    expect(await shop.apply(proposal), shop.line).toMatchObject({ code: "receipt" });
    expect(await shop.dump()).toEqual(original);
  });
});

test("a soft delete is recorded as the update that it is", async () => {
  await run(
    trigger("soft", "before delete on users", "update users set deleted_at = now() where id = old.id; return null"),
  );
  const receipt = await shop.write("delete from users where id = 1");
  expect(receipt.effect).toMatchObject({ operation: "delete", row_count: 0, cascades: [{ columns: ["deleted_at"] }] });
  expect(byTriggers(receipt)).toEqual(["users update 1"]);
});

test("a hash on every write is warned of, and its undo writes nothing", async () => {
  await run(HASH("insert or update"));
  const proposal = await shop.preview("delete from users where id = 1");
  expect(warningsOf(proposal)).toEqual(["may_not_undo"]);
  const receipt = await shop.apply(proposal);
  const deleted = await shop.dump();
  const refusal = { ...failure("unsupported_statement"), error: expect.stringContaining("pw of public.users") };
  expect(await rehearsedUndo(receipt)).toMatchObject(refusal);
  expect(await shop.apply(await shop.undo(receipt))).toMatchObject(refusal);
  expect(await shop.dump()).toEqual(deleted);
});

test("appended rows stay, and are named", async () => {
  await run(trigger("logged", "after insert or delete on users", "insert into audit values (tg_op); return null"));
  const undo = await rehearsedUndo(await shop.write("delete from users where id = 1"));
  expect(undo.effect.warnings).toContainEqual({
    code: "not_restored",
    message: expect.stringContaining("public.audit"),
  });
  expect(undo.effect.complete).toBe(true);
  expect((await shop.dump()).users).toHaveLength(1);
  approve(undo);
  expect(byTriggers(await shop.apply(undo))).toEqual(["audit insert 1"]);
  expect((await shop.dump()).audit).toEqual(["(DELETE)", "(INSERT)"]);
});

test("a stamp that no write can keep off is named, whatever the trigger's wording", async () => {
  await run(
    trigger("stamp", "before update on users", "if true then select now() into new.seen_at; end if; return new"),
  );
  const undone = await shop.restore(await shop.write("update users set pw = 'x'"));
  expect(undone.effect.warnings).toContainEqual({ code: "not_restored", message: expect.stringContaining("seen_at") });
  expect(await shop.db.value("select pw from users where id = 1")).toBe("secret");
});

test("a trigger's row that has changed since stops the undo", async () => {
  await run(COUNTER);
  const receipt = await shop.write("delete from comments where id = 1");
  await run("insert into comments values (9, 1), (10, 1)");
  expect(await shop.undo(receipt)).toMatchObject(failure("state_changed"));
});

test("an undo can itself be undone", async () => {
  await run(COUNTER + SEED_CREDIT);
  const receipt = await shop.write("with gone as (delete from users where id = 1) delete from comments where id = 2");
  const written = await shop.dump();
  await shop.restore(await shop.restore(receipt));
  expect(await shop.dump()).toEqual(written);
});

test.each([
  ["hashes the row", "if pg_trigger_depth() = 1 then update users set pw = md5(pw) where id = new.id; end if"],
  ["refuses the row", "raise 'closed'"],
])("an AFTER trigger that %s is warned of", async (_, body) => {
  await run(trigger("late", "after insert or update on users", `${body}; return null`));
  const proposal = await shop.preview("delete from users where id = 1");
  expect(warningsOf(proposal)).toEqual(["may_not_undo"]);
  expect(await rehearsedUndo(await shop.apply(proposal))).toMatchObject(failure("unsupported_statement"));
});

test("rows whose triggers change each other are restored apart", async () => {
  await run(`create table cards (id int primary key, main bool); create unique index on cards (main) where main;
    insert into cards values (1, true), (2, false);
    ${trigger("one_main", "before update on cards", "update cards set main = false where main and new.main; return new")}`);
  const original = await shop.dump();
  await shop.restore(await shop.write("update cards set main = true where id = 2"));
  expect(await shop.dump()).toEqual(original);
});

test("the period of a row with a history is a stamp", async () => {
  await run(`create table prices (id int primary key, cents int, valid tstzrange);
    insert into prices values (1, 5, '[2020-01-01,)');
    ${trigger("versioned", "before update on prices", "new.valid := tstzrange(now(), null); return new")}`);
  const undone = await shop.restore(await shop.write("update prices set cents = 6"));
  expect(undone.effect.warnings).toContainEqual({ code: "not_restored", message: expect.stringContaining("valid") });
  expect(await shop.db.value("select cents from prices")).toBe(5);
});

test("a materialized view that a trigger refreshed is named in the refusal", async () => {
  await run(`create materialized view secrets as select id, pw from users; create unique index on secrets (id);
    ${trigger("refreshed", "after update on users", "refresh materialized view concurrently secrets; return null")}`);
  const refusal = { ...failure("unsupported_statement"), error: expect.stringContaining("public.secrets") };
  expect(await shop.undo(await shop.write("update users set pw = 'x' where id = 1"))).toMatchObject(refusal);
});
