// Statements made with another parser's tree, on schemas whose foreign keys vary, and held to the oracle.
import fc from "fast-check";
import { toSql } from "pgsql-ast-parser";
import { describe, expect, test } from "vitest";
import { UNUSUAL_SETTINGS } from "../support/hostile.ts";
import { usePreviews } from "./oracle.ts";

const SEED = Number(process.env.AFPSQL_TEST_SEED ?? 20_240_305);
const RUNS = Number(process.env.AFPSQL_TEST_RUNS ?? 12);

const ref = (name, table = undefined) => ({ type: "ref", name, table: table && { name: table } });
const integer = (value) => ({ type: "integer", value });
const binary = (op, left, right) => ({ type: "binary", op, left, right });

const TABLES = ["a", "b", "c"];
const NUMBERS = ["id", "up", "side", "n"];
const table = fc.constantFrom(...TABLES);
const constant = fc.oneof(
  { arbitrary: fc.integer({ min: 0, max: 9 }).map(integer), weight: 6 },
  fc.constant({ type: "null" }),
);
const number = (of) => {
  const column = fc.constantFrom(...NUMBERS).map((name) => ref(name, of));
  return fc.oneof(
    constant,
    column,
    fc
      .tuple(fc.constantFrom("+", "*", "%"), column, fc.integer({ min: 1, max: 20 }).map(integer))
      .map((parts) => binary(...parts)),
  );
};
const text = fc
  .string({ maxLength: 5, unit: fc.constantFrom("a", " ", "é", '"', "{", ",", "😀") })
  .map((value) => ({ type: "string", value }));
const comparison = (of) =>
  fc
    .tuple(
      fc.constantFrom("=", "<", ">=", "!="),
      fc.constantFrom(...NUMBERS).map((name) => ref(name, of)),
      constant,
    )
    .map((parts) => binary(...parts));
const condition = (of) =>
  fc.oneof(
    fc.constant(null),
    comparison(of),
    fc.tuple(fc.constantFrom("AND", "OR"), comparison(of), comparison(of)).map((parts) => binary(...parts)),
  );
const sets = (of) =>
  fc
    .uniqueArray(
      fc.oneof(
        {
          arbitrary: fc.record({
            column: fc.constantFrom(...NUMBERS),
            value: fc.oneof(number(of), fc.constant({ type: "default" })),
          }),
          weight: 4,
        },
        fc.record({ column: fc.constant("s"), value: text }),
      ),
      { minLength: 1, maxLength: 2, selector: ({ column }) => column },
    )
    .map((list) => list.map(({ column, value }) => ({ column: { name: column }, value })));

const update = table.chain((name) =>
  fc.record({ type: fc.constant("update"), table: fc.constant({ name }), sets: sets(name), where: condition(name) }),
);
const remove = table.chain((name) =>
  fc.record({ type: fc.constant("delete"), from: fc.constant({ name }), where: condition(name) }),
);
const insert = table.chain((name) =>
  fc.record({
    type: fc.constant("insert"),
    into: fc.constant({ name }),
    columns: fc.constant(["id", "up", "s"].map((column) => ({ name: column }))),
    insert: fc.oneof(
      fc
        .array(fc.tuple(fc.integer({ min: 4, max: 12 }).map(integer), constant, text), { minLength: 1, maxLength: 3 })
        .map((values) => ({ type: "values", values })),
      table.chain((source) =>
        fc.record({
          type: fc.constant("select"),
          columns: fc.tuple(number(source), number(source), text).map((list) => list.map((expr) => ({ expr }))),
          from: fc.constant([{ type: "table", name: { name: source } }]),
          where: condition(source),
          orderBy: fc.constant([{ by: ref("id", source) }]),
        }),
      ),
    ),
    onConflict: fc.oneof(
      fc.constant(null),
      fc.constant({ do: "do nothing" }),
      fc.record({
        on: fc.constant({ type: "on expr", exprs: [ref("id")] }),
        do: fc.record({ sets: sets("excluded") }),
        where: condition(name),
      }),
    ),
  }),
);
const statement = fc.oneof(update, remove, insert).map((tree) => toSql.statement(tree));

const action = fc.constantFrom("cascade", "cascade", "cascade", "set null", "set default", "no action", "restrict");
const key = fc
  .tuple(table, action, action)
  .map(([parent, gone, moved]) => `references ${parent} on delete ${gone} on update ${moved}`);
const schema = fc.array(key, { minLength: 6, maxLength: 6 }).map((keys) =>
  [
    ...TABLES.map(
      (
        name,
        at,
      ) => `create table ${name} (id int primary key, up int default 1, side int, n numeric(3, 1) default 2 check (n < 50), s varchar(4));
        insert into ${name} select g, nullif((g + ${at}) / 2, 0), nullif((g * ${at + 2}) % 7, 0), g / 2.0, 'x' from generate_series(1, 6) g`,
    ),
    ...TABLES.map(
      (name, at) =>
        `alter table ${name} add foreign key (up) ${keys[2 * at]}, add foreign key (side) ${keys[2 * at + 1]}`,
    ),
  ].join(";"),
);

describe.each([
  ["default settings", {}, SEED],
  ["unusual settings, in SQL_ASCII", { settings: UNUSUAL_SETTINGS, encoding: "SQL_ASCII" }, SEED + 1],
])("under %s", (_, options, seed) => {
  const shop = usePreviews("", options);
  test("generated statements end as they really would, and are undone", () => holdsToOracle(shop, seed), 600_000);
});

async function holdsToOracle(shop, seed) {
  const tally = { written: 0, failed: 0, refused: 0, doubted: 0 };
  await fc.assert(
    fc.asyncProperty(schema, fc.array(statement, { minLength: 6, maxLength: 6 }), async (setup, statements) => {
      await shop.load(setup);
      for (const sql of statements) {
        const original = await shop.dump();
        const real = await shop.really(sql);
        const frame = await shop.preview(sql);
        const context = () => `${sql}\n${shop.line.slice(0, 600)}\n${real.error?.message}`;
        if (frame.error_code === "unsupported_statement") tally.refused++;
        else if (frame.effect?.warnings.some(({ code }) => code === "row_order") && real.error) tally.doubted++;
        // PostgreSQL rejects a bad constant even where no row would take it, and the preview may not.
        else if (real.error && frame.effect?.row_count === 0 && real.error.code.startsWith("22")) tally.doubted++;
        else if (real.error) {
          // Where several constraints are broken, any of them may be the one that is named.
          expect(frame.code, context()).toBe("sql_error");
          tally.failed++;
        } else {
          expect(frame.code, context()).toBe("proposal");
          const receipt = await shop.apply(frame);
          expect(receipt.row_count, context()).toBe(real.count);
          expect(await shop.dump(), context()).toEqual(real.tables);
          const undo = real.count > 0 && (await shop.undo(receipt));
          if (undo.error_code === "unsupported_statement") {
            tally.refused++;
            continue;
          }
          if (undo) expect((await shop.apply(undo)).code, context()).toBe("receipt");
          expect(await shop.dump(), context()).toEqual(original);
          tally.written++;
        }
      }
    }),
    { seed, numRuns: RUNS, endOnFailure: true },
  );
  if (process.env.AFPSQL_TEST_RUNS) console.log(tally);
  expect(tally.written).toBeGreaterThan(RUNS);
  expect(tally.failed).toBeGreaterThan(0);
  expect(tally.refused).toBeLessThan((RUNS * 6) / 20);
}
