import type { Destination } from "../../../connect/target.ts";
import type { Store } from "../../../core/store.ts";
import { claimedBy } from "../../../proposals/proposal.ts";
import { refuseApplied } from "../../../proposals/settle.ts";
import { isBatched, receiptIdFor } from "../../../proposals/store/batches.ts";
import { findRecord, noSuchRecord } from "../../../proposals/store/copies.ts";
import type { ReceiptRecord } from "../../../proposals/store/format.ts";
import type { NamedRecord } from "../../../proposals/store/names.ts";
import { otherBinding } from "../../../proposals/target.ts";
import { refuseForgotten } from "../../../proposals/withdrawn.ts";
import type { Effect } from "../../../protocol/effect.ts";
import { Failure } from "../../../protocol/errors.ts";
import { cannotUndo } from "../refusals.ts";

/** An apply that was killed has named no receipt, so its proposal will do. */
async function receiptOfBatches(store: Store, id: string): Promise<ReceiptRecord | undefined> {
  const proposal = await store.get("proposal", id);
  return proposal && isBatched(proposal) ? store.get("receipt", receiptIdFor(claimedBy(proposal))) : undefined;
}

/** The refusal of a proposal that was given for a receipt. Its claim outlasts its record. */
async function notAReceipt(store: Store, named: NamedRecord, destination: Destination): Promise<Failure> {
  const proposal = await findRecord(store, "proposal", named);
  const claim = await store.claims.standing(proposal ? claimedBy(proposal) : named.id);
  const receipt = claim && (await store.get("receipt", claim.receipt));
  const record = receipt ?? proposal;
  if (!record) return noSuchRecord(store, "proposal", named.id);
  const stranger = otherBinding(record, destination, "proposal");
  if (stranger) return stranger;
  const what = `${named.copy?.path ?? named.id} is a proposal, and undo takes a receipt`;
  if (receipt) {
    const hint = `Undo ${receipt.id}.`;
    return new Failure("invalid_request", `${what}: its receipt is ${receipt.id}`, { receipt: receipt.id, hint });
  }
  return new Failure("invalid_request", `${what}: it has none`, {
    hint: claim ? "An apply of it is under way, or its receipt is no longer kept." : "It has not been applied.",
  });
}

/** A receipt that has its rows, and has not been undone. */
export async function undoableReceipt(
  store: Store,
  named: NamedRecord,
  destination: Destination,
): Promise<ReceiptRecord & { readonly effect: Effect }> {
  const isProposal = named.kind === "proposal";
  const receipt = await (isProposal ? receiptOfBatches(store, named.id) : findRecord(store, "receipt", named));
  if (!receipt && isProposal) throw await notAReceipt(store, named, destination);
  if (!receipt) throw noSuchRecord(store, "receipt", named.id);
  const stranger = otherBinding(receipt, destination, "receipt");
  if (stranger) throw stranger;
  const { id, effect, no_undo } = receipt;
  await refuseApplied(store, id);
  await refuseForgotten(store, id);
  if (no_undo) throw cannotUndo("its rows were not kept");
  if (effect.kind === "postgres.unpreviewed")
    throw cannotUndo("it was approved by its text, and no rows were recorded");
  return { ...receipt, effect };
}
