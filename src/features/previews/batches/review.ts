// Every row of a proposal or a receipt, whether it holds them itself or in its batches.
import type { Store } from "../../../core/store.ts";
import { batchReceipt, isBatched, loadBatch } from "../../../proposals/store/batches.ts";
import type { AnyProposal, ReceiptRecord } from "../../../proposals/store/format.ts";
import type { DetailRow } from "../../../protocol/effect.ts";
import { everyRow, rowsOfReceipt } from "../review.ts";

export async function storedRows(store: Store, proposal: AnyProposal): Promise<DetailRow[]> {
  if (!isBatched(proposal)) return everyRow(proposal);
  const rows: DetailRow[][] = [];
  for (const number of proposal.in_batches.numbers) rows.push(everyRow(await loadBatch(store, proposal.id, number)));
  return rows.flat();
}

export async function writtenRows(store: Store, receipt: ReceiptRecord): Promise<DetailRow[]> {
  if (!receipt.in_batches) return rowsOfReceipt(receipt);
  const rows: DetailRow[][] = [];
  for (const number of receipt.in_batches.numbers) {
    const batch = await batchReceipt(store, receipt.in_batches.claimed, number);
    if (batch) rows.push(rowsOfReceipt(batch));
  }
  return rows.flat();
}
