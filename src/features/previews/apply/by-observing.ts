// Applies a change of which nothing was predicted, by running its statements and looking at what they wrote.
import type { Statement } from "../../../db/statement.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { planSteps, type WritePlan } from "../changes/write-plan.ts";
import { rootOf, TALLY, type TableTally, totalOf } from "../observe/counters.ts";
import { mayHaveRunDdl } from "../observe/uncounted.ts";
import { ALL_ROWS } from "../queries/all-rows.ts";
import { EXACT_INPUT, setLocally } from "../queries/settings.ts";
import { type Method, SETTLE_AND_COUNT } from "./method.ts";

/** An error of the statement with this index. */
export class StepFailure extends SqlError {
  constructor(
    { fields }: SqlError,
    readonly step: number,
  ) {
    super(fields);
  }
}

/** Gives a row if the transaction has written to a table under row-level security. */
const IS_UNDER_POLICIES: Statement = {
  own: true,
  sql: `select from pg_lock_status()
    where pid = pg_backend_pid() and mode = 'RowExclusiveLock' and row_security_active(relation) limit 1`,
};

export function byObserving(plan: WritePlan): Method {
  const given = planSteps(plan).flatMap(({ statement }) => statement ?? []);
  const statements = given.map(
    // What it returns is of no use, and may be large.
    ({ sql, params, paramTypes }): Statement => ({
      sql,
      params,
      paramTypes,
      bindsNullElements: true,
      rows: { ...ALL_ROWS, maxRows: 0 },
    }),
  );
  return {
    statements: [setLocally(given[0]?.settings ?? {})],
    async finish(_, observer) {
      const clues = { planned: plan.rehearsed ?? [], places: [] };
      for (const [step, statement] of statements.entries()) {
        const [, secured] = await observer.tx.send([statement, IS_UNDER_POLICIES]).catch((error) => {
          throw error instanceof SqlError ? new StepFailure(error, step) : error;
        });
        // A row that is written twice counts twice. Under policies, only having seen both writes rules out a hidden row.
        if (secured.rowCount > 0 && step < statements.length - 1) {
          await observer.observe(observer.tallies((await observer.tx.send([TALLY]))[0]), clues);
        }
      }
      const [, tally] = await observer.tx.send([...SETTLE_AND_COUNT, setLocally(EXACT_INPUT)]);
      const tallies = observer.tallies(tally);
      const seen = await observer.observe(tallies, clues);
      // A trigger may keep a temporary table. Here it could be the change itself, or hide a change to the catalogs.
      const ddl = mayHaveRunDdl(tallies, observer.baseline) ? ["it writes to the system catalogs"] : [];
      const uncounted = [...new Set([...seen.uncounted, ...tallies.flatMap(temporaryWrites), ...ddl])];
      return { observation: { ...seen, uncounted } };
    },
  };
}

const temporaryWrites = (tally: TableTally): string[] =>
  tally.isTemporary && totalOf(tally) > 0 ? [`it writes to ${rootOf(tally).name}, a temporary table`] : [];
