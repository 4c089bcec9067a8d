// What the page says of each kind of change, read without a browser.
import pg from "pg";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { SHOP, useGate } from "../gate/support.ts";
import { afpsql } from "../support/afpsql.ts";
import { dsnWith } from "../support/database.ts";
import { serve } from "../support/serve.ts";
import { agentOn, profiles, signIn } from "./support.ts";

const gate = useGate(`${SHOP}
  create table notes (id int primary key, body text);
  insert into notes values (1, 'first');
  create table big (id int primary key, n int, email text);
  insert into big select n, n, 'person' || n || '@example.com' from generate_series(1, 1250) n;
  create table watched (id int primary key, v int);
  create table events (id int primary key) partition by range (id);
  create table y2025 partition of events default;
  create table log (line text);
  insert into watched values (1, 1);
  create function note() returns trigger language plpgsql as 'begin insert into log values (''v is '' || new.v); return new; end';
  create trigger note after update on watched for each row execute function note();`);
const { db } = gate;
let [server, agent, ada, bo] = [];

beforeAll(async () => {
  const [args, options] = profiles({
    production: [db.dsn],
    gated: [gate.approver.dsn],
    gone: [dsnWith(db.dsn, { pathname: "no_such_database" })],
  });
  server = await serve([...args, "--max-rows", "5000"], options);
  agent = await agentOn(server);
  [ada, bo] = await Promise.all(
    ["ada", "bo"].map(async (name) => signIn(server.url, await server.token(name, "approver"))),
  );
});

const page = (id, query = "") => ada.text(`/proposals/${id}${query}`);
const idIn = (response) => /proposals\/(\w+)/.exec(response.headers.get("location"))[1];

