// Each proposal is replaced at most once, so a change's proposals form a chain. Only the last can be approved or applied.

import type { Store } from "../core/store.ts";
import { Failure } from "../protocol/errors.ts";
import type { AnyProposal } from "./store/format.ts";

/** The id at the end of the chain. Undefined unless the proposal has been replaced. */
export async function replacementOf(store: Store, id: string): Promise<string | undefined> {
  const next = (await store.get("replacement", id))?.by;
  return next && ((await replacementOf(store, next)) ?? next);
}

/** The proposal that now stands for this one. Its replacement is gone only if both are forgotten or long expired. */
export async function latestOf(store: Store, proposal: AnyProposal): Promise<AnyProposal> {
  const id = await replacementOf(store, proposal.id);
  return (id === undefined ? undefined : await store.get("proposal", id)) ?? proposal;
}

/** `hint` is given the replacement's id. */
export async function refuseReplaced(store: Store, id: string, hint: (latest: string) => string): Promise<void> {
  const latest = await replacementOf(store, id);
  if (latest === undefined) return;
  throw new Failure(
    "state_changed",
    `the proposal ${id} was replaced by ${latest}, since its apply had another effect`,
    {
      proposal: latest,
      replaced_by: latest,
      hint: hint(latest),
    },
  );
}
