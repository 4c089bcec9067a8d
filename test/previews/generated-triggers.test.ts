// Writes on schemas whose triggers, rules, keys and inheritance vary, beside another writer, held to the oracle.
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../support/database.ts";
import { usePreviews } from "./oracle.ts";
import { approve, trigger } from "./oversight.ts";

const shop = usePreviews();
const SEED = Number(process.env.AFPSQL_TEST_SEED ?? 20_260_111);
const RUNS = Number(process.env.AFPSQL_TEST_RUNS ?? 12);

const TABLES = ["a", "b", "c"];
const table = fc.constantFrom(...TABLES);
const id = fc.integer({ min: 1, max: 8 });
const events = fc.subarray(["insert", "update", "delete"], { minLength: 1 }).map((list) => list.join(" or "));

const COLUMNS = "id int not null, up int, n int default 0, s text default 'x'";
const LAYOUTS = {
  plain: (name) => `create table ${name} (${COLUMNS}, primary key (id))`,
  keyless: (name) => `create table ${name} (${COLUMNS})`,
  partitioned: (name) => `create table ${name} (${COLUMNS}, primary key (id)) partition by range (id);
    create table ${name}_low partition of ${name} for values from (0) to (4);
    create table ${name}_high partition of ${name} default`,
  inherited: (name) => `create table ${name} (${COLUMNS}, primary key (id));
    create table ${name}_kid (extra int) inherits (${name}); insert into ${name}_kid values (6, 1, 0, 'k', 42)`,
};
const layout = fc.constantFrom(...Object.values(LAYOUTS));
const action = fc.constantFrom("cascade", "cascade", "set null", "no action");

const ROW = "coalesce(new.id, old.id)";
const STEP = "case tg_op when 'DELETE' then -1 when 'INSERT' then 1 else new.n - old.n end";
const after = (body) => (name, on, when, other) =>
  trigger(name, `after ${when} on ${on}`, `if pg_trigger_depth() < 3 then ${body(other)}; end if; return null`);
const before = (body) => (name, on, when) =>
  trigger(name, `before ${when} on ${on}`, `${body(on)}; return coalesce(new, old)`);
const COUNTER = after(() => `update total set n = n + ${STEP} where id = ${ROW} % 2`);
const BEHAVIOURS = [
  COUNTER,
  after(() => `insert into audit values (tg_op || ${ROW})`),
  after((other) => `update ${other} set n = n + ${STEP} where id = coalesce(new.up, old.up)`),
  after((other) => `delete from ${other} where id = ${ROW} + 1`),
  after((other) => `begin insert into ${other} (id) values (${ROW} + 2); exception when unique_violation then end`),
  before(() => "if tg_op <> 'DELETE' then new.s := upper(new.s); end if"),
  before(() => "if tg_op <> 'DELETE' then new.s := left(md5(new.s), 4); end if"),
  before(() => `if ${ROW} = 2 then return null; end if`),
  before((on) => `if tg_op = 'DELETE' then update ${on} set s = 'gone' where id = old.id; return null; end if`),
  (name, on, when) =>
    trigger(name, `after ${when} on ${on}`, "insert into audit values (tg_op); return null", { each: "statement" }),
  (name, on, when) =>
    `create rule ${name} as on ${when.split(" ")[0]} to ${on} do also insert into audit values ('rule');`,
  (name, on) => `create rule ${name} as on delete to ${on} do instead update ${on} set s = 'gone' where id = old.id;`,
];
const behaviour = fc.tuple(fc.constantFrom(...BEHAVIOURS), table, events, table);

const schema = fc
  .tuple(layout, layout, action, action, table, fc.array(behaviour, { minLength: 1, maxLength: 4 }))
  .map(([b, c, ofB, ofC, counted, behaviours]) =>
    [
      "create table audit (what text); create table total (id int primary key, n int); insert into total values (0, 0), (1, 0)",
      ...[LAYOUTS.plain, b, c].map((create, at) => create(TABLES[at])),
      ...TABLES.map((name, at) => `insert into ${name} select g, 1 + g * ${at} % 4, g from generate_series(1, 5) g`),
      `alter table b add foreign key (up) references a on delete ${ofB} on update cascade`,
      `alter table c add foreign key (up) references a on delete ${ofC} on update cascade`,
      COUNTER("counted", counted, "insert or update or delete"),
      behaviours.map(([create, ...rest], at) => create(`t${at}`, ...rest)).join(""),
    ].join(";"),
  );

const where = fc.oneof(
  fc.constant(""),
  fc.tuple(fc.constantFrom("=", "=", "<", ">"), id).map(([operator, value]) => `where id ${operator} ${value}`),
);
const assignment = fc.constantFrom("n = n + 1", "s = 'y'", "up = 2", "id = id + 10");
const statement = fc.oneof(
  fc.tuple(table, assignment, where).map(([name, set, condition]) => `update ${name} set ${set} ${condition}`),
  fc.tuple(table, where).map(([name, condition]) => `delete from ${name} ${condition}`),
  fc
    .tuple(table, id)
    .map(([name, n]) => `insert into ${name} (id, up, n) values (${n + 5}, 1, ${n}), (${n + 20}, 2, 0)`),
);
const trial = fc.record({
  sql: statement,
  /** Another session's write, which is still open when the apply begins. */
  rival: fc.option(
    fc
      .tuple(fc.constantFrom("total", "total", ...TABLES), id)
      .map(([name, n]) => `update ${name} set n = n + 100 where id = ${name === "total" ? n % 2 : n % 4}`),
    { nil: undefined, freq: 2 },
  ),
  isApproved: fc.boolean(),
  rehearsesUndo: fc.boolean(),
});

const WAITING =
  "select count(*)::int from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