test("a delete shows its cascades, and needs as many people as the policy says", async () => {
  const id = await agent.held("delete from customers where id = $1", { params: [20], intent: "a duplicate" });
  expect(await ada.text("/")).toMatch(/production.*DELETE public.customers · 1 row, and 3 rows besides.*a duplicate/);
  const shown = await page(id);
  for (const part of [
    "support-bot",
    db.name,
    "it is public.customers",
    'where id = $1$1"20"',
    "Can be undone",
    "It expires in",
  ])
    expect(shown).toContain(part);
  expect(shown).toMatch(/public.orders delete by cascade 3.*0 of 2 approvals/);

  await ada.decide(id, "approve", "checked");
  expect(await page(id)).toMatch(/1 of 2 approvals \(ada\).*You can't approve it/);
  expect((await ada.decide(id, "approve")).status).toBe(403);
  await bo.decide(id, "approve");
  expect(await ada.html("/")).not.toContain(id);
  const { receipt } = await agent.apply(id);
  expect(await page(id)).toMatch(/What it wrote.*Applied\..*Approved by ada.*checked.*Applied by support-bot/);
  expect(await page(receipt)).toMatch(/Rows as written 4.*"c20"/);
});

test("a denial needs a reason, which the agent learns", async () => {
  const id = await agent.held("update customers set name = 'x' where id = 1");
  expect((await ada.decide(id, "deny", " ")).status).toBe(400);
  expect((await ada.decide(id, "deny", "x".repeat(2001))).status).toBe(400);
  await ada.decide(id, "deny", "wrong customer");
  expect(await agent.apply(id)).toMatchObject({ denied_by: "ada", because: "wrong customer" });
  expect((await bo.decide(id, "approve")).status).toBe(409);
  expect(await page(id)).toMatch(/Denied\. Nothing was written.*wrong customer/);
  expect(await page(id)).not.toContain("be undone");
});

test.each([undefined, 70])("the pages hold every row once, in batches of %s", async (in_batches) => {
  const id = await agent.held("update big set n = case id when 777 then -5 else n + 1 end", { in_batches });
  const ids = [];
  for (let path = `/proposals/${id}`; path; ) {
    const html = await ada.html(path);
    ids.push(...[...html.matchAll(/<td class="key">(\d+)/g)].map(([, key]) => Number(key)));
    path = /href="([^"#]+)#rows">Next/.exec(html)?.[1].replaceAll("&amp;", "&");
  }
  expect(ids.toSorted((a, b) => a - b)).toEqual(Array.from({ length: 1250 }, (_, at) => at + 1));
  expect(await page(id, "?from=99999999999999")).toContain("Rows 1,151 to 1,250 of 1,250");
  expect(await page(id, "/kinds")).toMatch(/n 1,249 rows \+ 1 1 unusual row 777 → -5 id=777/);
  expect(await page(id, `/rows/${ids.indexOf(777) + 1}`)).toContain("was 777 becomes -5");
  expect((await ada.get(`/proposals/${id}/rows/1251`)).status).toBe(404);
  if (in_batches) expect(await page(id)).toContain("in 18 batches of up to 70 rows");
});

test("what triggers write is listed if it was seen, and otherwise said to be missing", async () => {
  const sql = "update watched set v = 2";
  const { proposal } = await server.call(agent.token, "preview", { sql }, { profile: "production" });
  expect(await page(proposal)).toMatch(/May not be undoable.*and perhaps more.*This list is not complete/);
  const rehearsed = await page(await agent.held(sql));
  expect(rehearsed).toMatch(/public.log insert by trigger 1.*"v is 2"/);
  expect(rehearsed).not.toContain("not complete");
});

test("a change set shows each statement, and DDL says that it has no diff and no undo", async () => {
  const script = "update orders set customer_id = 7 where customer_id = 8; insert into customers (name) values ('new')";
  const set = await page(await agent.held(undefined, { sql_file: [{ path: "merge.sql", text: script }] }));
  expect(set).toMatch(/2 statements as one change.*public.orders update \(customer_id\) 3 public.customers insert/);
  expect(set).toContain("set when applied");
  expect(await page(await agent.held("alter table big add note text"))).toMatch(
    /Can't be undone.*ALTER TABLE.*Not previewed/,
  );
});

test("a headline names the deletes behind a gentler first statement", async () => {
  const text = "insert into log values ('gone'); delete from customers where id = 18";
  await agent.held(undefined, { sql_file: [{ path: "swap.sql", text }] });
  expect(await ada.text("/")).toContain("INSERT public.log · 1 row, and 4 rows besides · deletes 4 rows");
});

test("every character of a long value can be read", async () => {
  const id = await agent.held("update big set email = 'a' || repeat('😀', 120000) || 'END' where id = 1");
  const parts = await Promise.all([1, 2, 3].map((part) => page(id, `/rows/1?part=${part}`)));
  expect(parts.join().split("😀")).toHaveLength(120_001);
  expect(parts[2]).toMatch(/part 3 of 3.*😀END"/);
});

test("an undo from the history is held even where the policy allows it, and another person approves it", async () => {
  const call = { profile: "production" };
  const { proposal } = await server.call(
    agent.token,
    "preview",
    { sql: "update notes set body = 'second'", intent: "Ticket 88" },
    call,
  );
  const { receipt } = await agent.apply(proposal);
  for (const query of ["text=ticket+88", "text=SET+BODY", "table=notes", "table=notes&key=1", 'key={"id":1}&since=1h'])
    expect(await ada.html(`/history?${query}`), query).toContain(proposal);
  for (const query of ["text=ticket+89", "table=big", "table=notes&key=2", "until=1h"])
    expect(await ada.html(`/history?${query}`), query).not.toContain(proposal);
  expect(await ada.text("/history?since=yesterday")).toContain("since is not a time");

  const undo = idIn(await ada.post(`/proposals/${proposal}/undo`, { receipt, reason: "a mistake" }));
  expect(await page(undo)).toMatch(/Undo: UPDATE public.notes.*a mistake.*ada.*You can't approve it/);
  expect((await ada.decide(undo, "approve")).status).toBe(403);
  await ada.post(`/proposals/${undo}/apply`);
  expect(await db.value("select body from notes")).toBe("second");
  await bo.decide(undo, "approve");
  expect(await page(undo)).toContain("Apply it now");
  await ada.post(`/proposals/${undo}/apply`);
  expect(await db.value("select body from notes")).toBe("first");
  expect(await page(proposal)).toContain("and then undone");
  expect(await ada.text("/history?text=ticket+88")).toContain("Undone");
});

test("a forgotten change shows none of its values, and offers no undo", async () => {
  const id = await agent.held("update customers set name = 'Secret Name' where id = 3");
  await ada.decide(id, "approve");
  const { receipt } = await agent.apply(id);
  const live = /data-live="([^"]+)"/.exec(await ada.html(`/proposals/${id}`))[1].replaceAll("&amp;", "&");
  expect((await ada.get(live)).status).toBe(204);
  await afpsql(["forget", receipt], { env: server.env });
  for (const shown of [await ada.text(live), await page(receipt)]) {
    expect(shown).toMatch(/Can't be undone.*Its row values were deleted/);
    expect(shown).not.toMatch(/Secret Name|"c3"|Propose an undo/);
  }
});

test("a database that can't be reached is named, and hides nothing of the others", async () => {
  const id = await agent.held("update customers set credit = 1 where id = 4");
  for (const path of ["/", "/history"])
    expect(await ada.html(path)).toMatch(new RegExp(`gone could not be read.*${id}`, "s"));
});

test("the store's history can be searched while its database is down", async () => {
  const id = await agent.held("update customers set credit = 2 where id = 4");
  const admin = new pg.Client(dsnWith(db.dsn, { pathname: "postgres" }));
  await admin.connect();
  await admin.query(`alter database ${db.name} allow_connections false`);
  onTestFinished(() => admin.query(`alter database ${db.name} allow_connections true`).then(() => admin.end()));
  const [args, { env }] = profiles({ production: [db.dsn] });
  const cut = await serve(args, { env: { ...server.env, ...env } });
  const cy = await signIn(cut.url, await cut.token("cy", "approver"));
  expect(await cy.html("/history")).toMatch(new RegExp(`production could not be read.*${id}`, "s"));
});

test("a search for a table that no change names says what to search for", async () => {
  await server.call(agent.token, "preview", { sql: "insert into y2025 values (1)" }, { profile: "production" });
  expect(await ada.text("/history?table=evnets")).toContain("Did you mean public.events?");
  expect(await ada.text("/history?table=y2025")).toContain("Search for public.events.");
  expect(await ada.html("/history?table=%3Cb%3E")).toContain("names a table &lt;b&gt;");
  expect(await ada.text("/history?table=events&until=1h")).toContain("No change was found.");
});

test("the history pages back to its first change", async () => {
  const made = [];
  for (let n = 0; n < 53; n++) {
    const inputs = { sql: "update notes set body = 'z'", intent: "one of many" };
    made.unshift((await server.call(agent.token, "preview", inputs, { profile: "production" })).proposal);
  }
  const first = await ada.html("/history?text=one+of+many");
  const second = await ada.html(/href="([^"]+)">Older/.exec(first)[1].replaceAll("&amp;", "&"));
  expect([...(first + second).matchAll(/href="\/proposals\/(\w+)/g)].map(([, id]) => id)).toEqual(made);
  expect(second).not.toContain("Older");
});

test("the gate's proposals are in the same queue and history", async () => {
  const bot = await gate.agent({ requires_approval: true, max_rows: 2000 });
  const { proposal } = await bot.propose("update big set n = n + $1", ["2"]);
  const [path, decision] = ["", "/decision"].map((part) => `/proposals/${proposal}${part}?profile=gated`);
  expect(await ada.text("/")).toContain(`gate proposal ${proposal}`);
  expect(await ada.text(`${path}&from=1201`)).toMatch(
    /update big set n = n \+ \$1.*Rows 1,201 to 1,250 of 1,250.*was 1250 becomes 1252/,
  );

  expect((await ada.post(decision, { verdict: "approve", terms: "{}", reason: "fine" })).status).toBe(303);
  expect(await ada.text(path)).toMatch(/waits for its requester to commit it.*ada.*fine/);
  expect(await bot.commit(proposal)).toMatchObject({ outcome: "kept" });
  expect(await ada.text(path)).toMatch(new RegExp(`Can be undone.*Applied\\..*run afpsql gate undo ${proposal}`));
  expect(await ada.text("/history?table=big")).toMatch(new RegExp(`gate proposal ${proposal}.*?Applied`));
  expect(await ada.text("/history?table=big&until=1h")).toContain("No change was found.");
  await gate.owner.query("update agent_gate_internal.row_values set kept_rows = null");
  expect(await ada.text(path)).toMatch(/Can't be undone.*no longer kept/);
  expect(await ada.text(path)).not.toContain("gate undo");
  expect((await ada.get("/proposals/9999?profile=gated")).status).toBe(404);
});

test("the gate's DDL can't be undone, and its changes have the server's environment", async () => {
  const bot = await gate.agent({ requires_approval: true });
  await gate.owner.call("allow_ddl", bot.role, "create table");
  await gate.owner.query(`grant create on schema public to ${bot.executor}`);
  const ddl = await bot.propose("create table made (id int)");
  const write = await bot.propose("delete from customers where id = 19");
  const own = await serve(["--dsn-secret", gate.approver.dsn, "--environment", "live"]);
  const cy = await signIn(own.url, await own.token("cy", "approver"));
  expect(await cy.text(`/proposals/${ddl.proposal}`)).toMatch(
    /live.*Can't be undone.*CREATE TABLE.*public.made created/,
  );
  expect(await cy.text(`/proposals/${write.proposal}`)).toMatch(/Can be undone.*public.orders delete by cascade 3/);
  expect((await cy.post(`/proposals/${ddl.proposal}/decision`, { verdict: "deny", reason: "" })).status).toBe(409);
  await cy.post(`/proposals/${ddl.proposal}/decision`, { verdict: "deny", reason: "no new tables" });
  expect(await bot.call("state", ddl.proposal)).toMatchObject({ state: "denied", reason: "cy: no new tables" });
  await gate.owner.query(`revoke create on schema public from ${bot.executor}`);
});
