// What every apply goes through before it writes.

import type { Context } from "../core/context.ts";
import type { Store } from "../core/store.ts";
import type { Policy } from "../protocol/policy.ts";
import { countedIn, joined, neededIn, standingOf, withApplier } from "./approvals.ts";
import { type Held, type Oversight, reasonToHold } from "./clearance.ts";
import type { Terms } from "./frames.ts";
import { actorOf, note, topicOf } from "./history/note.ts";
import { hold } from "./hold.ts";
import { personOf } from "./people.ts";
import { claimedBy, refuseExpired } from "./proposal.ts";
import { refuseReplaced } from "./replacements.ts";
import { refuseIfKept, type Settling } from "./settle.ts";
import type { AnyProposal } from "./store/format.ts";
import { targetOf } from "./target.ts";
import { refuseOtherTerms, termsOf } from "./terms.ts";
import { refuseWithdrawn } from "./withdrawn.ts";

export interface Admission {
  readonly terms: Terms;
  readonly oversight: Oversight;
  /** Why the effect that was shown needs an approval, if it does. */
  readonly held?: Held;
  /** How many people have approved so far. */
  readonly approvals: number;
}

export interface Asked extends Pick<Settling, "fateByRows"> {
  readonly policy?: Policy | string;
  readonly environment?: string;
  /** It needs an approval even if every policy allows it. */
  readonly heldBecause?: string;
  /** The proposal that the caller named, if the one to apply has replaced it. */
  readonly inPlaceOf?: AnyProposal;
}

/** Whether an effect that came before `latest` was binding: it was complete, rehearsed or approved. */
async function followsBinding(store: Store, named: AnyProposal, latest: AnyProposal): Promise<boolean> {
  const isRehearsed = "steps" in named && (named.steps[0].rehearsed || named.in_batches?.rehearsed);
  if (named.effect.complete || isRehearsed || (await standingOf(store, named)).given.length > 0) return true;
  // Any proposal between the two was rehearsed.
  return (await store.get("replacement", named.id))?.by !== latest.id;
}

const byOwnId = (latest: string): string => `This apply wrote nothing. Read ${latest}, and apply it by that id.`;

export async function admit(store: Store, proposal: AnyProposal, context: Context, asked: Asked): Promise<Admission> {
  const { destination, caller } = context;
  await refuseIfKept(store, context, { claimed: claimedBy(proposal), fateByRows: asked.fateByRows });
  await refuseWithdrawn(store, proposal);
  await refuseExpired(store, proposal);
  const terms = termsOf(proposal, destination, asked.environment);
  const standing = withApplier(await standingOf(store, proposal), personOf(caller));
  refuseOtherTerms(standing.given, terms);
  const approvals = countedIn(standing, terms);
  const policies = [destination.policy, asked.policy].filter((policy) => policy !== undefined);
  const asking = {
    proposal: proposal.id,
    policies,
    environment: terms.environment,
    requesters: standing.requesters,
    approvers: neededIn(standing),
    approval: joined(approvals),
    action: proposal.action,
    veil: context.veil,
  };
  // The caller agreed to another effect, so only a person's approval can release this one.
  const { inPlaceOf } = asked;
  const isUnseen = inPlaceOf !== undefined && (await followsBinding(store, inPlaceOf, proposal));
  const because = asked.heldBecause ?? (isUnseen ? standing.hold?.because : undefined);
  const held = (await reasonToHold(proposal.effect, asking)) ?? (because === undefined ? undefined : { because });
  const approvers = held?.approvers ?? asking.approvers;
  const oversight = { ...asking, approvers, approval: approvals.length >= approvers ? asking.approval : undefined };
  if (isUnseen && !held && !oversight.approval) await refuseReplaced(store, inPlaceOf.id, byOwnId);
  if (!held && policies.length > 0) {
    const target = { ...targetOf(destination), ...terms };
    await note(store, actorOf(caller, "apply"), topicOf(proposal), { event: "allowed", target });
  }
  await refuseExpired(store, proposal);
  const admission = { terms, oversight, held, approvals: approvals.length };
  // Even a try that is rolled back would answer the guess.
  if (held && proposal.veil?.probe && !oversight.approval)
    throw await hold(store, caller, proposal.id, admission, held);
  return admission;
}
