import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { afpsql, BINARY, cleanEnv, openPipe, start, tempFile } from "../support/afpsql.ts";
import { startProxy } from "../support/proxy.ts";
import { profileEnv, useGate } from "./support.ts";

const gate = useGate();
const run = ({ dsn }, ...args) => afpsql(["gate", ...args, "--dsn-secret", dsn]);
const frameOf = async (...args) => (await run(...args)).frame;
const until = (condition) => vi.waitUntil(condition, { timeout: 20_000, interval: 20 });
const stateOf = async (agent, { proposal }) => (await agent.call("state", proposal)).state;

/** An agent that needs approval, unregistered afterwards so that its proposals leave the queue. */
async function heldAgent(options = {}) {
  const agent = await gate.agent({ requires_approval: true, ...options });
  onTestFinished(() => gate.owner.call("unregister_agent", agent.role));
  return agent;
}

describe("subcommands and pipe requests", () => {
  test("an administrator's reach every function", async () => {
    const role = await gate.role();
    const pipe = openPipe(["--dsn-secret", gate.owner.dsn]);
    const steps = [
      [
        ["register-agent", "cli", "--role", role, "--max-rows", "7", "--requires-approval"],
        { name: "cli", role, max_rows: 7, requires_approval: true },
        { agent: "cli", max_rows: 7, requires_approval: true, allowed_ddl: [] },
      ],
      [["set-row-limit", "cli", "--max-rows", "9"], { name: "cli", max_rows: 9 }, { max_rows: 9 }],
      [
        ["set-budget", "cli", "--max-rows-per-window", "5", "--window-seconds", "60"],
        { name: "cli", max_rows_per_window: 5, window_seconds: 60 },
        { max_rows_per_window: 5, window_seconds: 60 },
      ],
      [["allow-ddl", "cli", "comment"], { name: "cli", command: "comment" }, { allowed_ddl: ["COMMENT"] }],
      [["disallow-ddl", "cli", "comment"], { name: "cli", command: "comment" }, { allowed_ddl: [] }],
      [
        ["bind-assertion", "a", "--sql", "true", "--agent", "cli"],
        { name: "a", sql: "true", agent: "cli" },
        { assertion: "a" },
      ],
      [["unbind-assertion", "a"], { name: "a" }, { assertion: "a" }],
      [["prune", "--older-than", "1 day"], { older_than: "1 day" }, { pruned: 0 }],
      [["unregister-agent", "cli"], { name: "cli" }, { executor_dropped: true }],
    ];
    for (const [args, , expected] of steps) {
      expect(await frameOf(gate.owner, ...args, "--permission", "write")).toMatchObject({ code: "gate", ...expected });
    }
    for (const [[name], fields, expected] of steps) {
      const request = { code: "gate", action: name.replaceAll("-", "_"), ...fields };
      expect(await pipe.send(request)).toMatchObject({ error_code: "invalid_request" });
      expect(await pipe.send({ ...request, permission: "write" })).toMatchObject({ code: "gate", ...expected });
    }
    const refused = await run(gate.owner, "register-agent", "x", "--role", gate.owner.role, "--permission", "write");
    expect(refused).toMatchObject({ status: 1, frame: { error_code: "gate_refused", check: "attribute" } });
  });

  test("an agent's keep every digit, bind arrays, and leave refusals on record", async () => {
    const agent = await gate.agent({ max_rows: 2 });
    const sql = "update customers set credit = $1 where id = any ($2)";
    const proposed = await frameOf(
      agent,
      "propose",
      "--sql",
      sql,
      "--param",
      "9007199254740993",
      "--param",
      "{1}",
      "--intent",
      "x",
    );
    const id = String(proposed.proposal);
    expect((await run(agent, "dry-run", id)).stdout).toContain('"after":{"credit":9007199254740993}');
    const quoted = await frameOf(agent, "dry-run", id, "--numbers", "string");
    expect(quoted).toMatchObject({
      effect: { row_count: 1 },
      detail: { rows: [{ after: { credit: "9007199254740993" } }] },
    });
    expect(await run(agent, "commit", id, "--permission", "read")).toMatchObject({ status: 2 });
    expect(await frameOf(agent, "commit", id)).toMatchObject({ code: "gate", outcome: "kept" });
    expect(await run(agent, "commit", id)).toMatchObject({
      status: 1,
      frame: { error_code: "gate_refused", check: "once" },
    });
    expect((await frameOf(agent, "acts", "--limit", "1")).acts).toMatchObject([{ outcome: "refused", check: "once" }]);
    expect(await run(agent, "commit", "1;2")).toMatchObject({ status: 2 });

    const pipe = openPipe(["--dsn-secret", agent.dsn]);
    const ask = (action, fields = {}) => pipe.send({ code: "gate", action, ...fields });
    expect(await ask("whoami")).toMatchObject({ executor: agent.executor });
    expect((await ask("discover", { filter: "orders" })).tables).toHaveLength(1);
    expect(await ask("propose_and_commit", { sql, params: [1, [2, 3]], intent: "x" })).toMatchObject({
      outcome: "kept",
    });
    expect(await ask("propose_and_commit", { sql, params: [2, [2, 3, 4]], intent: "x" })).toMatchObject({
      error_code: "gate_refused",
      check: "row_limit",
      outcome: "aborted",
    });
    expect(await ask("state", { proposal: proposed.proposal })).toMatchObject({ state: "kept" });
    expect(await ask("approve", { proposal: 1 })).toMatchObject({ error_code: "gate_refused", check: "approver" });
    expect(await ask("commit", { proposal: 1, typo: true })).toMatchObject({ error_code: "invalid_request" });
    expect(await frameOf(gate.approver, "whoami")).toMatchObject({ error_code: "gate_refused", check: "registered" });
  });

  test("afpsql-readonly refuses to administer or decide", async () => {
    const binary = resolve("bin/afpsql-readonly.cjs");
    for (const args of [
      ["install"],
      ["uninstall", "--permission", "write"],
      ["register-agent", "x", "--role", "x"],
      ["approve", "1"],
      ["deny", "1", "--reason", "x"],
      ["review"],
      ["watch", "--policy", "x"],
    ]) {
      const { status, frame } = await afpsql(["gate", ...args, "--dsn-secret", gate.db.dsn], { binary });
      expect([status, frame.error_code]).toEqual([2, "invalid_request"]);
    }
  });

  test("a profile's ceiling and policy bar commits; afpsql-readonly alone does not", async () => {
    const agent = await gate.agent();
    const write = ["--sql", "update orders set status = 'profiled' where id = 30", "--intent", "x"];
    const under = async (terms, name, ...args) => {
      const options = { env: profileEnv(agent.dsn, terms), binary: resolve(`bin/${name}.cjs`) };
      return (await afpsql(["gate", ...args, "--profile", "p"], options)).frame;
    };
    const before = await gate.data();
    const id = String((await under("", "afpsql", "propose", ...write)).proposal);
    for (const [terms, name, error_code] of [
      ["", "afpsql", "invalid_request"],
      ["", "afpsql-readonly", "invalid_request"],
      ['max_permission = "write"\npolicy = "policy.ts"', "afpsql", "policy_denied"],
    ]) {
      expect(await under(terms, name, "commit", id)).toMatchObject({ error_code });
      expect(await under(terms, name, "propose-and-commit", ...write)).toMatchObject({ error_code });
    }
    expect(await gate.data()).toEqual(before);
    expect(await under('max_permission = "write"', "afpsql-readonly", "commit", id)).toMatchObject({ outcome: "kept" });
  });

  test("--numbers string quotes int8 and numeric only, wherever values appear", async () => {
    await gate.owner.query(`
      create domain cents as int8;
      create domain price as cents;
      create table figures (id int8 primary key, n int, p price, list numeric[], doc jsonb)`);
    const agent = await heldAgent();
    const quoted = (who, ...args) => run(who, ...args, "--numbers", "string");
    const row = { id: "1", n: 2, p: "3", list: ["4.0", null], doc: { a: 5 } };
    const sql = `insert into figures values (1, 2, 3, '{4.0,null}', '{"a": 5}') returning null as nothing, *`;
    const detail = { rows: [{ key: { id: "1" }, after: row }] };

    const { frame } = await quoted(agent, "propose-and-commit", "--sql", sql, "--intent", "x");
    expect(frame).toMatchObject({ check: "approval", detail });
    expect((await quoted(gate.approver, "pending")).frame.pending).toMatchObject([{ detail }]);
    await gate.approver.call("approve", frame.proposal);
    const kept = await quoted(agent, "commit", String(frame.proposal));
    expect(kept.frame).toMatchObject({ rows: [row], detail });
    expect(kept.stdout).not.toContain("wide_");
    const audit = await quoted(gate.approver, "audit", "--values", "--agent", agent.role, "--outcome", "kept");
    expect(audit.frames[0]).toMatchObject({ detail });
  });

  test("a read-only transaction, and an array that can't be bound, get a way forward", async () => {
    const agent = await gate.agent();
    await gate.owner.query(`
      create schema closed;
      create table closed.t (id int);
      grant usage on schema closed to ${agent.executor};
      grant select on closed.t to ${agent.executor}`);
    const pipe = openPipe(["--dsn-secret", agent.dsn]);
    const request = { code: "gate", action: "propose", sql: "select from closed.t where id = any ($1)", intent: "x" };
    expect((await pipe.send({ ...request, params: [[1]] })).hint).toContain("{1,2}");
    expect(await pipe.send({ ...request, params: ["{1}"] })).toMatchObject({ ok: true });
    await pipe.send({ code: "begin" });
    expect(await pipe.send({ ...request, params: ["{1}"] })).toMatchObject({ error_code: "invalid_request" });
  });

  test("an audit that waits for its first entry can be cancelled", async () => {
    const pipe = openPipe(["--dsn-secret", gate.approver.dsn]);
    const locker = await gate.as(gate.owner.role);
    await locker.query("begin; lock agent_gate_internal.record");
    const reply = pipe.send({ code: "gate", id: "slow", action: "audit" });
    await gate.untilBlocked();
    pipe.write({ code: "cancel", id: "slow" });
    expect(await reply).toMatchObject({ error_code: "cancelled" });
    await locker.query("rollback");
    expect(await pipe.send({ code: "gate", action: "audit", agent: "nobody" })).toMatchObject({ entries: 0 });
  });

  test("--wait blocks until the decision, or the time given", async () => {
    const agent = await heldAgent();
    const args = ["propose-and-commit", "--sql", "delete from orders where id = 9", "--intent", "x"];
    const timedOut = await frameOf(agent, ...args, "--wait-ms", "1");
    expect(timedOut).toMatchObject({ check: "approval" });
    await frameOf(gate.approver, "deny", String(timedOut.proposal), "--reason", "no");
    expect(await frameOf(agent, "commit", String(timedOut.proposal), "--wait")).toMatchObject({ check: "denied" });

    const waiting = frameOf(agent, ...args, "--wait");
    const { proposal } = await until(async () => (await gate.approver.call("pending"))[0]);
    expect((await frameOf(gate.approver, "pending")).pending).toMatchObject([{ proposal }]);
    await frameOf(gate.approver, "approve", String(proposal));
    expect(await waiting).toMatchObject({ outcome: "kept", approved_by: gate.approver.role });
  });

  test("audit exports the record, filtered", async () => {
    const agent = await gate.agent();
    await agent.run("update orders set status = $1 where id = 2", ["audited"]);
    await gate.db.rows(`
      insert into agent_gate_internal.record (at, agent, verb, outcome)
      select '2020-01-01'::timestamptz + n * interval '1 min', 'old', 'commit', 'read' from generate_series(0, 999) n`);
    const audit = async (...args) => (await run(gate.approver, "audit", ...args)).frames;

    const kept = await audit("--agent", agent.role, "--outcome", "kept");
    expect(kept).toMatchObject([
      { code: "gate_entry", verb: "commit", effect: { row_count: 1 } },
      { code: "gate", entries: 1 },
    ]);
    expect(JSON.stringify(await audit("--agent", agent.role))).not.toContain("audited");
    expect(JSON.stringify(await audit("--agent", agent.role, "--values"))).toContain("audited");
    expect(await audit("--since", "2020-01-01 01:00", "--until", "2020-01-01 11:00")).toHaveLength(601);
    expect(await audit("--since", "soon")).toMatchObject([{ sqlstate: "22007" }]);
    expect(await frameOf(agent, "audit")).toMatchObject({ error_code: "gate_refused", check: "approver" });

    const pipe = openPipe(["--dsn-secret", gate.approver.dsn]);
    expect(await pipe.send({ code: "gate", action: "audit", agent: "old" })).toMatchObject({ entries: 1000 });
    expect(await pipe.query("select 1 as n")).toMatchObject({ rows: [{ n: 1 }] });
  });
});