const untriggered = (sql) =>
  `set local session_replication_role = replica; ${sql}; set local session_replication_role = origin`;

/** Applies a proposal, and approves whatever is put in its place. */
async function applied(proposal, isApproved) {
  if (isApproved) approve(proposal);
  const first = await shop.apply(proposal);
  if (first.error_code !== "approval_required") return first;
  approve(first);
  return shop.apply(first);
}

/** Commits the rival's write once the apply waits for it, or has ended. Tells whether it waited. */
async function beside(other, rival, apply) {
  await other.query(`begin; ${untriggered(rival)}`);
  let isOver = false;
  const frame = apply().finally(() => {
    isOver = true;
  });
  let waited = false;
  while (!isOver && !waited) waited = (await shop.db.value(WAITING)) > 0;
  await other.query("commit");
  return { frame: await frame, waited };
}

/** Each table's net gain of rows is the effect's, and a table that the effect doesn't name is unchanged. */
function expectListed(start, written, { effect }, context) {
  const GAIN = { insert: 1, update: 0, delete: -1 };
  for (const name of ["audit", "total", ...TABLES]) {
    const rowsIn = (tables) => Object.keys(tables).flatMap((each) => (each.split("_")[0] === name ? tables[each] : []));
    const writes = [effect, ...effect.cascades].filter(
      ({ table, row_count }) => table === `public.${name}` && row_count,
    );
    const gain = writes.reduce((sum, { operation, row_count }) => sum + GAIN[operation] * row_count, 0);
    expect(rowsIn(written).length - rowsIn(start).length, `${name}: ${context()}`).toBe(gain);
    if (writes.length === 0) expect(rowsIn(written), `${name}: ${context()}`).toEqual(rowsIn(start));
  }
}

/** A table that triggers only appended to may keep those rows. Any other is as it was. */
function expectRestored(start, written, end, { effect }, context) {
  const changed = [...effect.cascades, { ...effect, action: "own" }]
    .filter(({ action, operation, row_count }) => row_count > 0 && (action !== "trigger" || operation !== "insert"))
    .map(({ table }) => table.replace("public.", ""));
  for (const [name, rows] of Object.entries(start)) {
    const mustBeExact = changed.some((table) => table === name || `${table}_low` === name || `${table}_high` === name);
    if (mustBeExact || !rows.every((row) => written[name].includes(row)))
      expect(end[name], `${name}: ${context()}`).toEqual(rows);
    else expect(end[name], `${name}: ${context()}`).toEqual(expect.arrayContaining(rows));
  }
}

test("an apply ends where the statement would, and its undo at the start, or they write nothing", async () => {
  const other = await connect(shop.db.dsn);
  onTestFinished(() => other.end());
  const tally = { written: 0, undone: 0, refused: 0, failed: 0, raced: 0 };

  async function check({ sql, rival: planned, isApproved, rehearsesUndo }) {
    const context = () => `${sql}\n${shop.line.slice(0, 1500)}`;
    const original = await shop.dump();
    const real = await shop.really(sql);
    const findsRow = planned && !isDeepStrictEqual((await shop.really(untriggered(planned))).tables, original);
    const rival = findsRow ? planned : undefined;
    const [rivalOnly, rivalFirst, rivalLast] = rival
      ? [
          await shop.really(untriggered(rival)),
          await shop.really(`${untriggered(rival)}; ${sql}`),
          await shop.really(`${sql}; ${untriggered(rival)}`),
        ]
      : [];
    const proposal = await shop.preview(sql);
    if (proposal.code !== "proposal") {
      expect(real.error ?? proposal.error_code === "unsupported_statement", context()).toBeTruthy();
      return "failed";
    }
    const apply = () => applied(proposal, isApproved);
    const { frame: receipt, waited } = rival ? await beside(other, rival, apply) : { frame: await apply() };
    const written = await shop.dump();
    if (receipt.code !== "receipt") {
      expect(written, context()).toEqual(rivalOnly?.tables ?? original);
      expect(real.error ?? waited, context()).toBeTruthy();
      return "failed";
    }
    expect(receipt.effect.complete, context()).toBe(true);
    expect(written, context()).toEqual((!rival ? real : waited ? rivalFirst : rivalLast).tables);
    const start = rivalOnly?.tables ?? original;
    expectListed(start, written, receipt, context);
    tally.written++;
    if (waited) tally.raced++;

    const undo = await shop.send({
      code: "undo",
      receipt: receipt.receipt,
      permission: rehearsesUndo ? "write" : "read",
    });
    const undone = undo.code === "proposal" ? await applied(undo, isApproved) : undo;
    if (undone.code !== "receipt") {
      // PostgreSQL gives XX000 for any delete whose cascade a rule has turned into an update.
      expect(["unsupported_statement", "state_changed", "XX000"], context()).toContain(
        undone.error_code ?? undone.sqlstate,
      );
      expect(await shop.dump(), context()).toEqual(written);
      expect(undone.proposal, context()).toBeUndefined();
      return "refused";
    }
    // Unless the apply waited, the rival may have met a row that the apply had added.
    if (!rival || waited) expectRestored(start, written, await shop.dump(), receipt, context);
    return "undone";
  }

  await fc.assert(
    fc.asyncProperty(schema, fc.array(trial, { minLength: 5, maxLength: 5 }), async (setup, trials) => {
      await shop.load(setup);
      for (const each of trials) tally[await check(each)]++;
    }),
    { seed: SEED, numRuns: RUNS, endOnFailure: true },
  );
  if (process.env.AFPSQL_TEST_RUNS) console.log(tally);
  expect(tally.written).toBeGreaterThan(2 * RUNS);
  expect(tally.raced).toBeGreaterThan(0);
  expect(tally.undone).toBeGreaterThan(tally.written / 3);
}, 900_000);
