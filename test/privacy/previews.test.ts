import { readFileSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "vitest";
import { approve, policyOf, trigger } from "../previews/oversight.ts";
import { tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { openSession, outcomeOf, PRIVATE, ROWS, RULES, SHOP, WRITE } from "./write-support.ts";

const db = useDatabase();
let agent;
beforeEach(async () => {
  await db.rows(`drop schema public cascade; create schema public; ${SHOP} ${ROWS}`);
  agent = openSession(db.dsn);
});
afterEach(() => expect(agent.said.join("\n")).not.toMatch(PRIVATE));

const everything = () =>
  db.value(
    `select json_build_array(${["users", "orders", "sessions", "coupons"].map((table) => `array(select to_jsonb(t) - 'changed_at' from ${table} t order by 1)`)})`,
  );

test("a delete with cascades shows a read's pseudonyms, and its undo restores the real values", async () => {
  const [before, [row]] = [await everything(), await agent.read("select * from users where id = 3")];
  const proposal = await agent.preview("delete from users where email = $1 returning *", { params: [row.email] });
  expect(proposal.detail.rows).toEqual([{ key: { id: 3 }, label: null, before: row, after: null }]);
  expect(proposal.effect.cascades.map(({ table }) => table)).toEqual(["public.orders"]);
  const cards = await agent.read("select card from orders where user_id = 3");
  const shown = await agent.send("show", proposal);
  expect(shown.detail.rows.slice(1).map(({ before: { card } }) => ({ card }))).toEqual(cards);

  const receipt = await agent.apply(proposal);
  expect(await db.value("select count(*)::int from sessions where user_id = 3")).toBe(0);
  expect(await agent.apply(await agent.undo(receipt))).toMatchObject({ code: "receipt" });
  expect(await everything()).toEqual(before);
});

test("hidden cascades have a ceiling of their own, and passing it names no hidden table", async () => {
  await db.rows("insert into sessions (user_id, token) select 3, 'SECRET' from generate_series(1, 100010)");
  expect(await agent.preview("delete from users where id = 3")).toMatchObject({ error_code: "too_many_rows" });
  expect(await agent.preview("delete from users where id = 4")).toMatchObject({ code: "proposal" });
  // Only with the visible rows would these pass it.
  await db.rows(`delete from sessions where id > 100000;
    insert into orders (user_id) select 3 from generate_series(1, 50)`);
  expect(await agent.preview("delete from users where id = 3")).toMatchObject({ code: "proposal" });
});

test("a masked key is a pseudonym in details, receipts, conflicts and the history", async () => {
  const [{ code }, other] = await agent.read("select code from coupons");
  const receipt = await agent.apply(await agent.preview(`update coupons set used = true where code = '${code}'`));
  expect(receipt.keys).toEqual([{ code }]);
  const found = await agent.send("history", { table: "coupons", key: { code } });
  expect(found.rows.map(({ event }) => event)).toEqual(["applied", "proposed"]);

  const stale = await agent.preview(`delete from coupons where code = '${other.code}'`);
  await db.rows("update coupons set used = true");
  expect(await agent.apply(stale)).toMatchObject({ error_code: "state_changed", rows: [{ key: other }] });

  const guess = { code: "SECRET code 1" };
  expect(outcomeOf(await agent.send("history", { table: "coupons", key: guess }))).toBe("privacy_refused");
  for (const session of [agent, openSession(db.dsn, "")])
    expect((await session.send("history", { key: guess })).rows).toEqual([]);
});

test("a long value has the pseudonym of all of it", async () => {
  await db.rows("update users set name = repeat(name, 5000), ssn = repeat(ssn, 5000)");
  const { detail } = await agent.preview("delete from users");
  expect(detail.truncated).toBe(false);
  expect(detail.rows.map(({ before }) => before)).toEqual(await agent.read("select * from users"));
});

test("a supplied value gets no verdict, and is applied only with an approval", async () => {
  await db.rows("create unique index on orders (card) where id < 3");
  const real = await db.value("select card from orders where id = 2");
  const [right, wrong] = [
    await agent.preview("update orders set card = $1 where id = 1", { params: [real] }),
    await agent.preview("update orders set card = $1 where id = 1", { params: ["4111"] }),
  ];
  expect([right.effect, right.detail]).toEqual([wrong.effect, wrong.detail]);
  expect(right.detail.rows[0]).toMatchObject({ after: {}, deferred: ["card"] });
  for (const each of [right, wrong]) expect(outcomeOf(await agent.apply(each))).toBe("approval_required");
  for (const name of ["pending", "history"]) await agent.send(name);
  expect((await agent.send("show", right)).detail.rows[0].after).toEqual({});

  await approve(wrong);
  expect(outcomeOf(await agent.apply(wrong))).toBe("receipt");
  expect(await db.value("select card from orders where id = 1")).toBe("4111");
});

test.each([
  ["update users set name = 'Ada' where id = 1", { rehearse: true }],
  ["insert into coupons values ('x') on conflict do nothing", {}],
  [
    "with new as (update users set email = 'Ada' where id = 1 returning email) delete from users where name in (table new)",
    {},
  ],
  ["update users set status = name", {}],
  ["insert into notes (body) select email::text from users", {}],
  ["delete from users where name like 'A%'", {}],
])("refuses to preview %s", async (sql, inputs) => {
  expect(outcomeOf(await agent.preview(sql, inputs))).toBe("privacy_refused");
});

test("rehearsals, change sets, batches and inputs", async () => {
  await db.rows(`create table log (id serial primary key, user_id int, card text);
    ${trigger("logged", "after update on orders", "insert into log (user_id, card) values (new.user_id, old.card); return null")}`);
  expect(outcomeOf(await agent.preview("update orders set total = 0 where id = 1"))).toBe("privacy_refused");
  agent = openSession(db.dsn, RULES.replace('"orders.card"', '"*.card"'));
  const [{ card }] = await agent.read("select card from orders where id = 1");
  const rehearsed = await agent.preview("update orders set total = 0 where id = 1", { rehearse: true });
  expect(rehearsed.detail.rows[1]).toMatchObject({ table: "public.log", after: { card } });
  expect(outcomeOf(await agent.apply(rehearsed))).toBe("receipt");

  const text = `update users set visits = 1 where id in (select user_id from orders where card = '${card}'); delete from coupons;`;
  const set = await agent.send("preview", { sql_file: [{ text, path: "set.sql" }] });
  expect(await agent.apply(set)).toMatchObject({ row_count: 5 });

  const ids = tempFile("ids.csv", "id\n1\n2\n");
  const fromFile = await agent.preview("update users set status = 'x' from ids where ids.id = users.id", {
    input: [`ids(id int)=${ids}`],
  });
  expect(await agent.apply(fromFile)).toMatchObject({ row_count: 2 });

  const before = await everything();
  const batches = await agent.preview("delete from users where name is not null", { in_batches: 5 });
  await approve(batches);
  const receipt = await agent.apply(batches);
  expect(receipt.row_count).toBe(12);
  await agent.send("show", { proposal: receipt.receipt });
  const undo = await agent.undo(receipt);
  expect(outcomeOf(await agent.apply(undo))).toBe("approval_required");
  await approve(undo);
  await agent.apply(undo);
  expect(await everything()).toEqual(before);
});

test("a record keeps its rules, and one made without any is shown under the reader's", async () => {
  const plain = openSession(db.dsn, "");
  const out = tempFile("proposal.json", "");
  const [{ name }] = await agent.read("select name from users where id = 1");
  const ruled = await agent.preview(
    `delete from users u where name = '${name}' and exists (select from orders where user_id = u.id)`,
    { out },
  );
  const receipt = await plain.apply({ proposal: out });
  expect(receipt.row_count).toBe(3);
  for (const proposal of [ruled.proposal, receipt.receipt]) await plain.send("show", { proposal });
  expect(outcomeOf(await plain.apply(await plain.undo(receipt)))).toBe("receipt");
  expect([readFileSync(out, "utf8"), ...plain.said].join()).not.toMatch(PRIVATE);

  const open = await plain.apply(
    await plain.preview("update users set name = 'SECRET new', ssn = null where email = 'SECRET2@example.com'", {
      intent: "for SECRET2",
    }),
  );
  const shown = await agent.send("show", { proposal: open.receipt });
  expect(shown.detail.rows[0].after).toMatchObject((await agent.read("select name from users where id = 2"))[0]);
  expect(outcomeOf(await agent.apply(await agent.undo(open)))).toBe("receipt");
  expect(await db.value("select ssn from users where id = 2")).toBe("SECRET ssn 2");
  const hidden = await plain.preview("delete from sessions");
  expect(outcomeOf(await agent.send("show", hidden))).toBe("invalid_request");
  await agent.send("history");
});

test("a policy judges hidden rows too, and its reason doesn't tell of them", async () => {
  const source = `({ effect }) => ({ decision: effect.cascades.length > 1 ? "deny" : "allow", because: JSON.stringify(effect) })`;
  const policy = tempFile("policy.js", `export default { "postgres.delete": ${source} }`);
  const apply = async ({ proposal }) => outcomeOf(await agent.send("apply", { proposal, policy }, WRITE));
  await db.rows("delete from sessions where user_id = 3");
  const [withRows, without] = [
    await agent.preview("delete from users where id = 2"),
    await agent.preview("delete from users where id = 3"),
  ];
  for (const each of [withRows, without]) {
    expect(await apply(each)).toBe("approval_required");
    await approve(each);
  }
  expect([await apply(withRows), await apply(without)]).toEqual(["policy_denied", "receipt"]);
  await agent.send("show", withRows);
  const lenient = policyOf({ delete: '"allow"' });
  const { proposal } = await agent.preview("delete from users where id = 4");
  expect(outcomeOf(await agent.send("apply", { proposal, ...lenient }, WRITE))).toBe("receipt");
});

test("a probe doesn't show which rows of its own table it reaches", async () => {
  await db.rows("alter table users add boss int references users on delete set null; update users set boss = 1");
  agent = openSession(db.dsn, RULES.replace('"users.ssn"', '"users.ssn", "users.boss"'));
  for (const in_batches of [undefined, 5]) {
    const shown = await agent.send("show", await agent.preview("delete from users where id = 1", { in_batches }));
    expect(shown.detail.rows.map(({ key }) => key)).toEqual([{ id: 1 }]);
  }
});

test("a pseudonym that was parked in a clear column replaces no value", async () => {
  const [{ name }] = await agent.read("select name from users where id = 1");
  await agent.write("update notes set body = $1", [name]);
  expect(await agent.preview("update users set name = (select min(body) from notes) where id = 2")).toMatchObject({
    error: expect.stringContaining("would store a pseudonym"),
  });
});

test("a change by its text is held to the same list", async () => {
  const inputs = policyOf({ update: '"allow"' });
  expect(outcomeOf(await agent.preview("alter table users rename name to open", inputs))).toBe("privacy_refused");
  const proposal = await agent.preview("alter table users add note text", inputs);
  await approve(proposal);
  expect(outcomeOf(await agent.apply(proposal))).toBe("receipt");
});

test("errors keep their cause and lose their values", async () => {
  expect(await agent.preview("update users set visits = -1 where id = 1")).toMatchObject({
    sqlstate: "23514",
    constraint: "users_visits_check",
  });
  expect(await agent.preview("update orders set user_id = 99")).toMatchObject({
    sqlstate: "23503",
    detail: expect.stringContaining("(99)"),
  });
  await db.rows(
    trigger("guard", "before update on users", "raise exception 'not for %', old.name using errcode = '23514'"),
  );
  expect(outcomeOf(await agent.apply(await agent.preview("update users set visits = 1 where id = 1")))).not.toBe(
    "receipt",
  );
  expect(outcomeOf(await agent.preview("update users set visits = 1 where id = 1", { rehearse: true }))).toBe("23514");
});

test.each([undefined, 5])(
  "a later trigger can't copy what an undo restores, with batches of %s",
  async (in_batches) => {
    const receipt = await agent.apply(await agent.preview("delete from orders where id = 1", { in_batches }));
    await db.rows(trigger("copy", "after insert on orders", "insert into notes (body) values (new.card); return null"));
    expect(outcomeOf(await agent.undo(receipt))).toBe("privacy_refused");
  },
);

test("an undo doesn't weigh the value that it restores against a guess that was stored since", async () => {
  const receipt = await agent.apply(await agent.preview("update users set salary = null where id = 1"));
  for (const cap of [5, 900000]) {
    await agent.write(`update users set salary = null, cap = ${cap} where id = 1`);
    expect(outcomeOf(await agent.apply(await agent.undo(receipt)))).toBe("approval_required");
  }
  const undo = await agent.undo(receipt);
  await approve(undo);
  await agent.apply(undo);
  expect(await db.value("select salary from users where id = 1")).toBe(770001);

  const deleted = await agent.apply(await agent.preview("delete from users where id = 2"));
  const body = "if new.salary > (select max(total) from orders) then raise exception 'no'; end if; return new";
  await db.rows(trigger("capped", "before insert on users", body));
  expect(outcomeOf(await agent.apply(await agent.undo(deleted)))).toBe("approval_required");
});

test("forget doesn't tell which guesses were right", async () => {
  const { proposal } = await agent.preview("delete from users where id = 1");
  const tries = [];
  for (const guess of ["770001", "123456"])
    tries.push(
      await agent.preview(`delete from notes where body = 'salary' or body = '${guess}' or body = 'SECRET name 1'`),
    );
  await agent.send("forget", { proposal });
  for (const each of tries) expect((await agent.send("show", each)).status).toBe("proposed");
  agent.said.length = 0;
});
