// Runs one batch. If its rows have changed, it tries again with those that are left.
import type { Context } from "../../../core/context.ts";
import type { Store } from "../../../core/store.ts";
import type { Statement } from "../../../db/statement.ts";
import { batchReceipt } from "../../../proposals/store/batches.ts";
import type { ProposalRecord } from "../../../proposals/store/format.ts";
import { Failure } from "../../../protocol/errors.ts";
import { loadedChange } from "../changes/stored-rows.ts";
import type { Assessment, Reading } from "../predict/assess.ts";
import { reportedName } from "../tables/table.ts";
import { relocated } from "../undo/moved.ts";
import type { Batch } from "./batch-writer.ts";
import { enforcing, refreshWrite } from "./refresh-write.ts";
import { rowsBeyond } from "./rows.ts";
import { undoBatch } from "./undo-batch.ts";

/** Each try after the first follows a change to the batch's rows since the one before. */
const MAX_TRIES = 10;

/** The tables in which an undo's rows wait for the batches before it, and could only be counted. */
const awaitedTables = ({ effect }: Batch): string[] =>
  effect.cascades.flatMap(({ action, unseen, table }) => (unseen && action !== "trigger" ? table : []));

export const isWaiting = (batch: Batch): boolean => awaitedTables(batch).length > 0;

export class BatchRunner {
  readonly #reading: Reading;

  constructor(
    readonly store: Store,
    readonly head: Pick<ProposalRecord, "undoes" | "in_batches">,
    readonly sameDatabase: Statement,
    { session, guard, options }: Context,
  ) {
    // TimescaleDB takes a transaction id to read a chunk by its name.
    this.#reading = { session, guard: { ...guard, assignsXid: true }, numbers: options.numbers };
  }

  /** Gives undefined if no row is left. `work` throws `state_changed` if the rows that it is given won't do. */
  async run<T>(stored: Batch, work: (batch: Batch) => Promise<T>): Promise<T | undefined> {
    const whole = { ...stored, plan: { ...stored.plan, recheck: enforcing(stored.plan.recheck) } };
    let batch = isWaiting(stored) ? await this.#refreshed(stored) : whole;
    for (let tries = 1; batch; tries++) {
      try {
        return await work(batch);
      } catch (error) {
        if (!(error instanceof Failure && error.code === "state_changed") || tries === MAX_TRIES) throw error;
      }
      batch = await this.#refreshed(stored);
    }
    return undefined;
  }

  async #refreshed(stored: Batch): Promise<Batch | undefined> {
    const { store, head, sameDatabase } = this;
    if (!head.undoes) return refreshWrite(stored, sameDatabase, this.#reading);
    const undone = await store.get("receipt", head.undoes);
    const receipt = undone?.in_batches && (await batchReceipt(store, undone.in_batches.claimed, stored.number));
    if (!receipt) throw new Failure("invalid_request", `the receipt ${head.undoes} is no longer in ${store.location}`);
    const recorded = { ...receipt, changes: receipt.changes.map(loadedChange) };
    const applied = head.in_batches?.moved ? await relocated(recorded, this.#reading) : recorded;
    const awaited = awaitedTables(stored);
    const admits = ({ plan }: Assessment): boolean =>
      rowsBeyond(plan.deltas, stored.plan.deltas).every(({ table }) => awaited.includes(reportedName(table)));
    const { assessment } = await undoBatch(applied, { ...this.#reading, sameDatabase, admits });
    return (
      assessment && {
        ...stored,
        effect: assessment.effect,
        plan: { ...assessment.plan, rehearsed: stored.plan.rehearsed },
      }
    );
  }
}
