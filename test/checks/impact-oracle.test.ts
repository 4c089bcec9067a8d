// What a dry run foretells is held against a rehearsal's locks and rewrites, and against PostgreSQL's own count of scans.
import { expect, test } from "vitest";
import { useDatabase } from "../support/database.ts";
import { DDL_SCHEMA, generatedMigrations, reallyDone } from "./generated-ddl.ts";
import { useQueue } from "./support.ts";

const SEED = Number(process.env.AFPSQL_TEST_SEED ?? 1);
const MIGRATIONS = Number(process.env.AFPSQL_TEST_RUNS ?? 50);
const PATIENCE = 1_000_000;

const db = useDatabase(DDL_SCHEMA);
const send = useQueue(db);
const fileOf = (statements) => [{ path: "m.sql", text: statements.join(";\n") }];
const write = { permission: "write" };

test("no work or lock is foretold wrongly, and at most 1 in 20 is unknown", { timeout: PATIENCE }, async () => {
  const wrong = [];
  const counts = { statements: 0, unknown: 0 };
  for (const migration of generatedMigrations(SEED, MIGRATIONS)) {
    const outcomes = await reallyDone(db.client, migration);
    const done = outcomes.filter(({ work }) => work);
    const statements = done.map(({ sql }) => sql);
    if (done.length === 0) continue;
    const foretold = await send({ code: "dry_run", sql_file: fileOf(statements) });
    const rehearsed = await send({ code: "rehearse", sql_file: fileOf(statements), options: write });
    for (const [at, { sql, work }] of done.entries()) {
      if (sql.startsWith("set ")) continue;
      const { impact, message, error } = foretold[at] ?? {};
      counts.statements++;
      if (impact?.work === "unknown") {
        counts.unknown++;
        // Its locks may be incomplete, and with them those that later statements hold.
        break;
      }
      // A rehearsal can't see that a TRUNCATE reaches a table whose lock and file are both the transaction's already.
      const seen = (locks) => locks.filter((lock) => !(sql.startsWith("truncate") && lock.held_since));
      const [ours, real] = [
        impact && { work: impact.work, locks: seen(impact.locks) },
        { work, locks: seen(rehearsed[at].locks) },
      ].map((each) => JSON.stringify(each));
      if (ours === real) continue;
      wrong.push(`${statements.slice(0, at + 1).join("; ")}\n  ${ours ?? message ?? error}\n  ${real}`);
      break;
    }
  }
  expect(wrong.join("\n")).toBe("");
  expect(counts.statements).toBeGreaterThan(MIGRATIONS * 2);
  expect(counts.unknown / counts.statements).toBeLessThanOrEqual(1 / 20);
});

test("a failure that it foretells is the one that comes, and it misses no dependent or cast", {
  timeout: PATIENCE,
}, async () => {
  const wrong = [];
  let foretold = 0;
  for (const migration of generatedMigrations(SEED + 1, MIGRATIONS)) {
    const outcomes = await reallyDone(db.client, migration);
    const at = outcomes.findIndex(({ sqlstate }) => sqlstate);
    // The generator's own faults, such as a missing column, are the business of other tests.
    if (at < 0 || /^(42703|42704|42P01|42601)$/.test(outcomes[at].sqlstate)) continue;
    // Two commands may have two faults.
    if (/, (add|alter|drop|validate|set) /.test(migration[at])) continue;
    const { sqlstate } = (await send({ code: "dry_run", sql_file: fileOf(migration.slice(0, at + 1)) })).at(-1);
    if (sqlstate) foretold++;
    const isMissed = !sqlstate && /^(2BP01|42846)$/.test(outcomes[at].sqlstate);
    if (isMissed || (sqlstate && sqlstate !== outcomes[at].sqlstate))
      wrong.push(`${migration.slice(0, at + 1).join("; ")}\n  ${sqlstate} for ${outcomes[at].sqlstate}`);
  }
  expect(wrong.join("\n")).toBe("");
  expect(foretold).toBeGreaterThan(2);
});

const SNAPSHOT = `
  select array_agg(line order by line) from (
    select concat_ws(' ', attrelid::regclass, attnum, attname, format_type(atttypid, atttypmod), attcollation, attnotnull, pg_get_expr(adbin, adrelid))
    from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum) join pg_class c on c.oid = attrelid
    where relnamespace = 'public'::regnamespace and attnum > 0
    union all
    select concat_ws(' ', conrelid::regclass, conname, convalidated, conislocal, pg_get_constraintdef(oid))
    from pg_constraint where connamespace = 'public'::regnamespace
    union all
    select concat_ws(' ', pg_get_indexdef(indexrelid), indisvalid, relispartition)
    from pg_index join pg_class c on c.oid = indexrelid where relnamespace = 'public'::regnamespace
  ) snapshot(line)`;

test("each safer script ends in the same schema, and blocks nobody for long", { timeout: PATIENCE }, async () => {
  const statements = new Set(generatedMigrations(SEED + 2, MIGRATIONS).flat());
  let tried = 0;
  for (const sql of [...statements].filter((each) => /add (?!x \w+$)|set not null|index|refresh/.test(each))) {
    const [{ findings = [] }] = await send({ code: "dry_run", sql });
    const safer = findings.find(({ code }) => code === "blocking_work")?.safer_sql;
    if (!safer) continue;
    const expected = await db.client.query(`begin; ${sql}`).then(
      () => db.value(SNAPSHOT),
      () => undefined,
    );
    await db.client.query("rollback");
    if (!expected) continue;
    const request = { sql_file: fileOf([safer]), autocommit: true };
    const alarms = (await send({ code: "dry_run", ...request })).flatMap(
      (frame) => frame.message ?? frame.findings ?? [],
    );
    expect
      .soft(
        alarms.filter(({ code }) => !/data_loss|breaking_change/.test(code)),
        `${sql}\n${safer}`,
      )
      .toEqual([]);
    const frames = await send({ code: "query", ...request, options: write });
    expect.soft(frames.at(-1), `${sql}\n${safer}`).toMatchObject({ code: "result" });
    expect.soft(await db.value(SNAPSHOT), `${sql}\n${safer}`).toEqual(expected);
    if (++tried % 10 === 0)
      await db.client.query(`drop schema public, other cascade; create schema public; ${DDL_SCHEMA}`);
  }
  expect(tried).toBeGreaterThan(MIGRATIONS / 5);
});
