import type { Caller } from "../core/caller.ts";
import type { Store } from "../core/store.ts";
import { Failure } from "../protocol/errors.ts";
import { advice, flag, type Hint, sentences } from "../protocol/hint.ts";
import type { Held, Oversight } from "./clearance.ts";
import type { Terms } from "./frames.ts";

/** Notes the hold, so that the approver is shown its reason and terms, and gives the error that reports it. */
export async function hold(
  store: Store,
  caller: Caller,
  id: string,
  { terms, oversight, approvals }: { readonly terms: Terms; readonly oversight: Oversight; readonly approvals: number },
  { because, approvers = oversight.approvers }: Held,
): Promise<Failure> {
  await store.put("hold", { id, because, terms, approvers, requesters: oversight.requesters });
  await store.create("queued", { id });
  const isReplacement = id !== oversight.proposal;
  caller.review?.onHeld(id);
  const whose = approvers > 1 ? `the approval of ${approvers} people` : "a person's approval";
  const holder = because === oversight.veil?.probe?.because ? "privacy rules hold" : "the policy holds";
  return new Failure("approval_required", `${holder} this write for ${whose}: ${because}`, {
    proposal: id,
    because,
    ...(approvers > 1 && { approvals: isReplacement ? 0 : approvals, approvals_needed: approvers }),
    review_url: caller.review?.linkTo(id),
    hint: sentences("Nothing was written.", howToGoOn(caller, id, isReplacement)),
  });
}

function howToGoOn({ review }: Caller, id: string, isReplacement: boolean): Hint {
  const then = isReplacement ? `apply ${id}, which replaces the one that you sent` : "apply it again";
  if (!review) return `Ask a person to run "afpsql approve ${id}" at a terminal, then ${then}.`;
  return sentences(
    `An approver decides it at review_url. Then ${then}.`,
    advice`To wait for the decision, add ${flag("wait_ms")}.`,
  );
}
