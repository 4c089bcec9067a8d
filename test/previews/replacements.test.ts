// A change has one proposal to approve, however often it is applied and whichever of its proposals is named.
import { dirname, join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { FolderStore } from "../../src/proposals/store/folder.ts";
import { afpsql, home, tempFile } from "../support/afpsql.ts";
import { atTerminal } from "../support/terminal.ts";
import { failure, usePreviews } from "./oracle.ts";
import { approve, policyOf, trigger } from "./oversight.ts";

const shop = usePreviews();
const { refused } = shop;
const run = (sql) => shop.db.client.query(sql);
const PAY = "update orders set status = 'paid'";
const HOLD = policyOf({ insert: '"allow"', update: '"admin_approval"', delete: '"admin_approval"' });
const REHEARSE = { rehearse: true, permission: "write" };
const store = () => new FolderStore(join(home, ".local/state/afpsql"));
const held = (proposal, rest = HOLD) => refused(proposal, rest, "approval_required");
const pending = async () => (await shop.send({ code: "pending" })).rows.map(({ proposal }) => proposal);
const newPath = () => join(dirname(tempFile("empty", "")), "p.json");

async function expire({ proposal }) {
  const record = await store().get("proposal", proposal);
  await store().put("proposal", { ...record, expires_at: new Date(0).toISOString() });
}

beforeEach(async () => {
  for (const id of await store().list("queued")) await store().remove("queued", id);
  await shop.load(`
    create table orders (id int primary key, status text);
    create table audit (id serial primary key, amount int);
    create table rate (id int primary key, amount int);
    insert into orders values (1, 'new'), (2, 'new');
    insert into rate values (1, 10), (2, 10);
    ${trigger("logged", "after update on orders", "insert into audit (amount) select amount from rate where id = new.id; return null")}`);
});

test.each([
  ["a write", PAY, {}],
  ["batches", PAY, { in_batches: 1 }],
  ["a change set", undefined, { script: `insert into rate values (3, 10); ${PAY}` }],
])("the original of %s stands for its replacement, but can't be approved", async (_, sql, rest) => {
  const out = newPath();
  const first = await shop.preview(sql, { ...rest, out });
  const { proposal } = await held({ proposal: out });
  expect(proposal).not.toBe(first.proposal);

  const screen = await atTerminal(["approve", out, "--reason", "seen"], ["y"]);
  expect(screen).toContain(`was replaced by ${proposal}`);
  expect(screen).not.toContain("[y/N]");
  expect(await held({ proposal: out })).toMatchObject({ proposal });
  expect(await pending()).toEqual([proposal]);
  const { history, ...shown } = await shop.send({ code: "show", proposal: first.proposal });
  expect(shown).toMatchObject({ status: "replaced", replaced_by: proposal });
  expect(history.at(-1)).toMatchObject({ event: "replaced", reason: expect.stringContaining(proposal) });

  await atTerminal(["approve", proposal, "--reason", "seen"], ["y"]);
  const receipt = await shop.apply({ proposal: out }, HOLD);
  expect(receipt).toMatchObject({ code: "receipt", proposal, reason: "seen" });
  expect(await shop.db.value("select count(*)::int from audit")).toBe(2);
  expect(await shop.apply(first, HOLD)).toMatchObject({ ...failure("already_applied"), receipt: receipt.receipt });
});

test("an effect that changes again gets a newer proposal, approved or not", async () => {
  const first = await shop.preview(PAY);
  const second = await held(first);
  await run("update rate set amount = 20");
  const third = await held(first);
  await approve(third);
  await run("update rate set amount = 30");
  const fourth = await held(first);
  expect(new Set([second, third, fourth].map(({ proposal }) => proposal)).size).toBe(3);
  for (const earlier of [first, second, third]) expect((await held(earlier)).proposal).toBe(fourth.proposal);
  expect(await pending()).toEqual([fourth.proposal]);
});

test("a replacement that the caller never named is not written without an approval", async () => {
  const exact = await shop.preview(PAY, REHEARSE);
  const approved = await shop.preview(PAY);
  await approve(approved);
  await run("update rate set amount = 20");
  const waiting = await held(approved, {});
  expect((await held(approved, {})).proposal).toBe(waiting.proposal);
  const changed = await refused(exact, {}, "state_changed");
  expect((await refused(exact, {}, "state_changed")).proposal).toBe(changed.proposal);
  expect(await shop.apply(changed)).toMatchObject({ code: "receipt" });
});

test("a retry stays held once an approved replacement has been replaced, even without the policy", async () => {
  const first = await shop.preview(PAY);
  await approve(await held(first));
  await run("update rate set amount = 999");
  const { proposal } = await held(first, {});
  expect(await held(first, {})).toMatchObject({ proposal });
  expect(await shop.db.value("select count(*)::int from audit")).toBe(0);
});

test("a retry of batches that were replaced midway tells of those that are applied", async () => {
  const first = await shop.preview(PAY, { in_batches: 1, ...REHEARSE });
  await run("update rate set amount = 20 where id = 2");
  const { proposal, receipt } = await shop.apply(first);
  const hint = expect.stringContaining(`Apply ${proposal} to go on`);
  expect(await refused(first, {}, "state_changed")).toMatchObject({
    replaced_by: proposal,
    receipt,
    row_count: 1,
    hint,
  });
  expect(await shop.apply({ proposal })).toMatchObject({ code: "receipt", receipt, row_count: 2 });
});

test("the policy and the environment still count", async () => {
  const staging = { ...HOLD, environment: "staging" };
  const first = await shop.preview(PAY);
  await approve(await held(first, staging));
  await refused(first, { ...HOLD, environment: "production" }, "invalid_request");
  await refused(first, { ...staging, ...policyOf({ update: '"deny"' }) }, "policy_denied");
});

test("a policy that has come to allow the change releases it", async () => {
  const first = await shop.preview(PAY);
  await held(first);
  expect(await shop.apply(first, policyOf({ update: '"allow"', insert: '"allow"' }))).toMatchObject({ row_count: 2 });
  expect(await pending()).toEqual([]);
});

test("it is the replacement's expiry that counts", async () => {
  const [first, other] = [await shop.preview(PAY), await shop.preview(PAY)];
  const [replacement, othersReplacement] = [await held(first), await held(other)];
  await Promise.all([first, other].map(expire));
  expect((await held(first)).proposal).toBe(replacement.proposal);
  await approve(replacement);
  await expire(replacement);
  await refused(first, HOLD, "proposal_expired");
  await shop.send({ code: "deny", proposal: other.proposal, reason: "No" });
  await refused(othersReplacement, HOLD, "policy_denied");
});

test("batches that have begun can be finished through a replacement at any time", async () => {
  const begun = await shop.preview(PAY, { ...REHEARSE, in_batches: 1 });
  await approve(begun);
  await run("update rate set amount = 20 where id = 2");
  const stopped = await shop.apply(begun, HOLD);
  expect(stopped).toMatchObject({ ...failure("approval_required"), row_count: 1 });
  await Promise.all([begun, stopped].map(expire));
  expect(await pending()).toEqual([stopped.proposal]);
  await approve(stopped);
  expect(await shop.apply(begun, HOLD)).toMatchObject({ receipt: stopped.receipt, row_count: 2 });
});

test("an undo stands for its replacement too", async () => {
  const undo = await shop.undo(await shop.write(PAY));
  const { proposal } = await held(undo);
  expect(proposal).not.toBe(undo.proposal);
  expect(await held(undo)).toMatchObject({ proposal });
  await approve({ proposal });
  expect(await shop.apply(undo, HOLD)).toMatchObject({ code: "receipt", proposal });
  expect(await shop.db.value("select count(*)::int from orders where status = 'new'")).toBe(2);
});

test("undo tells a proposal from a receipt, and names its receipt", async () => {
  const out = newPath();
  const { proposal } = await shop.preview(PAY, { out });
  expect((await shop.undo({ receipt: proposal })).error).toMatch(/is a proposal.*it has none/);
  await approve(await held({ proposal }));
  const { receipt } = await shop.apply({ proposal }, HOLD);
  const named = { receipt, error: expect.stringMatching(`is a proposal.*${receipt}`) };
  for (const name of [proposal, out]) expect(await shop.undo({ receipt: name })).toMatchObject(named);
  await store().remove("proposal", proposal);
  expect(await shop.undo({ receipt: proposal })).toMatchObject(named);
});

test.each([
  ["undo"],
  ["show"],
  ["forget"],
  ["apply", "--permission", "write"],
  ["deny", "--reason", "No"],
  ["gate", "commit"],
])("a missing file is called one: %s", async (...words) => {
  const { frame } = await afpsql([
    ...words,
    "nofile.json",
    ...(/forget|deny/.test(words[0]) ? [] : ["--dsn-secret", shop.db.dsn]),
  ]);
  expect(frame.error).toContain("there is no file nofile.json");
});
