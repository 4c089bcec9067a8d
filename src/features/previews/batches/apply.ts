// Applies a proposal a batch to a transaction. Each batch has a claim of its own, so any later apply goes on from there.
import { setTimeout as sleep } from "node:timers/promises";
import type { Context } from "../../../core/context.ts";
import type { Store } from "../../../core/store.ts";
import { type Admission, admit } from "../../../proposals/admission.ts";
import { commitOnce } from "../../../proposals/commit.ts";
import { withoutRows } from "../../../proposals/erase.ts";
import type { ReceiptFrame, WriteTarget } from "../../../proposals/frames.ts";
import { claimedBy } from "../../../proposals/proposal.ts";
import { type BatchReceipt, batchId, receiptIdFor } from "../../../proposals/store/batches.ts";
import { randomHex } from "../../../proposals/store/files.ts";
import type { BatchedProposal } from "../../../proposals/store/format.ts";
import { targetOf } from "../../../proposals/target.ts";
import { asKnownError, cancelled, Failure } from "../../../protocol/errors.ts";
import { withAttempts } from "../apply/attempts.ts";
import { fateByRows } from "../apply/fate-by-rows.ts";
import { listedKeys } from "../apply/record.ts";
import { MAX_RECEIPT_KEYS } from "../apply/returning.ts";
import { type Outcome, runPlan } from "../apply/run.ts";
import { storedChange } from "../changes/stored-rows.ts";
import type { ApplyInputs, ResolvedApplyInputs } from "../inputs.ts";
import { sameDatabase } from "../same-database.ts";
import { alongside } from "./alongside.ts";
import { type Batch, readBatch } from "./batch-writer.ts";
import { BatchClearance, Unforeseen } from "./clearance.ts";
import { committedBatch } from "./propose.ts";
import { mainOf, NO_SKIPS, rowsBeyond, skipsOf } from "./rows.ts";
import { BatchRunner } from "./runner.ts";
import { RunningReceipt } from "./running-receipt.ts";

export async function applyInBatches(
  store: Store,
  proposal: BatchedProposal,
  inputs: ResolvedApplyInputs,
  context: Context,
): Promise<ReceiptFrame> {
  const admission = await admit(store, proposal, context, { ...inputs, fateByRows }).catch(async (error) => {
    throw error instanceof Failure && error.fields.replaced_by
      ? await withEarlierBatches(error, store, proposal)
      : error;
  });
  return new BatchApply(store, proposal, admission, inputs, context).run();
}

async function withEarlierBatches(refusal: Failure, store: Store, proposal: BatchedProposal): Promise<Failure> {
  const receipt = await store.get("receipt", receiptIdFor(claimedBy(proposal)));
  if (!receipt) return refusal;
  const hint = `Some batches are applied, and can be undone with the receipt. Apply ${proposal.id} to go on.`;
  return refusal.with({ receipt: receipt.id, row_count: receipt.effect.row_count, hint });
}

class BatchApply {
  readonly #target: WriteTarget;
  readonly #runner: BatchRunner;
  readonly #clearance: BatchClearance;
  readonly #receipt: RunningReceipt;
  #keys: Outcome["keys"] = [];

  constructor(
    readonly store: Store,
    readonly proposal: BatchedProposal,
    readonly admission: Admission,
    readonly inputs: ApplyInputs,
    readonly context: Context,
  ) {
    const { terms, oversight } = admission;
    const target = { ...targetOf(context.destination), ...terms };
    this.#target = target;
    this.#runner = new BatchRunner(store, proposal, sameDatabase(proposal, target, "proposal"), context);
    this.#clearance = new BatchClearance({ ...proposal, target, terms }, admission, this.#runner, context);
    this.#receipt = new RunningReceipt(store, proposal, { target, ...oversight.approval }, context.caller);
  }

  async run(): Promise<ReceiptFrame> {
    try {
      const left = await this.#unapplied();
      await this.#clearance.beforeFirst(this.#receipt.effect);
      await this.#applyAll(left);
    } catch (error) {
      throw await this.#receipt.interrupted(asKnownError(error));
    }
    return this.#receipt.finish(
      listedKeys(this.#keys, this.context.options.numbers, this.context.veil),
      this.inputs.no_undo,
    );
  }

