// Applies an undo under triggers. They fire for it as for any write, so it goes step by step: it writes some rows, sees
// what the triggers made of that, and writes what is still amiss, until every row is as it was or that proves impossible.
import type { Reply } from "../../../db/statement.ts";
import { type Failure, SqlError } from "../../../protocol/errors.ts";
import type { AnyBatch } from "../batch.ts";
import { reportedName } from "../catalog/table.ts";
import { groupedBy } from "../grouped.ts";
import { TALLY } from "../observe/counters.ts";
import type { Observation, Observer } from "../observe/observer.ts";
import type { Plan } from "../plan.ts";
import { cannotUndo } from "../refusals.ts";
import { type Circumstances, type Method, SETTLE_AND_COUNT, type Written } from "./method.ts";
import { Remainder } from "./remainder.ts";
import { RowWrites } from "./writes.ts";

/** One write of a table's rows, and two to mend what triggers did to them since. */
const MAX_WRITES = 3;
/** The classes of error that another order of writes may avoid: constraints, triggers' own errors, and rules in WITH. */
const BY_ORDER = /^(23|P0|27|09|0A)/;

export function byRestoring(plan: Plan, { mayRetry }: Circumstances): Method {
  return { statements: [], finish: (_, observer) => restore(plan, observer, mayRetry) };
}

const stepOf = ({ table, operation }: AnyBatch): string => `${table.oid} ${operation}`;

async function restore(plan: Plan, observer: Observer, mayRetry: boolean): Promise<Written> {
  const remainder = new Remainder(plan);
  const writes = new Map<string, number>();
  let observation: Observation = { changes: [], unseen: [], uncounted: [], managed: [] };
  for (let left = remainder.after(observation, []); left.length > 0; ) {
    const stuck = left.find((batch) => writes.get(stepOf(batch)) === MAX_WRITES);
    if (stuck) throw overridden(stuck);
    const { batches, tally } = await writeSome(left, observer);
    for (const step of new Set(batches.map(stepOf))) writes.set(step, (writes.get(step) ?? 0) + 1);

    const places = observation.changes.flatMap(({ before, after }) => [before ?? [], after ?? []].flat());
    observation = await observer.observe(observer.tallies(tally), { planned: plan.batches, places });
    if (observation.contended && mayRetry) break;
    left = remainder.after(observation, batches);
  }
  return { observation, warnings: remainder.warnings };
}

function overridden({ table, operation, written }: AnyBatch): Failure {
  const what = operation === "update" ? `${written.join(", ")} of ` : `the ${operation} in `;
  return cannotUndo(`a trigger or rule overrides ${what}${reportedName(table)}`);
}

/** Writes the first table whose constraints allow it. Rows that refer to each other have to be written together. */
async function writeSome(
  left: readonly AnyBatch[],
  observer: Observer,
): Promise<{ batches: AnyBatch[]; tally: Reply }> {
  const steps = [...groupedBy(left, stepOf).values()];
  let firstError: SqlError | undefined;
  for (const batches of steps.length > 1 ? [...steps, [...left]] : steps) {
    const write = new RowWrites(batches, "nothing").statement;
    try {
      const [, , , tally] = await observer.tx.send([SAVEPOINT, write, ...SETTLE_AND_COUNT, RELEASE]);
      return { batches, tally };
    } catch (error) {
      if (!(error instanceof SqlError && BY_ORDER.test(error.fields.sqlstate))) throw error;
      firstError ??= error;
      const [, , tally] = await observer.tx.send([ROLLBACK, RELEASE, TALLY]);
      observer.discount(tally);
    }
  }
  const { sqlstate, message, detail } = (firstError as SqlError).fields;
  throw cannotUndo(message).with({ sqlstate, detail });
}

const SAVEPOINT = { sql: "savepoint afpsql_step" };
const ROLLBACK = { sql: "rollback to afpsql_step" };
const RELEASE = { sql: "release afpsql_step" };
