// Makes the batches of a proposal, for a statement or for an undo.
import type { Context } from "../../../core/context.ts";
import type { Store } from "../../../core/store.ts";
import type { Statement } from "../../../db/statement.ts";
import { refuseIfKept } from "../../../proposals/settle.ts";
import { type BatchReceipt, batchId, batchReceipt } from "../../../proposals/store/batches.ts";
import type { ProposalRecord, ReceiptRecord } from "../../../proposals/store/format.ts";
import { fateByRows } from "../apply/fate-by-rows.ts";
import { impliesRehearsal } from "../change-sets/assess-change.ts";
import { changeStatements } from "../change-sets/statements.ts";
import { loadedChange } from "../changes/stored-rows.ts";
import { DEFAULT_MAX_ROWS, type PreviewInputs } from "../inputs.ts";
import { type Assessment, readingOf } from "../predict/assess.ts";
import { cannotUndo, unsupported } from "../refusals.ts";
import { mayWriteRows } from "../rehearsed/statement-kinds.ts";
import { sameDatabase } from "../same-database.ts";
import { relocated } from "../undo/moved.ts";
import { changedSince } from "../undo/obstacles.ts";
import type { Undoable } from "../undo/undo.ts";
import { BatchWriter, readBatch } from "./batch-writer.ts";
import { previewInBatches } from "./preview.ts";
import { rehearseBatch } from "./rehearse.ts";
import { addSkips, NO_SKIPS, skipsOf } from "./rows.ts";
import { BatchRunner } from "./runner.ts";
import { blamingBatches, cannotSplit } from "./splitting.ts";
import { undoBatch } from "./undo-batch.ts";

/** Saves the head of the proposal, and gives its frame. */
type Propose<T> = (head: Assessment, fields: Pick<ProposalRecord, "id" | "in_batches">) => Promise<T>;

export async function proposeInBatches<T>(
  store: Store,
  inputs: PreviewInputs,
  context: Context,
  propose: Propose<T>,
): Promise<T> {
  const [statement, another] = await changeStatements(inputs, context);
  if (!statement || another) throw cannotSplit("it is one of several, which are kept together or not at all");
  const size = inputs.in_batches as number;
  // Asking for batches says that the change is large, but only the operator can let a model change more rows.
  const maxRows = inputs.max_rows ?? (context.caller.frontEnd === "mcp" ? DEFAULT_MAX_ROWS : Infinity);
  const mayRehearse = (inputs.rehearse || impliesRehearsal(context)) && mayWriteRows(statement.node);
  const writer = new BatchWriter(store);
  return writer.orDiscard(async () => {
    await previewInBatches(statement, { size, maxRows, writer }, context).catch((error) =>
      statement.fail(mayRehearse ? blamingBatches(error) : error),
    );
    const head = writer.head as Assessment;
    const rehearsed = inputs.rehearse || undefined;
    const in_batches = { size, numbers: writer.numbers, runs: writer.runs, rehearsed };
    if (!rehearsed) return propose(head, { id: writer.id, in_batches });

    const identify = sameDatabase({ server: head.plan.server }, {}, "proposal");
    const runner = new BatchRunner(store, {}, identify, context);
    // Each batch takes the place of its prediction.
    const seen = new BatchWriter(store, writer.id);
    for (const number of writer.numbers) {
      const batch = await readBatch(store, writer.id, head.plan.statement, number);
      await seen.add(await rehearseBatch({ ...batch, detail: head.detail }, runner, context));
    }
    return propose(seen.head as Assessment, { id: writer.id, in_batches: { ...in_batches, runs: seen.runs } });
  });
}

interface Undoing {
  readonly receipt: ReceiptRecord;
  readonly moved?: boolean;
  /** Ends a transaction in any other database. */
  identify(applied: Undoable): Statement;
}

/** Each batch that was applied and is not yet undone gets a batch, the latest first. */
export async function proposeUndoInBatches<T>(
  store: Store,
  undoing: Undoing,
  context: Context,
  propose: Propose<T>,
): Promise<T> {
  const { receipt, moved } = undoing;
  const { size, claimed, numbers } = receipt.in_batches as NonNullable<ReceiptRecord["in_batches"]>;
  const how = readingOf({ ...context, guard: { ...context.guard, assignsXid: true } });
  const writer = new BatchWriter(store);
  let [skipped, rowCount] = [NO_SKIPS, 0];
  const covered: number[] = [];
  return writer.orDiscard(async () => {
    for (const number of numbers.toReversed()) {
      const batch = await committedBatch(store, claimed, number, context);
      if (!batch) continue;
      covered.push(number);
      if (await committedBatch(store, receipt.id, number, context)) continue;
      if (batch.no_undo) throw cannotUndo("some of its batches were applied without an undo");
      if (!batch.changes.some(({ count }) => count > 0)) continue;
      const recorded = { ...batch, changes: batch.changes.map(loadedChange) };
      const applied = moved ? await relocated(recorded, how) : recorded;
      const isAhead = writer.numbers.length > 0;
      const { assessment, staying } = await undoBatch(applied, {
        ...how,
        sameDatabase: undoing.identify(applied),
        isAhead,
      });
      if (assessment) await writer.add({ ...assessment, number });
      skipped = addSkips(skipped, skipsOf(staying));
      rowCount += batch.effect.row_count;
      context.caller.stdio?.progress(rowCount);
    }
    if (writer.head) {
      return propose(writer.head, {
        id: writer.id,
        in_batches: { size, numbers: writer.numbers, runs: writer.runs, covered, skipped, moved },
      });
    }
    if (skipped.count > 0) throw changedSince(`all ${skipped.count} row(s) were changed or deleted after the apply`);
    throw unsupported("the receipt records no changed row that is still to be restored");
  });
}

/** The batch's receipt, if it was committed. Throws if that can't be told. */
export async function committedBatch(
  store: Store,
  claimed: string,
  number: number,
  context: Context,
): Promise<BatchReceipt | undefined> {
  const name = batchId(claimed, number);
  if (!(await store.claims.standing(name))) return undefined;
  const known = await batchReceipt(store, claimed, number);
  if (known) return known;
  return refuseIfKept(store, context, { claimed: name, fateByRows }).then(
    () => undefined,
    async (error) => (await batchReceipt(store, claimed, number)) ?? Promise.reject(error),
  );
}
