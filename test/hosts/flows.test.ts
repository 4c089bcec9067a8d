// The main flows on imitations of hosted providers, with the login that their customers get.
import { describe, expect, test } from "vitest";
import { afpsql, openPipe } from "../support/afpsql.ts";
import { PROVIDERS, useProvider } from "./providers.ts";

describe.each(Object.keys(PROVIDERS))("on %s", (provider) => {
  const db = useProvider(provider);
  const asOwner = () => openPipe(["--dsn-secret", db.ownerDsn, "--permission", "write"]);
  const rows = () =>
    db.rows("select c::text, o::text from customers c left join orders o on customer_id = c.id order by 1, 2");

  test("a query gives every digit", async () => {
    expect((await asOwner().query("select score from customers where id = 1")).rows).toEqual([{ score: 1234567.9 }]);
  });

  test("inspect answers, and health says what it left out", async () => {
    const pipe = asOwner();
    const inspect = (action, fields = {}) => pipe.send({ code: "inspect", action, ...fields });
    for (const [action, fields] of [
      ...["schema", "database", "databases", "snapshot", "connections", "locks"].map((action) => [action]),
      ["table", { name: "orders", full: true }],
      ["indexes", { stats: true }],
    ]) {
      const { code, left_out } = await inspect(action, fields);
      expect({ action, code, left_out }).toEqual({ action, code: "result" });
    }
    const health = await inspect("health");
    expect(health.rows).toContainEqual(expect.objectContaining({ object: "orders(customer_id)" }));
    expect(health.left_out?.[0]).toEqual(
      provider === "aurora" ? { part: "replication_lag", sqlstate: "55000", reason: expect.any(String) } : undefined,
    );
  });

  test("a statement is checked, planned and rehearsed", async () => {
    const pipe = asOwner();
    expect(await pipe.query("create index on orders (nope)", { options: { dry_run: true } })).toMatchObject({
      sqlstate: "42703",
    });
    expect(await pipe.query("select * from orders", { options: { explain: true } })).toMatchObject({ findings: [] });
    const rehearse = ["--rehearse", "--permission", "write", "--sql", "alter table orders alter note type int using 1"];
    expect((await afpsql(["--dsn-secret", db.ownerDsn, ...rehearse])).frame).toMatchObject({
      rewritten: ["public.orders"],
      rolled_back: true,
    });
  });

  test.each([
    ["update customers set name = upper(name)", 2],
    ["delete from customers where id = 1", 1],
    ["insert into orders (customer_id) values (2)", 1],
  ])("%s is previewed, applied and undone", async (sql, row_count) => {
    const pipe = asOwner();
    const before = await rows();
    const apply = async (request) => pipe.send({ code: "apply", proposal: (await pipe.send(request)).proposal });
    const receipt = await apply({ code: "preview", sql });
    expect(receipt).toMatchObject({ code: "receipt", row_count });
    expect(await rows()).not.toEqual(before);
    expect(await apply({ code: "undo", receipt: receipt.receipt })).toMatchObject({ code: "receipt" });
    expect(await rows()).toEqual(before);
  });

  test("the gate goes from install to an approved commit, and is uninstalled", async () => {
    const owner = asOwner();
    const on = (pipe) => (action, fields) => pipe.send({ code: "gate", action, ...fields });
    const administer = on(owner);
    expect(await administer("install")).toMatchObject({ installed: true });
    for (const role of ["bot", "lead"]) await owner.query(`create role ${db.role(role)} login`);
    await administer("add_approver", { role: db.role("lead") });

    const register = () =>
      administer("register_agent", { name: db.role("a"), role: db.role("bot"), requires_approval: true });
    if (provider === "supabase") {
      const { check, error } = await register();
      expect([check, error.includes("net.http_request_queue"), error.includes("cron")]).toEqual([
        "grants",
        true,
        false,
      ]);
      await administer("trust", {
        objects: ["net.http_request_queue", "net.http_request_queue_id_seq", "net._http_response"],
      });
    }
    const { executor } = await register();
    await owner.query(`grant select, update on orders to ${executor}`);
    await owner.query(`create policy support on orders to ${executor} using (customer_id = 1)`);
    expect(await administer("status")).toMatchObject({ ok: true });

    const [bot, lead] = ["bot", "lead"].map((role) => on(openPipe(["--dsn-secret", db.dsnOf(role)])));
    const { proposal } = await bot("propose", { sql: "update orders set note = 'gated'", intent: "a test" });
    expect(await lead("approve", { proposal })).toMatchObject({ ok: true });
    expect(await bot("commit", { proposal })).toMatchObject({
      outcome: "kept",
      rows_written: provider === "supabase" ? 2 : 3,
    });
    expect(await administer("uninstall", { drop_record: true })).toMatchObject({ installed: false });
    expect(await db.value("select to_regrole($1)", [executor])).toBeNull();
  });
});
