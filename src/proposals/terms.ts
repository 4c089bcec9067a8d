// The profile and environment under which a proposal is applied, and to which an approval is bound.

import type { Destination } from "../connect/target.ts";
import type { Records, Store } from "../core/store.ts";
import { Failure } from "../protocol/errors.ts";
import type { Approval, Terms } from "./frames.ts";
import type { AnyProposal } from "./store/format.ts";
import { describeTerms } from "./target.ts";

const FIELDS = ["profile", "environment"] as const;

const contradicts = (terms: Terms, fixed: Terms): boolean =>
  FIELDS.some((field) => fixed[field] !== undefined && fixed[field] !== terms[field]);

function otherTerms(what: string, fixed: Terms, terms: Terms): Failure {
  const message = `${what} for ${describeTerms(fixed)}, and this apply has ${describeTerms(terms)}`;
  return new Failure("invalid_request", message, {
    hint: "Nothing was written. Apply it there, or preview again here.",
  });
}

/** Throws unless the apply is under the proposal's own profile and environment, where it names any. */
export function termsOf(proposal: AnyProposal, destination: Destination, environment: string | undefined): Terms {
  const isFixed = destination.policy !== undefined || destination.environment !== undefined;
  if (isFixed && environment !== undefined && environment !== destination.environment) {
    throw new Failure("invalid_request", "the environment comes from the profile, and can't be changed");
  }
  const terms = { profile: destination.profile, environment: destination.environment ?? environment };
  if (contradicts(terms, proposal.terms)) throw otherTerms("the proposal was made", proposal.terms, terms);
  return terms;
}

/** An approval covers the very terms that its approver was shown. Format 1 didn't record them. */
export function isCovered(terms: Terms, approval: Records["approval"] | undefined): boolean {
  return approval !== undefined && FIELDS.every((field) => (approval.terms ?? terms)[field] === terms[field]);
}

/** The approval that covers an apply under these terms. Throws if it was given for others. */
export async function approvalOf(store: Store, { id }: AnyProposal, terms: Terms): Promise<Approval | undefined> {
  const found = await store.get("approval", id);
  if (!found) return undefined;
  const { approved_by, reason, approved_at, terms: shown = terms } = found;
  if (contradicts(terms, shown)) throw otherTerms("the proposal was approved", shown, terms);
  return isCovered(terms, found) ? { approved_by, reason, approved_at } : undefined;
}

/** Notes the hold, so that the approver is shown its reason and terms, and gives the error that reports it. */
export async function hold(store: Store, id: string, terms: Terms, because = "no reason was given"): Promise<Failure> {
  await store.put("hold", { id, because, terms });
  return new Failure("approval_required", `the policy holds this write for a person's approval: ${because}`, {
    proposal: id,
    because,
    hint: `Nothing was written. Ask a person to run "afpsql approve ${id}" at a terminal, then apply it again.`,
  });
}
