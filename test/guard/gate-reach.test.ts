// The gate judges what a statement reaches as the read guard does, on the same cases.
import { beforeAll, expect, test } from "vitest";
import { SHOP, useGate } from "../gate/support.ts";
import { FOREIGN_TABLES, HONEST_READS, LOOK_ALIKE_EXTENSIONS, REACHES, REACHING } from "./reach-fixture.ts";

const gate = useGate(`${SHOP}; set check_function_bodies = off; ${REACHING}; grant usage on schema other to public`);
beforeAll(() => gate.db.rows(`create extension pgcrypto; ${FOREIGN_TABLES} ${LOOK_ALIKE_EXTENSIONS}`));

/** The gate refuses these for their form alone. */
const isProposable = (sql) => !/^explain|U&|set_config|table_to_xml/.test(sql);

async function reasonsFor(agent, statements) {
  const reasons = [];
  for (const sql of statements) {
    const { outcome, reason } = await agent.run(sql);
    reasons.push([sql, reason ?? outcome]);
  }
  return reasons;
}

test("refuses what reaches a function that no rollback undoes, with the path", async () => {
  const cases = [
    ...REACHES.filter(([sql]) => isProposable(sql)),
    ["table guarded", "policy watch on public.guarded → public.by_string()"],
    ["table piped", "foreign table public.piped → COPY"],
    ["insert into stamped values (1)", "default of public.stamped.n → public.lies()"],
    ["insert into holder values (1)", "domain public.checked"],
    ["insert into t with locker as (select 1) select 3 returning (table locker)", "view public.locker"],
    ["update t set name = x from locker", "view public.locker"],
  ];
  const agent = await gate.agent();
  // The gate names types with their schema, keeps to ASCII for any encoding, and won't read Unicode escapes.
  const loosely = (path) =>
    expect.stringContaining(
      path
        .replace(/(from|domain) (coin|checked)/, "$1 public.$2")
        .replaceAll("→", "->")
        .replace(/(by_escapes\(\)).*/, "$1"),
    );
  expect(
    await reasonsFor(
      agent,
      cases.map(([sql]) => sql),
    ),
  ).toEqual(cases.map(([sql, path]) => [sql, loosely(path)]));
  expect(
    (await agent.query("select from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()")).rowCount,
  ).toBe(0);
});

test("runs honest reads", async () => {
  const statements = [
    ...HONEST_READS.filter((sql) => isProposable(sql) && sql !== "table guarded"),
    "select gen_salt('bf'), outside.pure()",
  ];
  expect(await reasonsFor(await gate.agent(), statements)).toEqual(statements.map((sql) => [sql, "read"]));
});

test("keeps a write whose rule or trigger only notifies", async () => {
  await gate.owner.query(`
    create function announce() returns int language plpgsql as $$ begin notify news; perform pg_notify('news', ''); return 1; end $$;
    create table news (id int primary key default announce())`);
  expect(await (await gate.agent()).run("insert into news default values")).toMatchObject({ outcome: "kept" });
});

test("refuses an extension's volatile function until the owner trusts it", async () => {
  const agent = await gate.agent();
  const statements = ["select outside.send_mail('a')", "table outside.mailer", "select outside.looks_pure()"];
  expect(await reasonsFor(agent, statements)).toEqual(
    statements.map((sql) => [sql, expect.stringContaining("is a volatile function of the extension mailer")]),
  );
  expect((await agent.run("select outside.embedding('a')")).reason).toContain("acts outside the database");

  await gate.owner.query("select agent_gate.trust('{outside.send_mail}')");
  expect(await reasonsFor(agent, statements)).toEqual(statements.map((sql) => [sql, "read"]));
});
