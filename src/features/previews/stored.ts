import type { Origin } from "../../core/request.ts";
import type { ProposalFrame } from "../../proposals/frames.ts";
import type { Proposal } from "../../proposals/store/format.ts";
import { Store } from "../../proposals/store/store.ts";
import type { Detail } from "../../protocol/effect.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, firstOf, flag, sentences } from "../../protocol/hint.ts";
import { parseJson } from "../../protocol/json.ts";
import { refuseApplied } from "./settle.ts";

export const openStore = ({ store }: Origin): Store => new Store(store());

export function proposalFrame({ id, expires_at, target, effect, detail }: Proposal): ProposalFrame {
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

export function refuseExpired({ id, expires_at }: Proposal): void {
  if (Date.now() < Date.parse(expires_at)) return;
  throw new Failure("proposal_expired", `the proposal ${id} expired at ${expires_at}`, {
    hint: sentences(
      "Nothing was written.",
      firstOf(advice`Preview again, with a longer ${flag("ttl_ms")} if it has to wait for a person.`, "Preview again."),
    ),
  });
}

export const claimedBy = ({ id, undoes, replaces }: Proposal): string => undoes ?? replaces ?? id;

/** A proposal that can still be applied. */
export function openProposal(store: Store, name: string): Proposal {
  const proposal = store.load("proposal", name);
  refuseApplied(store, claimedBy(proposal));
  refuseExpired(proposal);
  return proposal;
}
