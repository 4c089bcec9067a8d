import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { queueOf } from "../../src/features/previews/approve.ts";
import { FolderStore } from "../../src/proposals/store/folder.ts";
import { usePreviews } from "../previews/oracle.ts";
import { policyOf } from "../previews/oversight.ts";
import { afpsql, home, tempFile } from "../support/afpsql.ts";
import { startProxy } from "../support/proxy.ts";
import { entriesOf, eventsOf, SHOP, STATE } from "./support.ts";

const shop = usePreviews();
const history = async (filter = {}) => (await shop.send({ code: "history", ...filter })).rows;
const proposalsOf = async (filter) => [...new Set((await history(filter)).map(({ proposal }) => proposal))];
const HOLD = policyOf({ update: '"admin_approval"', delete: '"deny"', insert: '"allow"' });

beforeEach(async () => {
  rmSync(join(STATE, "history"), { recursive: true, force: true });
  await shop.load(SHOP);
});

describe("history", () => {
  test("says when no entry names the table, with the near names that the caller may know", async () => {
    await shop.db.rows('create table "Invoice" (id int primary key)');
    await shop.preview('insert into "Invoice" values (1)');
    await shop.preview("update orders set status = 'paid' where id = 101");
    const hintOf = async (filter) => (await shop.send({ code: "history", ...filter })).hint;
    expect(await hintOf({ table: "invoice" })).toContain("Did you mean public.Invoice?");
    for (const form of ["--stream-rows", "--output=table"]) {
      const { stdout } = await afpsql(["history", "--table", "ordrs", form, "--dsn-secret", shop.db.dsn]);
      expect(stdout).toContain("Did you mean public.orders?");
    }
    expect(await hintOf({ table: "public.Invoice" })).toBeUndefined();
    expect(await hintOf({ table: "orders", until: "2001-01-01" })).toBeUndefined();

    for (const table of ["ordrs", "orders"]) {
      const args = ["history", "--table", table, "--hide-table", "orders", "--dsn-secret", shop.db.dsn];
      expect((await afpsql(args)).frame.hint).toBe(
        `No entry of the history names a table ${table}. Check its spelling and case.`,
      );
    }
  });

  test("names a partition's root, and doubts the spelling of no table that exists", async () => {
    await shop.db.rows(`create table events (id int primary key) partition by range (id);
      create table recent partition of events default partition by range (id);
      create table y2025 partition of recent default`);
    await shop.preview("insert into y2025 values (1)");
    const hintOf = async (table, ...flags) =>
      (await afpsql(["history", "--table", table, "--dsn-secret", shop.db.dsn, ...flags])).frame.hint;
    for (const table of ["y2025", "public.recent"]) expect(await hintOf(table)).toContain("Search for public.events.");
    expect(await hintOf("orders")).toBe("orders exists, but no entry of the history names it.");
    await shop.preview("update orders set status = 'paid' where id = 101");
    for (const hidden of ["events", "y2025"])
      expect(await hintOf("y2025", "--hide-table", hidden)).toMatch(/^No entry .* Check its spelling/);
  });

  test("connects for an unknown table only where it has entries, and does without an answer", async () => {
    const proxy = await startProxy(shop.db.dsn);
    const run = async (...args) => (await afpsql([...args, "--dsn-secret", proxy.dsn])).frame;
    await shop.preview("update orders set status = 'paid' where id = 101");
    expect((await run("history", "--table", "customer")).hint).toMatch(/^No entry/);
    await run("preview", "--sql", "update orders set status = 'paid' where id = 101");
    expect((await run("history", "--table", "customer")).hint).toMatch(/^customer exists/);
    await proxy.close();
    expect((await run("history", "--table", "customer")).hint).toMatch(/^No entry/);
  });

  test("takes a database's name before the schema's", async () => {
    const { proposal } = await shop.preview("update orders set status = 'paid' where id = 101");
    await shop.apply({ proposal });
    for (const key of [undefined, { id: 101 }]) {
      expect(await proposalsOf({ table: `${shop.db.name}.public.orders`, key })).toEqual([proposal]);
      expect(await proposalsOf({ table: "other.public.orders", key })).toEqual([]);
    }
  });

  test("has each step with who, why, where and the SQL, after the records are gone", async () => {
    const sql = "update orders set status = $1 where id = 101";
    const proposal = await shop.preview(sql, { params: ["paid"], intent: "Ticket 12" });
    await shop.apply(proposal, HOLD);
    const caller = { name: () => "ada", frontEnd: "cli" };
    const queue = await queueOf({ store: async () => new FolderStore(STATE), caller });
    await queue.decide(await queue.get(proposal.proposal), "approve", "Checked");
    const { receipt } = await shop.apply(proposal, HOLD);
    await shop.apply(proposal);
    for (const name of readdirSync(STATE).filter((name) => /^(prp|rcp)_/.test(name))) rmSync(join(STATE, name));

    const common = {
      sql,
      params: ["paid"],
      intent: "Ticket 12",
      tables: ["public.orders"],
      target: { database: shop.db.name },
    };
    expect(await entriesOf(shop, proposal)).toMatchObject([
      { ...common, event: "proposed", by: userInfo().username, via: "pipe", row_count: 1 },
      { ...common, event: "held", reason: "public.orders" },
      { ...common, event: "approved", by: "ada", reason: "Checked" },
      { ...common, event: "applied", receipt },
      { ...common, event: "refused", error_code: "already_applied" },
    ]);
    expect(await shop.send({ code: "show", receipt })).toMatchObject({ code: "receipt", status: "applied", sql });
  });

  test("has refusals, failures and a policy's answers", async () => {
    await shop.preview("update orders set status = 'x'", { max_rows: 2 });
    await shop.preview("update customer set email = 'same'");
    await shop.apply(await shop.preview("delete from orders where id = 101"), HOLD);
    await shop.apply(await shop.preview("insert into customer values (20)"), HOLD);
    const stale = await shop.preview("update orders set status = 'y' where id = 102");
    await shop.db.rows("update orders set status = 'z'");
    await shop.apply(stale);
    const steps = (await history()).reverse().map(({ event, error_code }) => `${event} ${error_code ?? ""}`.trim());
    expect(steps.filter((step) => step !== "proposed")).toEqual([
      "refused too_many_rows",
      "failed 23505",
      "denied policy_denied",
      "allowed",
      "applied",
      "failed state_changed",
    ]);
    expect((await history({ table: "public.orders" })).at(-1)).toMatchObject({ error_code: "too_many_rows" });
  });

  test("is searched by table, key and time", async () => {
    await shop.load(`${SHOP}; create table visit (id serial primary key);
      create table slot (at timestamptz, price numeric(5, 2), open bool, room uuid, primary key (at, price, open, room))`);
    const applied = async (sql) => (await shop.apply(await shop.preview(sql))).proposal;
    const room = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    const deleted = await applied("delete from customer where id in (3, 4)");
    const moved = await applied("update orders set id = 500 where id = 101");
    const drawn = await applied("insert into visit default values");
    const slot = await applied(`insert into slot values ('2025-03-05 08:00:00.5+01', 1.5, true, '${room}')`);

    expect(await proposalsOf({ table: "orders" })).toEqual([moved, deleted]);
    expect(await proposalsOf({ table: "other.orders" })).toEqual([]);
    expect(await proposalsOf({ table: "orders", key: { id: 104 } })).toEqual([deleted]);
    expect(await proposalsOf({ table: "orders", key: { id: 4 } })).toEqual([]);
    expect(await proposalsOf({ key: '{"id":"4"}' })).toEqual([deleted]);
    for (const key of [101, 500]) expect(await proposalsOf({ key })).toEqual([moved]);
    expect(await proposalsOf({ table: "visit", key: { id: 1 } })).toEqual([drawn]);
    const key = { at: "2025-03-05T09:00:00.500+02:00", price: 1.5, open: true, room: room.toUpperCase() };
    for (const each of [key, { room }]) expect(await proposalsOf({ key: each })).toEqual([slot]);
    expect(await proposalsOf({ key: { ...key, open: false } })).toEqual([]);

    const [{ at }] = await entriesOf(shop, { proposal: drawn });
    expect(await proposalsOf({ since: at })).toEqual([slot, drawn]);
    expect(await proposalsOf({ since: "1h", until: at })).toEqual([moved, deleted]);
    expect(await shop.send({ code: "history", inline_max_rows: 3 })).toMatchObject({ row_count: 3, truncated: true });
    for (const bad of [{ since: "2025-02-30" }, { since: "soon" }, { key: "{" }, { key: {} }, { key: [1] }]) {
      expect(await shop.send({ code: "history", ...bad })).toMatchObject({ error_code: "invalid_request" });
    }
  });

  test("passes over a line that was cut short, and refuses a newer format", async () => {
    const first = await shop.preview("delete from orders where id = 101");
    const file = join(
      STATE,
      "history",
      readdirSync(join(STATE, "history")).find((name) => name.includes("events")),
    );
    appendFileSync(file, '\n{"format":1,"at":"20');
    const second = await shop.preview("delete from orders where id = 102");
    expect(await proposalsOf()).toEqual([second.proposal, first.proposal]);
    appendFileSync(file, '\n{"format":2}\t{}');
    expect((await shop.send({ code: "history" })).error).toMatch(/has format 2/);
  });

  test("a journal keeps every line whole while another process appends and lines are overwritten", async () => {
    const store = new FolderStore(mkdtempSync(join(home, "journal-")));
    const journal = store.journal("events");
    await journal.append([{ text: "secret", tags: [] }]);
    const [name] = readdirSync(join(store.location, "history"));
    const rival = `for (let n = 0; n < 300; n++) fs.appendFileSync(process.argv[1], "\\nb" + "é".repeat(n * 40))`;
    const closed = once(spawn(process.execPath, ["-e", rival, join(store.location, "history", name)]), "close");
    for (let n = 0; n < 60; n++) {
      await journal.append([`a${"é".repeat(n === 7 ? 400_000 : n)}`, "secret"].map((text) => ({ text, tags: [] })));
      for await (const line of journal.read({ containing: ["secret"] })) await line.overwrite({ text: "c", tags: [] });
    }
    await closed;
    const lengths = { a: [], b: [], c: [] };
    for await (const { text } of journal.read()) lengths[text[0]].unshift(text.trimEnd().length - 1);
    const upTo = (count, length) => Array.from({ length: count }, (_, n) => length(n));
    expect(lengths).toEqual({
      a: upTo(60, (n) => (n === 7 ? 400_000 : n)),
      b: upTo(300, (n) => n * 40),
      c: upTo(61, () => 0),
    });
  });
});