describe("watch", () => {
  const policy = tempFile(
    "policy.ts",
    `import { definePolicy } from "afpsql";
     export default definePolicy({
       "postgres.update": ({ effect, environment }) => effect.rowCount <= 2 && environment === "staging"
         ? { decision: "allow", because: "small" } : { decision: "admin_approval", because: effect.rowCount + " rows" },
       "postgres.delete": () => ({ decision: "deny", because: "no deletes" }),
     });`,
  );

  test("approves, denies or holds each new proposal once, with the policy's reason on record", async () => {
    const agent = await heldAgent({ allow_ddl: true });
    await gate.owner.query(`grant create on schema public to ${agent.executor}`);
    const args = ["watch", "--policy", policy, "--environment", "staging"];
    const watcher = start(["gate", ...args, "--dsn-secret", gate.approver.dsn]);
    onTestFinished(() => watcher.kill("SIGKILL"));
    const proposals = [];
    for (const sql of [
      "update orders set status = 'w' where id in (11, 12, 13)",
      "create table watched ()",
      "with d as (delete from orders where id = 14) update orders set status = 'w' where id = 15",
      "update orders set status = 'w' where id = 16",
    ]) {
      proposals.push(await agent.propose(sql));
    }
    await until(async () => (await stateOf(agent, proposals[3])) === "approved");
    watcher.kill("SIGTERM");
    await once(watcher, "close");

    expect(await run(gate.approver, ...args, "--once")).toMatchObject({ status: 0, stdout: "" });
    expect((await agent.call("acts")).filter(({ actor }) => actor === gate.approver.role).reverse()).toMatchObject([
      { outcome: "held", reason: "policy (staging): 3 rows" },
      { outcome: "held", reason: "policy (staging): a policy has no rule for CREATE TABLE" },
      { outcome: "denied", reason: "policy (staging): no deletes" },
      { outcome: "approved", reason: "policy (staging): small" },
    ]);
    expect((await gate.approver.call("pending"))[0].held_because).toBe("policy (staging): 3 rows");
  });

  test("outlasts a server that goes away, and still ends well", async () => {
    const agent = await heldAgent();
    const proxy = await startProxy(gate.approver.dsn);
    onTestFinished(proxy.close);
    const watcher = start(["gate", "watch", "--policy", policy, "--dsn-secret", proxy.dsn]);
    onTestFinished(() => watcher.kill("SIGKILL"));
    let output = "";
    watcher.stdout.on("data", (text) => {
      output += text;
    });
    const untilDenied = async () => {
      const proposal = await agent.propose("delete from orders where id = 17");
      await until(async () => (await stateOf(agent, proposal)) === "denied");
    };
    await untilDenied();
    proxy.onClientData = (_, link) => link.cut();
    await until(() => output.includes("connect_failed"));
    proxy.onClientData = undefined;
    await untilDenied();
    watcher.kill("SIGTERM");
    expect((await once(watcher, "close"))[0]).toBe(0);
  });

  test("stops at its first decision under a profile that only reads", async () => {
    await (await heldAgent()).propose("delete from orders where id = 17");
    const env = profileEnv(gate.approver.dsn, "");
    expect(await afpsql(["gate", "watch", "--policy", policy, "--profile", "p"], { env })).toMatchObject({ status: 2 });
  });

  test("stops at once without a policy or an approver's login", async () => {
    expect(await run(gate.approver, "watch", "--policy", "missing.ts")).toMatchObject({ status: 2 });
    expect(await frameOf(await gate.agent(), "watch", "--policy", policy)).toMatchObject({ check: "approver" });
  });
});

