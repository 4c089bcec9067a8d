// Runs each batch and rolls it back, so that a policy or a person is asked about all that the triggers will write.
import type { Context } from "../../../core/context.ts";
import type { Effect } from "../../../protocol/effect.ts";
import { rehearsePlan } from "../apply/rehearse.ts";
import type { Assessment } from "../predict/assess.ts";
import type { Batch } from "./batch-writer.ts";
import { type BatchRunner, isWaiting } from "./runner.ts";

type ShownBatch = Batch & Pick<Assessment, "detail">;

/** The batch keeps the rows that would be skipped now, so that the apply reports them. */
export async function rehearseBatch(stored: ShownBatch, runner: BatchRunner, context: Context): Promise<ShownBatch> {
  const { session, guard, options } = context;
  const how = { session, guard, sameDatabase: runner.sameDatabase, numbers: options.numbers };
  const seen = await runner.run(stored, ({ effect, plan }) =>
    rehearsePlan({ effect, plan: { ...plan, rehearsed: undefined }, detail: stored.detail }, how),
  );
  if (!seen) return stored;
  const { effect, detail, plan } = seen;
  if (isWaiting(stored)) return { ...stored, effect, detail, plan };
  if (plan.rehearsed) return { ...stored, effect, detail, plan: { ...stored.plan, rehearsed: plan.rehearsed } };
  const asPredicted: Effect = stored.plan.rehearsed ? effect : { ...stored.effect, complete: true };
  return { ...stored, effect: asPredicted, plan: { ...stored.plan, rehearsed: undefined } };
}