test("pending lists a held proposal, show gives all of it, and deny ends it", async () => {
  await shop.db.rows("insert into orders select n, 1, 'open' from generate_series(200, 299) n");
  const proposal = await shop.preview("update orders set status = 'void'", { intent: "Tidy up" });
  const waiting = async () =>
    (await shop.send({ code: "pending" })).rows.filter((row) => row.proposal === proposal.proposal);
  expect(await waiting()).toEqual([]);
  await shop.apply(proposal, HOLD);
  expect(await waiting()).toMatchObject([{ intent: "Tidy up", because: "public.orders", row_count: 109 }]);
  const shown = await shop.send({ code: "show", proposal });
  expect(shown).toMatchObject({ status: "held", effect: proposal.effect, detail: { truncated: false } });
  expect(shown.detail.rows).toHaveLength(109);

  expect(await shop.send({ code: "deny", proposal, reason: "Too many" })).toMatchObject({ code: "denial" });
  expect(await waiting()).toEqual([]);
  expect(await shop.apply(proposal)).toMatchObject({ error_code: "policy_denied", because: "Too many" });
  expect(await shop.send({ code: "show", proposal })).toMatchObject({ status: "denied", reason: "Too many" });
  expect(await eventsOf(shop, proposal)).toEqual(["proposed", "held", "denied", "refused"]);
  expect(await shop.db.value("select count(*)::int from orders where status = 'void'")).toBe(0);
});

