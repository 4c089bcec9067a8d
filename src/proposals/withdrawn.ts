// A proposal that a person has denied, or that was forgotten, can't be applied, whatever copies of it there are.

import type { Store } from "../core/store.ts";
import { Failure } from "../protocol/errors.ts";
import type { AnyProposal } from "./store/format.ts";

/** A proposal and its replacements are denied together. */
export const deniedUnder = ({ id, replaces }: AnyProposal): string => replaces ?? id;

export async function refuseWithdrawn(store: Store, proposal: AnyProposal): Promise<void> {
  await refuseForgotten(store, proposal.id);
  const denial = await store.get("denial", deniedUnder(proposal));
  if (!denial) return;
  const { denied_by, reason } = denial;
  throw new Failure("policy_denied", `${denied_by} has denied this write: ${reason}`, {
    proposal: proposal.id,
    denied_by,
    because: reason,
    hint: "Nothing was written. Propose something else, or tell the person who asked for it.",
  });
}

export async function refuseForgotten(store: Store, id: string): Promise<void> {
  const erasure = await store.get("erasure", id);
  if (!erasure) return;
  throw new Failure("invalid_request", `the rows of ${id} were forgotten at ${erasure.forgotten_at}`, {
    hint: "It can no longer be applied or undone.",
  });
}
