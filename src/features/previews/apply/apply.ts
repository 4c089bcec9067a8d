import type { Context } from "../../../core/context.ts";
import type { Store } from "../../../core/store.ts";
import { admit } from "../../../proposals/admission.ts";
import { type Held, type Oversight, reasonToHold } from "../../../proposals/clearance.ts";
import { commitOnce, type TakeClaim } from "../../../proposals/commit.ts";
import { withoutRows } from "../../../proposals/erase.ts";
import type { ReceiptFrame } from "../../../proposals/frames.ts";
import { hold } from "../../../proposals/hold.ts";
import type { ProposalRecord } from "../../../proposals/store/format.ts";
import { newId } from "../../../proposals/store/records.ts";
import { targetOf } from "../../../proposals/target.ts";
import type { Effect } from "../../../protocol/effect.ts";
import { loadedPlan, storedChange } from "../changes/stored-rows.ts";
import type { WritePlan } from "../changes/write-plan.ts";
import type { ResolvedApplyInputs } from "../inputs.ts";
import { readingOf } from "../predict/assess.ts";
import { cascadesOutOfSight, looksAsShown } from "../privacy/hidden-rows.ts";
import { unsupported } from "../refusals.ts";
import { sameDatabase } from "../same-database.ts";
import { actualEffect } from "../verify/actual-effect.ts";
import { isAsShown } from "../verify/shown.ts";
import { withAttempts } from "./attempts.ts";
import { fateByRows } from "./fate-by-rows.ts";
import { listedKeys } from "./record.ts";
import type { EarlierRun } from "./rehearse.ts";
import { NOT_APPROVED, notAsShown, replacementFor } from "./replace.ts";
import { type Outcome, type Run, runPlan } from "./run.ts";

/** Ends an apply whose writes are not to be kept as things stand. */
class NotKept extends Error {
  constructor(
    /** Why it needs an approval, if it does. */
    readonly because: Held | undefined,
    /** Set if it wrote what the proposal didn't show. */
    readonly seen?: EarlierRun,
  ) {
    super("the write was not kept");
  }
}

export async function applyRows(
  store: Store,
  proposal: ProposalRecord,
  inputs: ResolvedApplyInputs,
  context: Context,
): Promise<ReceiptFrame> {
  const { session, guard, destination, caller } = context;
  const admission = await admit(store, proposal, context, { ...inputs, fateByRows });
  const { terms, oversight, held } = admission;
  const { approval } = oversight;
  const stored = loadedPlan(proposal);
  refuseUnfaithful(proposal, stored);
  // A write that may do more than it shows is tried first, so that a person is asked once, and about all of it.
  const mayDoMore = !stored.rehearsed && !(proposal.effect.complete ?? stored.predictable);
  // A replacement is offered again only if it still shows what the apply writes.
  const needsTry = mayDoMore || inputs.inPlaceOf !== undefined;
  // A try would tell whether hidden rows woke a trigger.
  const mayTell = context.veil?.hiddenCascades?.some(({ action }) => action !== "trigger");
  if (held && !approval && (!needsTry || mayTell)) throw await hold(store, caller, proposal.id, admission, held);

  const target = { ...targetOf(destination), ...terms };
  const identify = sameDatabase(proposal, target, "proposal");
  const planned = { plan: stored, effect: proposal.effect };
  const { plan, effect: shown } =
    !approval && cascadesOutOfSight(context.veil, stored)
      ? await (await import("../privacy/catch-up.ts")).caughtUp(planned, identify, { ...readingOf(context), session })
      : planned;
  const run: Run = { session, guard, plan, sameDatabase: identify };
  const receiptOf = async (outcome: Outcome, takeClaim: TakeClaim): Promise<ReceiptFrame> => {
    const effect = await verified(shown, plan, outcome, oversight, held);
    const { count, xid, identity, ticket } = outcome;
    const id = newId("receipt");
    const applied = { proposal: proposal.id, target, applied_at: new Date().toISOString(), ...approval, effect };
    const keys = listedKeys(outcome.keys, context.options.numbers, context.veil);
    const truncated = keys.length < Math.min(count, effect.row_count) || undefined;
    const changes = outcome.changes.map(storedChange);
    const receipt = {
      id,
      ...applied,
      applied_by: caller.name(),
      server: { ...plan.server, ...identity },
      xid,
      changes,
    };
    await takeClaim(inputs.no_undo ? withoutRows(receipt) : receipt, ticket);
    const no_undo = inputs.no_undo || undefined;
    return {
      code: "receipt",
      receipt: id,
      ...applied,
      row_count: count,
      keys,
      truncated,
      no_undo,
      trace: { row_count: count },
    };
  };

  try {
    return await withAttempts(plan, (attempt) =>
      commitOnce(store, proposal, context, (takeClaim) =>
        runPlan(run, attempt, (outcome) => receiptOf(outcome, takeClaim)),
      ),
    );
  } catch (error) {
    if (!(error instanceof NotKept)) throw error;
    const { because, seen } = error;
    const { id } = seen
      ? await replacementFor({ ...proposal, effect: shown, target, terms }, run, seen, store, context)
      : proposal;
    if (because) throw await hold(store, caller, id, admission, because);
    throw notAsShown(id);
  }
}

/** Gives the effect that the apply really had, if that may be kept. `held` is the policies' answer to the shown one. */
async function verified(
  shown: Effect,
  plan: WritePlan,
  { actual, warnings }: Outcome,
  oversight: Oversight,
  held: Held | undefined,
): Promise<Effect> {
  const effect = actual ? actualEffect(shown, actual, warnings) : { ...shown, complete: true };
  const veil = oversight.approval ? undefined : oversight.veil;
  if (!actual || (veil ? looksAsShown(veil, plan, shown, actual, effect) : isAsShown(plan, shown, actual, effect))) {
    if (held && !oversight.approval) throw new NotKept(held);
    return effect;
  }
  const because = (await reasonToHold(effect, oversight)) ?? held ?? (oversight.approval && NOT_APPROVED);
  if (because || shown.complete || plan.rehearsed) throw new NotKept(because, { actual, endedAt: performance.now() });
  return effect;
}

/** 0.7 kept no SQL, and the rows that it predicted don't stand for these. */
function refuseUnfaithful({ effect, undoes }: ProposalRecord, { predictable }: WritePlan): void {
  if (effect.complete !== undefined || predictable) return;
  if (undoes || effect.operation === "upsert" || effect.warnings.some(({ code }) => code === "rule")) {
    throw unsupported("afpsql 0.7 made this proposal, and couldn't take its triggers or rules into account").with({
      hint: "Nothing was written. Preview it again.",
    });
  }
}
