import type { Store } from "../core/store.ts";
import type { Detail, RowValues } from "../protocol/effect.ts";
import { Failure } from "../protocol/errors.ts";
import { advice, firstOf, flag, sentences } from "../protocol/hint.ts";
import { parseJson } from "../protocol/json.ts";
import type { ProposalFrame, Skipped } from "./frames.ts";
import { latestOf, replacementOf } from "./replacements.ts";
import { refuseApplied } from "./settle.ts";
import { isBatched, receiptIdFor } from "./store/batches.ts";
import { findRecord, noSuchRecord } from "./store/copies.ts";
import type { AnyProposal, Skips } from "./store/format.ts";
import { type NamedRecord, recordNamed } from "./store/names.ts";
import { isId, kindOfId } from "./store/records.ts";
import { veiledChange } from "./veil/rows.ts";
import { refuseForgotten, refuseWithdrawn } from "./withdrawn.ts";

export function skippedFields({ count, rows }: Skips): Skipped {
  return { skipped: count, skipped_rows: rows.map(({ table, key }) => ({ table, key: parseJson(key) as RowValues })) };
}

export function proposalFrame(proposal: AnyProposal): ProposalFrame {
  const { id, expires_at, target, intent, effect } = proposal;
  const batching = isBatched(proposal) ? proposal.in_batches : undefined;
  return veiledChange(proposal.veil, {
    code: "proposal",
    proposal: id,
    expires_at,
    target,
    intent,
    action: proposal.action?.name,
    args: proposal.action?.args,
    effect,
    in_batches: batching?.size,
    batches: batching?.numbers.length,
    ...(batching?.skipped && skippedFields(batching.skipped)),
    detail: "detail" in proposal ? (parseJson(proposal.detail) as unknown as Detail) : { rows: [], truncated: true },
    trace: { row_count: effect.row_count ?? undefined },
  });
}

export const isExpired = ({ expires_at }: AnyProposal): boolean => Date.now() >= Date.parse(expires_at);

/** Some of its batches, or of a proposal that it replaces, may have been applied. */
export async function hasBegun(store: Store, proposal: AnyProposal): Promise<boolean> {
  const receipt = isBatched(proposal) ? await store.get("receipt", receiptIdFor(claimedBy(proposal))) : undefined;
  if (!receipt) return false;
  return receipt.proposal === proposal.id || (await replacementOf(store, receipt.proposal)) === proposal.id;
}

/** A change in batches that has begun can be finished at any time. */
export async function refuseExpired(store: Store, proposal: AnyProposal): Promise<void> {
  if (!isExpired(proposal) || (await hasBegun(store, proposal))) return;
  const { id, expires_at } = proposal;
  throw new Failure("proposal_expired", `the proposal ${id} expired at ${expires_at}`, {
    hint: sentences(
      "Nothing was written.",
      firstOf(advice`Preview again, with a longer ${flag("ttl_ms")} if it has to wait for a person.`, "Preview again."),
    ),
  });
}

export const claimedBy = ({ id, undoes, replaces }: AnyProposal): string => undoes ?? replaces ?? id;

export async function loadProposal(store: Store, named: NamedRecord): Promise<AnyProposal> {
  const proposal = await findRecord(store, "proposal", named);
  if (proposal) return proposal;
  if (kindOfId(named.id) === "proposal" && isId(named.id)) {
    await refuseApplied(store, named.id);
    await refuseForgotten(store, named.id);
  }
  throw noSuchRecord(store, "proposal", named.id);
}

/** A proposal that can still be applied, itself or through its replacement. */
export async function openProposal(store: Store, name: string): Promise<AnyProposal> {
  const proposal = await loadProposal(store, recordNamed(name, ["proposal"]));
  await refuseApplied(store, claimedBy(proposal));
  await refuseWithdrawn(store, proposal);
  await refuseExpired(store, await latestOf(store, proposal));
  return proposal;
}
