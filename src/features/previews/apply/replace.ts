// An apply that wrote what its proposal didn't show keeps nothing, and proposes what it saw instead.

import type { Context } from "../../../core/context.ts";
import type { Store } from "../../../core/store.ts";
import type { Held } from "../../../proposals/clearance.ts";
import { actorOf, note, topicOf } from "../../../proposals/history/note.ts";
import { proposalFrame } from "../../../proposals/proposal.ts";
import { refuseReplaced } from "../../../proposals/replacements.ts";
import { saveProposal } from "../../../proposals/save.ts";
import type { ProposalRecord } from "../../../proposals/store/format.ts";
import { newId } from "../../../proposals/store/records.ts";
import type { Failure } from "../../../protocol/errors.ts";
import { encodeJson } from "../../../protocol/json.ts";
import { DEFAULT_TTL_MS } from "../../../protocol/limits.ts";
import { storedSteps } from "../changes/stored-rows.ts";
import type { Assessment } from "../predict/assess.ts";
import { stateChanged } from "../refusals.ts";
import { type EarlierRun, rehearsePlan } from "./rehearse.ts";
import type { Run } from "./run.ts";

/** `original` has the target and terms of the apply. The two proposals share a claim, so only one is ever applied. */
export async function replacementFor(
  original: ProposalRecord,
  { plan, ...run }: Run,
  earlier: EarlierRun,
  store: Store,
  context: Context,
): Promise<ProposalRecord> {
  // An undo that met a trigger which its preview didn't know of must still end exactly.
  const method = original.undoes ? "restore" : plan.method;
  const shown = { plan: { ...plan, method }, effect: original.effect, detail: proposalFrame(original).detail };
  const seen = await rehearsePlan(
    shown,
    { ...run, numbers: context.options.numbers, veil: context.veil },
    method === plan.method ? earlier : undefined,
  );
  return saveReplacement(original, seen, store, context);
}

export const NOT_APPROVED: Held = { because: "the apply wrote other rows or values than were approved" };

export const notAsShown = (replacement: string): Failure =>
  stateChanged("the apply wrote other rows or values than the proposal showed").with({
    proposal: replacement,
    hint: `Nothing was written. The proposal ${replacement} shows what it writes now.`,
  });

const applyInstead = (latest: string): string => `Nothing was written. Apply ${latest}.`;

/** Throws, with `replaced_by`, if another apply has replaced `original` first. */
export async function saveReplacement(
  original: ProposalRecord,
  seen: Assessment,
  store: Store,
  { caller }: Context,
  id = newId("proposal"),
): Promise<ProposalRecord> {
  await refuseReplaced(store, original.id, applyInstead);
  const replacement: ProposalRecord = {
    ...original,
    id,
    replaces: original.replaces ?? original.id,
    expires_at: new Date(Math.max(Date.parse(original.expires_at), Date.now() + DEFAULT_TTL_MS)).toISOString(),
    effect: seen.effect,
    detail: encodeJson(seen.detail),
    steps: storedSteps(seen.plan),
  };
  const actor = actorOf(caller, "apply");
  // It is saved first, so that no link leads to a missing proposal.
  await saveProposal(store, replacement, actor);
  if (!(await store.create("replacement", { id: original.id, by: id }))) {
    // The history already names the loser of the race, so it too must lead to the winner.
    const winner = await store.get("replacement", original.id);
    if (winner) await store.create("replacement", { id, by: winner.by });
    await refuseReplaced(store, original.id, applyInstead);
  }
  await store.remove("queued", original.id);
  await note(store, actor, topicOf(original), { event: "replaced", reason: `${id} shows what the apply writes` });
  return replacement;
}
