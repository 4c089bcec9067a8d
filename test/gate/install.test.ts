import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { FUNCTIONS_DIGEST, GATE_VERSION } from "../../src/features/gate/version.ts";
import { afpsql } from "../support/afpsql.ts";
import { serverBinaries } from "../support/binaries.ts";
import { SHOP, useGate } from "./support.ts";

const tool = (name, args, input = undefined) =>
  execFileSync(join(serverBinaries(), name), args, { input, encoding: "utf8", stdio: "pipe" });
const psql = (dsn, script) => tool("psql", ["-Xq", "-v", "ON_ERROR_STOP=1", dsn], script);
const administer = async (dsn, ...args) =>
  (await afpsql(["gate", ...args, "--permission", "write", "--dsn-secret", dsn])).frame;
const schemaOf = ({ db }) =>
  tool("pg_dump", ["--schema-only", "--schema=agent_gate*", db.dsn]).replace(/^\\(un)?restrict .*$/gm, "");

describe("installing", () => {
  const gate = useGate(SHOP, { install: false });
  const owner = (...args) => administer(gate.owner.dsn, ...args);
  const schemas = () => gate.db.value("select count(*)::int from pg_namespace where nspname like 'agent_gate%'");

  test("needs the write permission, and until then every verb says what is missing", async () => {
    const run = (...args) => afpsql(["gate", ...args, "--dsn-secret", gate.owner.dsn]);
    expect(await run("install")).toMatchObject({ status: 2, frame: { error_code: "invalid_request" } });
    expect((await run("status")).frame).toMatchObject({ code: "gate", installed: false });
    for (const verb of ["whoami", "audit"]) {
      expect((await run(verb)).frame).toMatchObject({ error_code: "gate_refused", check: "installed" });
    }
    expect(await owner("uninstall")).toMatchObject({ check: "installed" });
  });

  test("is refused over the extension, or over a schema of someone else's", async () => {
    await gate.db.rows(`
      insert into pg_extension (oid, extname, extowner, extnamespace, extrelocatable, extversion)
      values (4000000000, 'pg_agent_gate', 10, 11, false, '0.3.0')`);
    expect(await owner("install")).toMatchObject({ error_code: "gate_refused", check: "extension" });
    await gate.db.rows("delete from pg_extension where extname = 'pg_agent_gate'; create schema agent_gate");
    expect(await owner("install")).toMatchObject({ error_code: "gate_refused", check: "schema" });
    await gate.db.rows("drop schema agent_gate");
    expect(await schemas()).toBe(0);
  });

  test("gives one schema: fresh, again, printed, upgraded, reinstalled, or under generous default privileges", async () => {
    expect(await owner("install")).toMatchObject({ code: "gate", installed: true, version: GATE_VERSION });
    const fresh = schemaOf(gate);
    const { stdout: printed } = await afpsql(["gate", "install", "--print"]);
    const older = printed.replaceAll(FUNCTIONS_DIGEST, "older").replace("'there is no statement'", "'older'");
    const clear = () => owner("uninstall", "--drop-record");
    const everything = (verb, preposition) =>
      gate.owner.query(
        ["tables", "sequences", "functions", "schemas"]
          .map((kind) => `alter default privileges ${verb} all on ${kind} ${preposition} pg_monitor`)
          .join(";"),
      );

    for (const install of [
      () => Promise.all([owner("install"), administer(gate.db.dsn, "install")]),
      () => clear().then(() => psql(gate.owner.dsn, printed + printed)),
      async () => (await clear()) && (await gate.owner.query(older)) && administer(gate.db.dsn, "install"),
      () => owner("uninstall").then(() => owner("install")),
      async () => (await clear()) && (await everything("grant", "to")) && owner("install"),
    ]) {
      await install();
      expect(schemaOf(gate)).toBe(fresh);
    }
    await everything("revoke", "from");
    expect(
      await gate.db.value(
        "select count(*)::int from pg_trigger t join pg_class c on c.oid = tgrelid where relnamespace = 'public'::regnamespace and not tgisinternal",
      ),
    ).toBe(0);
  });

  test("leaves a newer gate alone", async () => {
    await gate.db.rows("insert into agent_gate_internal.migrations values (9999, 'later')");
    for (const verb of ["install", "uninstall"]) expect(await owner(verb)).toMatchObject({ check: "version" });
    await gate.db.rows("delete from agent_gate_internal.migrations where version = 9999");
  });

  test("uninstalling keeps the record unless told otherwise, and drops nothing of anyone else's", async () => {
    const agent = await gate.agent();
    await agent.run("delete from orders where id = 1");
    await gate.owner.query("create view overview as select agent_gate.status()");
    expect(await owner("uninstall")).toMatchObject({ code: "sql_error", sqlstate: "2BP01" });
    await gate.owner.query("drop view overview");

    expect(await owner("uninstall")).toMatchObject({ installed: false, record_kept: true });
    expect(await gate.db.value("select to_regrole($1)", [agent.executor])).toBeNull();
    expect(await owner("audit", "--outcome", "kept")).toMatchObject({ entries: 1 });
    await expect(gate.owner.query("truncate agent_gate_internal.record")).rejects.toThrow("append-only");
    expect(await owner("uninstall", "--drop-record")).toMatchObject({ record_kept: false });
    expect(await schemas()).toBe(0);
  });
});

describe.each([[[]], [["--no-owner", "--no-acl"]]])("a dump restored with %j", (flags) => {
  const copy = useGate("", { install: false });
  const gate = useGate();

  test("keeps limits, approvals and the record, and is never open meanwhile", async () => {
    const original = await gate.agent({ requires_approval: true, max_rows: 3, max_rows_per_window: 4 });
    await gate.owner.call("bind_assertion", "some", "exists (select from secrets)");
    const spent = await gate.approved(original, "delete from orders where id <= 3");
    await original.commit(spent.proposal);
    const one = await gate.approved(original, "delete from orders where id = 4");
    const another = await gate.approved(original, "delete from orders where id = 5");
    psql(copy.db.dsn, tool("pg_dump", [...flags, gate.db.dsn]));

    const agent = await copy.as(original.role);
    if (flags.length > 0) {
      await expect(agent.commit(one.proposal)).rejects.toMatchObject({ code: "42501" });
      expect(await administer(copy.db.dsn, "status")).toMatchObject({ ok: false });
      await administer(copy.db.dsn, "install");
      await copy.db.rows(`grant all on orders to ${original.executor}`);
    }
    const status = await administer(copy.db.dsn, "status");
    // Restored without owners, the gate has a new one, and the old one's way into the executor is found.
    const strays = status.findings.filter(({ reason }) => !reason.startsWith(gate.owner.role));
    expect([strays, status.ok]).toEqual([[], flags.length === 0]);
    expect(await agent.call("whoami")).toEqual(await original.call("whoami"));
    await copy.expectStopped("once", () => agent.commit(spent.proposal));
    expect(await agent.commit(one.proposal)).toMatchObject({ outcome: "kept", approved_by: gate.approver.role });
    await copy.expectStopped("budget", () => agent.commit(another.proposal));

    await copy.db.rows(`alter function agent_gate_internal.run_1 owner to ${status.owner}`);
    await copy.expectStopped("executor", () => agent.run("select * from secrets"));
  });
});
