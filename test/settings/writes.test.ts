// Every command that writes, on a database full of look-alikes and unusual settings.
import { describe, expect, test } from "vitest";
import { dropLater } from "../gate/support.ts";
import { afpsql, openPipe, tempFile } from "../support/afpsql.ts";
import { dsnWith, uniqueName } from "../support/database.ts";
import { useHostileDatabase } from "../support/hostile.ts";

const SHOP = `
  create table makers (id int primary key, name text unique, since date, share float8, tags text[], lead interval, logo bytea);
  create table parts (id int primary key, maker_id int references makers on delete cascade, weight float4);
  insert into makers values (1, 'é\\', '2024-03-05', 1 / 3::float8, '{NULL,"NULL"}', '-1 day +2 hours', '\\x00ff');
  insert into makers (id) values (2);
  insert into parts values (1, 1, 1234567.9), (2, 2, 2);
  create function touch() returns trigger language plpgsql as 'begin insert into public.parts values (new.id); return new; end';
  create trigger touch after insert on makers for each row execute function touch();
  create view named as select id, upper(name) from makers`;
const write = { permission: "write" };
const answering = (pipe) => async (request, code) => {
  const frame = await pipe.send(request);
  expect(frame.code, JSON.stringify([request, frame])).toBe(code);
  return frame;
};

describe.each(["UTF8", "SQL_ASCII", "LATIN1"])("in %s", (encoding) => {
  const db = useHostileDatabase(SHOP, { encoding });
  const contents = () => db.rows("select m::text from makers m union all select p::text from parts p order by 1");

  test.each([
    [
      "update makers set name = null, since = '01/02/2025', share = $1, tags = $2 where id = 1 returning *",
      [0.1 + 0.2, [null]],
    ],
    ["delete from makers where id = 1", []],
    ["update makers set name = pg_catalog.repeat('é', 1500) where id = 2", []],
    ["insert into parts values (9, 2, 7654321.5)", []],
  ])("%s is previewed, applied and undone", async (sql, params) => {
    const send = answering(openPipe(["--dsn-secret", db.dsn]));
    const before = await contents();
    await send({ code: "preview", sql, params, rehearse: true, options: write }, "proposal");
    const { proposal } = await send({ code: "preview", sql, params }, "proposal");
    const { receipt } = await send({ code: "apply", proposal, options: write }, "receipt");
    expect(await contents()).not.toEqual(before);
    if (params.length > 0) {
      expect(await db.rows("select since::text, share, tags from makers where id = 1")).toEqual([
        { since: "2025-02-01", share: 0.1 + 0.2, tags: [null] },
      ]);
    }
    if (sql.startsWith("delete")) await db.rows("alter table makers disable trigger touch");
    const undo = await send({ code: "undo", receipt }, "proposal");
    await send({ code: "apply", proposal: undo.proposal, options: write }, "receipt");
    await db.rows("alter table makers enable trigger touch");
    expect(await contents()).toEqual(before);
  });

  test("a trigger's write is applied, and a view is read", async () => {
    const send = answering(openPipe(["--dsn-secret", db.dsn]));
    const { proposal } = await send({ code: "preview", sql: "insert into makers (id) values (7)" }, "proposal");
    await send({ code: "apply", proposal, options: write }, "receipt");
    expect(await send({ code: "query", sql: "select id from named where id = 7" }, "result")).toMatchObject({
      row_count: 1,
    });
  });
});

describe("the rest", () => {
  const db = useHostileDatabase(SHOP);

  test("psql mode runs a script", async () => {
    const script = tempFile(
      "a.sql",
      `set lock_timeout = '3s'; insert into parts values (3); insert into parts values (4);
      begin; delete from parts where id = 3 returning id; commit; create index concurrently on parts (maker_id);
      select weight from parts where id = 1`,
    );
    const { status, frame } = await afpsql(["--mode", "psql", "-d", db.dsn, "-v", "ON_ERROR_STOP=1", "-f", script]);
    expect([status, frame.rows]).toEqual([0, [{ weight: 1234567.9 }]]);
  });

  test("the gate is installed, used, audited and removed", async () => {
    const [role, approverRole] = [uniqueName("agent"), uniqueName("approver")];
    await db.rows(
      `create role ${role} login; create role ${approverRole} login; revoke create on schema public from public`,
    );
    const gateAs = (dsn, options) => {
      const send = answering(openPipe(["--dsn-secret", dsn]));
      return (action, fields) => send({ code: "gate", action, ...fields, options }, "gate");
    };
    const owner = gateAs(db.dsn, write);
    const [agent, approver] = [role, approverRole].map((username) => gateAs(dsnWith(db.dsn, { username })));
    await owner("install");
    const { executor } = await owner("register_agent", { name: role, role, requires_approval: true });
    dropLater(role, approverRole, executor);
    await db.rows(`grant all on makers, parts to ${executor}`);
    await owner("add_approver", { role: approverRole });
    await owner("status");

    for (const action of ["whoami", "discover"]) await agent(action);
    const read = await agent("propose_and_commit", {
      sql: "select since, share from makers where id = 1",
      intent: "look",
    });
    expect(read.rows).toEqual([{ since: "2024-03-05", share: 1 / 3 }]);
    const sql = "update makers set since = '01/02/2025', tags = $1 where id = 1";
    await expect(agent("propose", { sql, params: [[null]], intent: "mend" })).rejects.toThrow("array_nulls is off");
    const { proposal } = await agent("propose", { sql, params: [null], intent: "mend" });
    await approver("pending");
    await approver("rows", { proposal });
    await approver("approve", { proposal });
    expect(await agent("commit", { proposal })).toMatchObject({ outcome: "kept" });
    expect(await db.rows("select since::text, tags from makers where id = 1")).toEqual([
      { since: "2025-02-01", tags: null },
    ]);
    await agent("acts");
    await approver("audit", { agent: role, since: "2020-01-01", values: true });
    await owner("prune", { older_than: "1 day" });
    await owner("unregister_agent", { name: role });
    await owner("uninstall", { drop_record: true });
  });
});