/** `gate review` at a terminal of its own. */
function reviewing() {
  const command = `${process.execPath} ${BINARY} gate review --dsn-secret ${gate.approver.dsn}`;
  const terminal = spawn("script", ["-qec", command, "/dev/null"], { env: cleanEnv({ TERM: "xterm" }) });
  onTestFinished(() => terminal.kill("SIGKILL"));
  let screen = "";
  terminal.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
  });
  return {
    async answer(question, text) {
      await until(() => question.test(screen)).catch(() => expect(screen).toMatch(question));
      terminal.stdin.write(text);
    },
    asking: ({ proposal }) => new RegExp(`Proposal ${proposal}: .*\\s+.*uit\\? `),
    async lastScreen() {
      expect((await once(terminal, "close"))[0]).toBe(0);
      return screen;
    },
  };
}

describe("nothing that waits is left out unsaid", () => {
  test("pending says how many more there are, and how to go on", async () => {
    const agent = await heldAgent();
    await agent.query(
      "select agent_gate.propose('update orders set status = ''a'' where false', 'a test') from generate_series(1, 130)",
    );
    const first = await frameOf(gate.approver, "pending");
    const after = String(first.pending[99].proposal);
    expect(first).toMatchObject({ remaining: 30, hint: expect.stringContaining(`gate pending --after ${after}`) });
    expect(first.target).toMatchObject({ database: gate.db.name });
    const second = await frameOf(gate.approver, "pending", "--after", after);
    expect([second.pending.length, second.remaining, second.hint]).toEqual([30, 0, undefined]);
    expect((await gate.approver.call("pending")).at(-1)).toMatchObject({ remaining: 30 });
  });

  test("row 777 of 1,000 stands out, and every row can be read whole", async () => {
    await gate.owner.query(`
      create table prices (id int primary key, price numeric, note text);
      insert into prices select n, n from generate_series(1, 1000) n`);
    const agent = await heldAgent();
    const held = await agent.propose(`update prices set price = case id when 777 then 0.01 else price + 1 end,
      note = case id when 1000 then repeat('x', 9000) || 'end' end`);
    const [{ kinds, hint }] = (await frameOf(gate.approver, "pending")).pending;
    expect(kinds).toMatchObject([
      { column: "price", change: "+ 1", row_count: 999 },
      { column: "price", change: "777 → 0.01", row_count: 1, keys: [{ id: 777 }] },
      { column: "note", row_count: 1 },
    ]);
    expect(hint).toContain(`gate rows ${held.proposal}`);
    const { detail } = await frameOf(gate.approver, "rows", String(held.proposal));
    expect([detail.rows.length, detail.truncated, detail.rows[999].after.note.length]).toEqual([1000, false, 9003]);
    expect(await frameOf(gate.approver, "rows", String(held.proposal), "--after", "776", "--limit", "1")).toMatchObject(
      {
        detail: { rows: [{ after: { price: 0.01 } }], truncated: true },
        remaining: 223,
      },
    );
    await expect(agent.call("rows", held.proposal)).rejects.toMatchObject({ code: "42501" });

    const { answer, asking, lastScreen } = reviewing();
    await answer(asking(held), "r\r");
    await answer(/Rows 1 to 20 of 1000/, "900\r");
    await answer(/Rows 900 to 919/, "b\rq\r");
    const screen = await lastScreen();
    expect(screen).toMatch(/999 {2}price: \+ 1\s.*1 {2}price: 777 → 0.01 {2}← id=777/s);
    expect(screen).toContain(`${gate.db.name} at `);
  });
});

