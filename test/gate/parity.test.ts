// The gate and a rehearsed preview observe a write by the same method, one in SQL and one in TypeScript.
import fc from "fast-check";
import { expect, test } from "vitest";
import { openPipe } from "../support/afpsql.ts";
import { useGate } from "./support.ts";

const gate = useGate("create table secrets ()");

const LAYOUTS = {
  plain: "create table items (id int primary key, n int, note text)",
  partitioned: `
    create table items (id int primary key, n int, note text) partition by range (id);
    create table items_low partition of items for values from (0) to (4);
    create table items_high partition of items default`,
  inherited: `
    create table items (id int primary key, n int, note text);
    create table items_wide (extra int default 7) inherits (items);
    insert into items_wide values (8, 0), (9, 1)`,
};

const trigger = (name, when, body) => `
  create function ${name}() returns trigger language plpgsql as $$ begin ${body}; return coalesce(new, old); end $$;
  create trigger ${name} ${when} execute function ${name}()`;

const REACTIONS = [
  trigger("audit", "after insert or update or delete on items for each row", "insert into log (what) values (tg_op)"),
  trigger("tally", "after insert or delete on items for each row", "update totals set n = n + 1"),
  trigger("once", "after update on items for each statement", "delete from log where id = 1"),
  trigger("lower_note", "before insert or update on items for each row", "new.note := lower(new.note)"),
  trigger("spare", "before delete on items for each row", "if old.id = 2 then return null; end if"),
  trigger("orphans", "after delete on parts for each row", "insert into log (what) values (old.id)"),
  trigger(
    "attempt",
    "after update on items for each row",
    "begin insert into totals values (1, 0); exception when unique_violation then update totals set n = n + 1; end",
  ),
  "create rule also as on update to items do also insert into log (what) values (old.id)",
  "create rule soft as on delete to items do instead update items set note = 'gone' where id = old.id",
];

const STATEMENTS = [
  "update items set n = n + 1 where id % 2 = 1",
  "update items set note = 'New', n = n + 1 where id = 2",
  "update items set id = id + 20 where id = 3",
  "update items set n = 5 where false",
  "delete from items where id in (1, 2, 9)",
  "delete from parts where item_id = 1",
  "insert into items (id, note) values (30, 'A'), (31, 'B')",
  "insert into items (id, n) values (1, 5), (40, 5) on conflict (id) do update set n = excluded.n",
  "with gone as (delete from parts where id = 2 returning id) insert into log (what) select id from gone",
];

const schemas = fc.record({
  layout: fc.constantFrom(...Object.keys(LAYOUTS)),
  action: fc.constantFrom("cascade", "set null"),
  reactions: fc.subarray(REACTIONS, { maxLength: 3 }),
});

const ddlOf = ({ layout, action, reactions }) => `
  ${LAYOUTS[layout]};
  create table parts (id int primary key, item_id int references items on delete ${action} on update cascade);
  create table log (id serial primary key, what text);
  create table totals (id int primary key, n int);
  insert into items select id, id from generate_series(1, 6) id;
  insert into parts select id, 1 + id % 3 from generate_series(1, 6) id;
  insert into log (what) values ('first');
  insert into totals values (1, 0);
  ${reactions.join(";")}`;

/** Warnings are each side's own, and neither promises an order. */
function comparable({ warnings: _, ...effect }) {
  const sorted = (list) => list?.map((entry) => JSON.stringify(Object.entries(entry).sort())).sort();
  const tidy = (entry) => ({ ...entry, ...(entry.columns && { columns: entry.columns.toSorted() }) });
  return { ...tidy(effect), cascades: sorted(effect.cascades.map(tidy)), writes: sorted(effect.writes?.map(tidy)) };
}

test("a rehearsed preview and the gate report the same effect", { timeout: 180_000 }, async () => {
  const agent = await gate.agent({ requires_approval: true });
  const pipe = openPipe(["--dsn-secret", gate.owner.dsn]);
  const isVersion14 = (await gate.owner.query("show server_version")).rows[0].server_version.startsWith("14.");
  let compared = 0;
  for (const schema of fc.sample(schemas, { seed: 11, numRuns: 12 })) {
    await gate.owner.query(`
      drop schema public cascade; create schema public; grant usage on schema public to public; ${ddlOf(schema)};
      grant all on all tables in schema public to ${agent.executor};
      grant all on all sequences in schema public to ${agent.executor}`);
    for (const sql of STATEMENTS) {
      const held = await agent.propose(sql);
      const preview = await pipe.send({ code: "preview", sql, rehearse: true, permission: "write" });
      const story = `${sql}\n${JSON.stringify(schema)}\n${held.reason ?? ""} ${preview.error ?? preview.message ?? ""}`;
      if (held.sql_error) {
        expect.soft(preview, story).toMatchObject({ sqlstate: held.sql_error.sqlstate });
        continue;
      }
      // A preview starts from a prediction, and refuses the few writes that it can't predict.
      if (preview.error_code === "unsupported_statement" && held.outcome === "held") continue;
      expect.soft([held.outcome, preview.code], story).toEqual(["held", "proposal"]);
      if (!preview.effect || !held.effect) continue;
      // PostgreSQL 14 moves a referenced row between partitions as a delete and an insert, and a preview shows it so.
      if (isVersion14 && schema.layout === "partitioned" && sql.includes("set id =")) {
        const childRows = ({ cascades }) => cascades.find(({ table }) => table === "public.parts")?.row_count;
        expect.soft(childRows(held.effect), story).toBe(childRows(preview.effect));
        continue;
      }
      expect.soft(comparable(held.effect), story).toEqual(comparable(preview.effect));
      compared++;
    }
  }
  expect(compared).toBeGreaterThan(85);
});
