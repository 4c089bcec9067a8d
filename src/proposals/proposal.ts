import type { Store } from "../core/store.ts";
import type { Detail } from "../protocol/effect.ts";
import { Failure } from "../protocol/errors.ts";
import { advice, firstOf, flag, sentences } from "../protocol/hint.ts";
import { parseJson } from "../protocol/json.ts";
import type { ProposalFrame } from "./frames.ts";
import { refuseApplied } from "./settle.ts";
import { loadRecord } from "./store/copies.ts";
import type { ProposalRecord } from "./store/format.ts";

export function proposalFrame({ id, expires_at, target, effect, detail }: ProposalRecord): ProposalFrame {
  const parsed = parseJson(detail) as unknown as Detail;
  return {
    code: "proposal",
    proposal: id,
    expires_at,
    target,
    effect,
    detail: parsed,
    trace: { row_count: effect.row_count },
  };
}

export const isExpired = ({ expires_at }: ProposalRecord): boolean => Date.now() >= Date.parse(expires_at);

export function refuseExpired(proposal: ProposalRecord): void {
  if (!isExpired(proposal)) return;
  const { id, expires_at } = proposal;
  throw new Failure("proposal_expired", `the proposal ${id} expired at ${expires_at}`, {
    hint: sentences(
      "Nothing was written.",
      firstOf(advice`Preview again, with a longer ${flag("ttl_ms")} if it has to wait for a person.`, "Preview again."),
    ),
  });
}

export const claimedBy = ({ id, undoes, replaces }: ProposalRecord): string => undoes ?? replaces ?? id;

/** A proposal that can still be applied. */
export async function openProposal(store: Store, name: string): Promise<ProposalRecord> {
  const proposal = await loadRecord(store, "proposal", name);
  await refuseApplied(store, claimedBy(proposal));
  refuseExpired(proposal);
  return proposal;
}