  /** The numbers of the batches that are left. Those of earlier applies are added to the receipt. */
  async #unapplied(): Promise<number[]> {
    const left: number[] = [];
    await this.#receipt.open();
    const own = new Set(this.proposal.in_batches.numbers);
    for (const number of this.#receipt.numbers) {
      const done = await this.#committed(number);
      if (done) this.#receipt.add(done);
      else if (own.has(number)) left.push(number);
    }
    return left;
  }

  async #applyAll(numbers: readonly number[]): Promise<void> {
    const { store, proposal, inputs, context } = this;
    let next: Batch | undefined;
    const load = async (at: number): Promise<void> => {
      const number = numbers[at];
      next =
        number === undefined ? undefined : await readBatch(store, proposal.id, proposal.steps[0].statement, number);
    };
    await load(0);
    for (let at = 1; next; at++) {
      context.caller.stdio?.progress(this.#receipt.rowsDone, proposal.effect.row_count);
      if (at > 1 && inputs.pause_ms) {
        await sleep(inputs.pause_ms, undefined, { signal: context.signal }).catch(() => Promise.reject(cancelled()));
      }
      await alongside(this.#apply(next), () => load(at));
    }
  }

  async #apply(stored: Batch, isRetry = false): Promise<void> {
    try {
      const wrote = await this.#runner.run(stored, (batch) => this.#commit(batch, stored));
      if (wrote && this.#keys.length < MAX_RECEIPT_KEYS) this.#keys = [...this.#keys, ...wrote.keys];
      // Another apply of the proposal may be what changed the rows.
      const done = wrote?.receipt ?? (await this.#committed(stored.number));
      if (done) this.#receipt.add(done);
      else this.#receipt.skip(skipsOf(mainOf(stored.plan.deltas)));
    } catch (error) {
      if (error instanceof Unforeseen) {
        await this.#clearance.afterUnforeseen(this.#receipt.effect, isRetry);
        return this.#apply(stored, true);
      }
      const { fields } = asKnownError(error);
      const mayBeDone = fields.committed || (error instanceof Failure && error.code === "already_applied");
      const done = mayBeDone && (await this.#committed(stored.number));
      if (done) this.#receipt.add(done);
      if (!done || fields.committed) throw error;
    }
  }

  #committed(number: number): Promise<BatchReceipt | undefined> {
    return committedBatch(this.store, claimedBy(this.proposal), number, this.context);
  }

  /** `batch` is what is left of `stored`. */
  #commit(batch: Batch, stored: Batch): Promise<{ receipt: BatchReceipt } & Pick<Outcome, "keys">> {
    const { store, proposal, context } = this;
    const { plan, number } = batch;
    const run = { session: context.session, guard: context.guard, plan, sameDatabase: this.#runner.sameDatabase };
    const claimed = batchId(claimedBy(proposal), number);
    return withAttempts(plan, (attempt) =>
      commitOnce(
        store,
        proposal,
        context,
        (takeClaim) =>
          runPlan(run, attempt, async (outcome) => {
            const receipt = this.#receiptOf(batch, stored, outcome);
            await this.#receipt.begin(receipt.server);
            await takeClaim(this.inputs.no_undo ? withoutRows(receipt) : receipt, outcome.ticket);
            await this.#receipt.refuseUndone();
            return { receipt, keys: outcome.keys };
          }),
        claimed,
      ),
    );
  }

  #receiptOf(batch: Batch, stored: Batch, outcome: Outcome): BatchReceipt {
    const { deltas, server } = batch.plan;
    const isWhole = deltas === stored.plan.deltas;
    return {
      id: batchId(this.#receipt.id, randomHex(4)),
      proposal: this.proposal.id,
      target: this.#target,
      applied_at: new Date().toISOString(),
      server: { ...server, ...outcome.identity },
      effect: this.#clearance.verified(batch, isWhole, outcome, this.#receipt.effect),
      skipped: isWhole ? NO_SKIPS : skipsOf(rowsBeyond(mainOf(stored.plan.deltas), mainOf(deltas))),
      xid: outcome.xid,
      changes: outcome.changes.map(storedChange),
    };
  }
}
