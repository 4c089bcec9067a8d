import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { uniqueName } from "../support/database.ts";
import { failure, reachOf, usePreviews, warningsOf } from "./oracle.ts";

const clerk = uniqueName("clerk");
const shop = usePreviews(`create role ${clerk}`, { settings: { role: clerk, "app.tenant": "1" } });
const run = (sql) => shop.db.client.query(sql);
const rehearse = (sql) => shop.preview(sql, { rehearse: true, permission: "write" });

afterAll(() => run(`drop owned by ${clerk}; drop role ${clerk}`));
beforeEach(() =>
  shop.load(`
    create table customer (id serial primary key, tenant int, email text unique, name text, title text, active int);
    create table visit (id int primary key, customer_id int references customer on delete cascade);
    insert into customer (tenant, email, name, title, active)
      values (1, 'a@example.com', 'Ann', 'first', 1), (2, 'b@example.com', 'Bo', 'second', 1);
    insert into visit values (1, 1);
    grant usage on schema public to ${clerk};
    grant usage on all sequences in schema public to ${clerk};`),
);

test("a label is personal data only if the statement touches it", async () => {
  await run(`grant all on customer to ${clerk}`);
  const labelOf = async (sql) => (await shop.preview(sql)).detail.rows[0].label;
  expect(await labelOf("update customer set active = 0 where id = 1")).toBe("first");
  expect(shop.line).not.toMatch(/email|Ann/);
  expect(await labelOf("update customer set email = 'c@example.com' where id = 1")).toBe("a@example.com");
});

describe("with column grants", () => {
  beforeEach(() => run(`grant select (id, active), update (active, name), delete on customer to ${clerk}`));

  test("an update is previewed, applied and undone", async () => {
    const { effect, detail } = await shop.agrees("update customer set active = 0 where id = 1");
    expect(effect).toMatchObject({ row_count: 1, complete: true, warnings: [] });
    expect(detail.rows).toEqual([{ key: { id: 1 }, label: null, before: { active: 1 }, after: { active: 0 } }]);
    await shop.agrees("update customer set active = 2 where id = 1; update customer set active = 3 where id = 2", {
      isScript: true,
    });
    await shop.agrees("update customer set active = 0 where email = 'x'");
  });

  test("a row that has changed is not overwritten", async () => {
    const frame = await shop.preview("update customer set active = active + 1");
    await run("update customer set active = 7 where id = 2");
    expect(await shop.apply(frame)).toMatchObject({ ...failure("state_changed"), rows: [{ key: { id: 2 } }] });
  });

  test("a stamp is no obstacle", async () => {
    await run(`alter table customer add at timestamptz;
      create function stamp() returns trigger language plpgsql as 'begin new.at := now(); return new; end';
      create trigger stamp before update on customer for each row execute function stamp()`);
    const receipt = await shop.apply(await rehearse("update customer set active = 0 where id = 1"));
    expect(receipt).toMatchObject({ keys: [{ id: 1 }], effect: { complete: true, columns: ["active"] } });
    await shop.restore(receipt);
    expect(await shop.db.rows("select active from customer where id = 1")).toEqual([{ active: 1 }]);
  });

  test("a value that the role can't read is written, but can't be put back", async () => {
    const frame = await shop.preview("update customer set name = null where id = 1");
    expect(warningsOf(frame)).toEqual(["may_not_undo"]);
    expect(frame.detail.rows[0]).toMatchObject({ before: {}, after: { name: null } });
    const receipt = await shop.apply(frame);
    expect(await shop.db.rows("select name from customer where id = 1")).toEqual([{ name: null }]);
    expect(await shop.undo(receipt)).toMatchObject(failure("unsupported_statement"));
  });

  test("a cascade into a table that it can't read is counted by a rehearsal", async () => {
    const sql = "delete from customer where id = 1";
    expect(await shop.preview(sql)).toMatchObject(failure("unsupported_statement"));
    const frame = await shop.agrees(sql, { rehearse: true, undoes: false });
    expect(frame.effect).toMatchObject({ row_count: 1, unseen: 1, complete: false, cascades: [{ unseen: 1 }] });
  });

  test("a deleted row isn't put back in part", async () => {
    await run("drop table visit");
    expect(await shop.undo(await shop.write("delete from customer where id = 2"))).toMatchObject(
      failure("unsupported_statement"),
    );
  });
});

test("a role that may only insert gets what the statement gives", async () => {
  await run(`grant insert on customer, visit to ${clerk}`);
  const frame = await shop.agrees("insert into customer (email) values ('c@example.com'), ('d@example.com')", {
    undoes: false,
  });
  expect(frame.effect.complete).toBe(true);
  const receipt = await shop.write("insert into visit values (2, 1)");
  expect(receipt).toMatchObject({ row_count: 1, keys: [{ id: 2 }], effect: { complete: true } });
  expect(await shop.undo(receipt)).toMatchObject(failure("unsupported_statement"));
  expect(await shop.apply(await shop.preview("insert into visit values (2, 1)"))).toMatchObject({ sqlstate: "23505" });
  await shop.agrees("insert into visit values (2, 1), (3, 1) on conflict do nothing", {
    rehearse: true,
    undoes: false,
  });
});

test("it can apply what another role previewed", async () => {
  await run(`grant insert on visit to ${clerk}`);
  const { frame } = await shop.cli(["preview", "--sql", "insert into visit values (2, 1)"]);
  expect(await shop.apply(frame)).toMatchObject({ row_count: 1 });
});

describe("under row-level security", () => {
  beforeEach(() =>
    run(`grant all on customer, visit to ${clerk};
      alter table customer enable row level security;
      create policy own on customer using (tenant = current_setting('app.tenant')::int);
      create policy guests on customer for insert with check (tenant is null);
      create policy named on customer as restrictive for insert with check (name <> '');`),
  );

  test("a rehearsal writes the rows that the role would", async () => {
    expect((await shop.agrees("update customer set active = 0", { rehearse: true })).effect.row_count).toBe(1);
    expect(reachOf(await shop.agrees("delete from customer", { rehearse: true }))).toEqual(["visit cascade 1"]);
    await shop.agrees("update customer set tenant = 2 where id = 1", { rehearse: true });
  });

  test("a row that two statements write is one row", async () => {
    const script = `update customer set active = 5; insert into customer (id, tenant, name) values (8, 1, 'n'), (9, 1, 'n');
      delete from customer where id = 9; update customer set active = active + 1`;
    await run("drop table visit");
    const { effect } = await shop.agrees(script, { isScript: true, rehearse: true });
    expect(effect).toMatchObject({ row_count: 1, complete: true, cascades: [{ action: "insert", row_count: 1 }] });
  });

  test("a row that the role writes but can't see is counted", async () => {
    await run("create policy blind on customer for update using (true)");
    const { effect } = await shop.agrees("update customer set active = 5; update customer set title = 't'", {
      isScript: true,
      rehearse: true,
      undoes: false,
    });
    expect(effect.complete).toBe(false);
  });

  test("a role that sees other rows can't apply it", async () => {
    const { proposal } = await rehearse("update customer set active = 0");
    expect((await shop.cli(["apply", proposal, "--permission", "write"])).frame).toMatchObject(
      failure("state_changed"),
    );
  });

  test("an insert is tried against the policies", async () => {
    await shop.agreesOnAll(
      ["1, 'n'", "2, 'n'", "1, ''", "1, null"].map(
        (values) => `insert into customer (id, tenant, name) values (9, ${values})`,
      ),
    );
    await shop.agrees("insert into customer (name) values ('unseen')", { undoes: false });
  });
});