describe("review", () => {
  test("needs a terminal", async () => {
    expect(await run(gate.approver, "review")).toMatchObject({ status: 2 });
  });

  test("shows each proposal, lets none of its text drive the terminal, and records the answers", async () => {
    const agent = await heldAgent();
    await gate.db.rows("update customers set name = $1 where id = 6", ["data\x1b[8m"]);
    const sql = `delete from customers where id = 5 --\x1b[2K\u202e${"\n".repeat(500)}or id = 6`;
    const proposals = [
      await agent.call("propose", sql, "tidy\x1b]0;x\x07\r\nSQL       select 1"),
      await agent.propose("update customers set name = $1 where id = 7", ["new\x9b"]),
      await agent.propose(`delete from orders where true -- ${"long ".repeat(20)}\rand id = 8`),
    ];
    const { answer, asking, lastScreen } = reviewing();
    await answer(asking(proposals[0]), "d\r");
    await answer(/Reason/, "two customers\r");
    await answer(asking(proposals[1]), "a\ra\r");
    await answer(asking(proposals[2]), "s\r");
    const screen = await lastScreen();

    for (const [index, state] of ["denied", "approved", "held"].entries()) {
      expect(await stateOf(agent, proposals[index])).toBe(state);
    }
    expect(screen).toContain('\x1b[31m"c7"\x1b[0m → \x1b[32m"new\\u009b"');
    for (const hostile of ["\x1b[2K", "\x1b[8m", "\x1b]", "\x07", "\x9b", "\u202e", "\nSQL  "])
      expect(screen).not.toContain(hostile);
    for (const shown of [
      agent.role,
      "⟨501 blank characters⟩or id = 6",
      "│ \x1b[0mand id = 8",
      "↪ \x1b[0m",
      "also public.orders: 6 rows",
      "needs approval",
    ]) {
      expect(screen).toContain(shown);
    }
  });
});
