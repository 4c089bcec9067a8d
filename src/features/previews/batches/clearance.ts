// Holds a policy and an approval against all the batches together. Neither is ever asked while a batch holds its locks.
import type { Context } from "../../../core/context.ts";
import type { Admission } from "../../../proposals/admission.ts";
import { type Held, reasonToHold } from "../../../proposals/clearance.ts";
import { hold } from "../../../proposals/hold.ts";
import { claimedBy, proposalFrame } from "../../../proposals/proposal.ts";
import { batchId } from "../../../proposals/store/batches.ts";
import type { BatchedProposal } from "../../../proposals/store/format.ts";
import type { Effect } from "../../../protocol/effect.ts";
import { NOT_APPROVED, notAsShown, saveReplacement } from "../apply/replace.ts";
import type { Outcome } from "../apply/run.ts";
import type { Assessment } from "../predict/assess.ts";
import { stateChanged } from "../refusals.ts";
import { actualEffect } from "../verify/actual-effect.ts";
import { isAsShown } from "../verify/shown.ts";
import { type Batch, BatchWriter, readBatch } from "./batch-writer.ts";
import { rehearseBatch } from "./rehearse.ts";
import type { BatchRunner } from "./runner.ts";
import { isWithin, sumOf } from "./totals.ts";

/** Ends a batch that wrote something about which nobody has been asked. */
export class Unforeseen extends Error {}

export class BatchClearance {
  /** The most that the policies have allowed. */
  #allowed: Effect;

  /** `proposal` has the target and terms of the apply. */
  constructor(
    readonly proposal: BatchedProposal,
    readonly admission: Admission,
    readonly runner: BatchRunner,
    readonly context: Context,
  ) {
    this.#allowed = proposal.effect;
  }

  /** The proposal says that it shows every row. */
  get #isExact(): boolean {
    return Boolean(this.proposal.effect.complete || this.proposal.in_batches.rehearsed);
  }

  /** A change that may do more than it shows is rehearsed first, so that it is not stopped halfway. */
  async beforeFirst(applied: Effect): Promise<void> {
    const { oversight, held } = this.admission;
    const isOverseen = oversight.policies.length > 0 || oversight.approval;
    if (isOverseen && !this.#isExact) await this.#askAboutRest(applied, false);
    if (held && !oversight.approval) throw await this.#hold(this.proposal.id, held);
  }

  /** Gives the effect that a batch really had, if that may be kept on top of what is `applied`. */
  verified({ plan, effect: shown }: Batch, isWhole: boolean, { actual, warnings }: Outcome, applied: Effect): Effect {
    if (!actual) return { ...shown, complete: true };
    const effect = actualEffect(shown, actual, warnings);
    if (isAsShown(plan, shown, actual, effect, !isWhole)) return effect;
    const { policies, approval } = this.admission.oversight;
    if (approval || this.#isExact) throw new Unforeseen();
    if (policies.length > 0 && !isWithin(sumOf(applied, effect), this.#allowed)) throw new Unforeseen();
    return effect;
  }

  /** Returns only if the batch may be tried again. */
  async afterUnforeseen(applied: Effect, wasRetried: boolean): Promise<void> {
    if (wasRetried) throw stateChanged("a batch wrote more than its rehearsal had just shown");
    await this.#askAboutRest(applied, true);
  }

  /** Throws unless the rehearsed whole may be kept. Where a person is to see it, it becomes a new proposal. */
  async #askAboutRest(applied: Effect, hasDiffered: boolean): Promise<void> {
    const { proposal, runner, context } = this;
    const { oversight, held } = this.admission;
    const writer = new BatchWriter(runner.store);
    const outcome = await writer.orDiscard(async () => {
      const differs = (await this.#rehearseRest(writer)) || hasDiffered;
      if (!writer.head || !differs) return undefined;
      const effect = sumOf(writer.head.effect, applied);
      const because = (await reasonToHold(effect, oversight)) ?? held ?? (oversight.approval && NOT_APPROVED);
      this.#allowed = effect;
      if (!because && !this.#isExact) return undefined;
      const in_batches = { ...proposal.in_batches, numbers: writer.numbers, runs: writer.runs, rehearsed: true };
      const seen = { ...(writer.head as Assessment), effect };
      await saveReplacement({ ...proposal, in_batches }, seen, runner.store, context, writer.id);
      return { because };
    });
    if (!outcome) return writer.discard();
    throw outcome.because ? await this.#hold(writer.id, outcome.because) : notAsShown(writer.id);
  }

  #hold(id: string, held: Held): Promise<Error> {
    return hold(this.runner.store, this.context.caller, id, this.admission, held);
  }

  /** Tells whether any batch went otherwise than predicted. */
  async #rehearseRest(writer: BatchWriter): Promise<boolean> {
    const { proposal, runner, context } = this;
    const { detail } = proposalFrame(proposal);
    let [differs, rowCount] = [false, 0];
    for (const number of proposal.in_batches.numbers) {
      if (await runner.store.claims.standing(batchId(claimedBy(proposal), number))) continue;
      const stored = await readBatch(runner.store, proposal.id, proposal.steps[0].statement, number);
      const seen = await rehearseBatch({ ...stored, detail }, runner, context);
      await writer.add(seen);
      differs ||= seen.plan.rehearsed !== undefined;
      rowCount += stored.effect.row_count;
      context.caller.stdio?.progress(rowCount, proposal.effect.row_count);
    }
    return differs;
  }
}