test("a saved reply stands for its id", async () => {
  const saved = (...frames) => tempFile("reply.json", frames.map((frame) => JSON.stringify(frame)).join("\n"));
  const proposal = await shop.preview("delete from orders where id = 101");
  const receipt = await shop.apply({ proposal: tempFile("pretty.json", JSON.stringify(proposal, null, 2)) });
  for (const given of [saved({ code: "log" }, receipt), JSON.stringify(receipt), receipt]) {
    expect(await shop.undo({ receipt: given })).toMatchObject({ code: "proposal", effect: { operation: "insert" } });
  }
  const shown = await shop.send({ code: "show", proposal: saved(receipt) });
  expect(shown).toMatchObject({
    code: "receipt",
    detail: { rows: [{ key: { id: 101 }, before: { status: "open" } }] },
  });
  expect((await shop.undo({ receipt: saved(proposal) })).error).toContain(`its receipt is ${receipt.receipt}`);
  const other = await shop.preview("delete from orders where id = 102");
  expect((await shop.apply({ proposal: saved(proposal, other) })).error).toMatch(/names 2 proposals/);
});

test("history needs no connection", async () => {
  await shop.preview("delete from orders where id = 101");
  const { stdout } = await afpsql(["history", "--stream-rows"], { env: { PGHOST: join(home, "no-server") } });
  expect(stdout).toMatch(/result_start.*\n.*"event":"proposed".*\n.*result_end/);
});
