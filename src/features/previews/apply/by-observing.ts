// Applies a change of which nothing was predicted, by running its statements and looking at what they wrote.
import type { Statement } from "../../../db/statement.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { planSteps, type WritePlan } from "../changes/write-plan.ts";
import { rootOf, type TableTally, totalOf } from "../observe/counters.ts";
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
      const replies = await observer.tx
        .send([...statements, ...SETTLE_AND_COUNT, setLocally(EXACT_INPUT)])
        .catch((error) => {
          const step = (error instanceof SqlError ? error.index : undefined) ?? Infinity;
          throw step < statements.length ? new StepFailure(error, step) : error;
        });
      const tallies = observer.tallies(replies.at(-2) as (typeof replies)[number]);
      const seen = await observer.observe(tallies, { planned: plan.rehearsed ?? [], places: [] });
      // A trigger may keep a temporary table. Here it could be the change itself, or hide a change to the catalogs.
      const ddl = mayHaveRunDdl(tallies, observer.baseline) ? ["it writes to the system catalogs"] : [];
      const uncounted = [...new Set([...seen.uncounted, ...tallies.flatMap(temporaryWrites), ...ddl])];
      return { observation: { ...seen, uncounted } };
    },
  };
}

const temporaryWrites = (tally: TableTally): string[] =>
  tally.isTemporary && totalOf(tally) > 0 ? [`it writes to ${rootOf(tally).name}, a temporary table`] : [];
