// An apply as a request: finds its proposal, and puts whatever stops it into the history.

import type { Context } from "../../../core/context.ts";
import type { Store } from "../../../core/store.ts";
import type { Asked } from "../../../proposals/admission.ts";
import type { ReceiptFrame } from "../../../proposals/frames.ts";
import { actorOf, noteAndThrow, topicOf } from "../../../proposals/history/note.ts";
import { admitProposal } from "../../../proposals/own-changes.ts";
import { loadProposal } from "../../../proposals/proposal.ts";
import { latestOf } from "../../../proposals/replacements.ts";
import { settle } from "../../../proposals/settle.ts";
import { isBatched } from "../../../proposals/store/batches.ts";
import { removeCopy } from "../../../proposals/store/copies.ts";
import type { AnyProposal } from "../../../proposals/store/format.ts";
import { recordNamed } from "../../../proposals/store/names.ts";
import { isId, newId } from "../../../proposals/store/records.ts";
import { otherBinding, targetOf } from "../../../proposals/target.ts";
import { asKnownError, Failure } from "../../../protocol/errors.ts";
import { END_TRANSACTION_FIRST } from "../../../protocol/hint.ts";
import type { ApplyInputs, ResolvedApplyInputs } from "../inputs.ts";
import { applyRows } from "./apply.ts";
import { fateByRows } from "./fate-by-rows.ts";

async function applyAny(
  store: Store,
  proposal: AnyProposal,
  inputs: ResolvedApplyInputs,
  context: Context,
): Promise<ReceiptFrame> {
  if ((context.privacy || proposal.veil) && !context.veil) {
    const { applyVeiled } = await import("../privacy/veiled.ts");
    return applyVeiled(proposal, context, (veiled) => applyAny(store, proposal, inputs, veiled));
  }
  if (isBatched(proposal))
    return (await import("../batches/apply.ts")).applyInBatches(store, proposal, inputs, context);
  if ("steps" in proposal) return applyRows(store, proposal, inputs, context);
  return (await import("../by-text/apply.ts")).applyText(store, proposal, inputs, context);
}

export async function apply(inputs: ApplyInputs & Pick<Asked, "heldBecause">, context: Context): Promise<ReceiptFrame> {
  const { session, caller, destination } = context;
  const store = await context.store();
  const named = recordNamed(inputs.proposal, ["proposal"]);
  let proposal: AnyProposal | undefined;
  let stranger: Failure | undefined;
  try {
    if (session.transaction) {
      throw new Failure("invalid_request", "apply commits a transaction of its own, so it can't run inside another", {
        hint: END_TRANSACTION_FIRST,
      });
    }
    // An apply with no undo may have been interrupted after it had erased its proposal.
    if (await store.has("erasure", named.id)) await settle(store, context, { claimed: named.id });
    proposal = await loadProposal(store, named).catch(async (error) => {
      // The claim of an interrupted apply outlasts a proposal that was pruned.
      if (!(error instanceof Failure && error.code === "outcome_unknown")) throw error;
      await settle(store, context, { claimed: named.id, fateByRows });
      return loadProposal(store, named);
    });
    stranger = otherBinding(proposal, destination, "proposal");
    if (stranger) throw stranger;
    if (destination.actions) await admitProposal(store, proposal, destination);
    const sent = proposal;
    let receipt: ReceiptFrame | undefined;
    while (!receipt) {
      const latest: AnyProposal = await latestOf(store, sent);
      proposal = latest;
      const inPlaceOf = latest === sent ? undefined : sent;
      receipt = await applyAny(store, latest, { ...inputs, inPlaceOf }, context).catch(async (error) => {
        // Of the applies that race to replace a proposal, the losers start over with the winner's.
        const hasLost = error instanceof Failure && error.fields.replaced_by !== undefined;
        if (hasLost && (await latestOf(store, latest)) !== latest) return undefined;
        throw error;
      });
    }
    const path = named.copy?.path;
    if (!(receipt.forgotten && path && removeCopy(path, new Set(receipt.forgotten)))) return receipt;
    return { ...receipt, removed_files: [...(receipt.removed_files ?? []), path] };
  } catch (thrown) {
    // An entry would put the proposal's SQL in this tenant's history.
    if (stranger) throw stranger;
    const error = asKnownError(thrown);
    // What waits is the replacement, if the apply made one.
    const waiting = error instanceof Failure && error.code === "approval_required" && String(error.fields.proposal);
    if (waiting && waiting !== proposal?.id) proposal = (await store.get("proposal", waiting)) ?? proposal;
    const topic = proposal
      ? topicOf(proposal)
      : { proposal: isId(named.id) ? named.id : newId("proposal"), tables: [] };
    const target = { ...targetOf(destination), environment: destination.environment ?? inputs.environment };
    return noteAndThrow(store, actorOf(caller, "apply"), { ...topic, target }, thrown);
  }
}
