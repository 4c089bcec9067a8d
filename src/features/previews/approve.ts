import type { LocalContext } from "../../core/context.ts";
import type { Origin } from "../../core/request.ts";
import type { ApprovalFrame, Review, Terms } from "../../proposals/frames.ts";
import { renderReview } from "../../proposals/review/render.ts";
import { askAbout } from "../../proposals/review/terminal.ts";
import { Failure } from "../../protocol/errors.ts";
import type { ApproveInputs } from "./commands.ts";
import { everyRow } from "./review.ts";
import { openProposal, openStore } from "./stored.ts";

export async function approve(inputs: ApproveInputs, context: LocalContext): Promise<ApprovalFrame> {
  const { readOnly, terminal } = context.caller;
  if (readOnly) throw new Failure("invalid_request", "afpsql-readonly can't approve a write");
  if (!terminal) {
    throw new Failure("invalid_request", "approve needs a person at a terminal", {
      hint: "Ask one to run it. No flag or pipe request stands in for them.",
    });
  }
  const review = reviewOf(inputs.proposal, context);
  const reason = await terminal(async (person) => {
    person.say(renderReview(review, person.screen));
    const agreed = /^y(es)?$/i.test((await askAbout(person, review.rows, "Approve this write? [y/N] ")) ?? "");
    return agreed ? (inputs.reason ?? (await person.ask("Reason, for the receipt: "))) : undefined;
  });
  if (reason === undefined) throw new Failure("cancelled", `the proposal ${review.proposal} was not approved`);
  return recordApproval(review.proposal, review.terms, reason || "none given", context);
}

export function reviewOf(name: string, origin: Origin): Review {
  const store = openStore(origin);
  const proposal = openProposal(store, name);
  const { id, expires_at, target, effect, steps, undoes } = proposal;
  const { terms, because } = store.find("hold", id) ?? { terms: proposal.terms };
  const statements = steps.flatMap(({ statement }) => statement ?? []);
  const rows = everyRow(proposal);
  return { proposal: id, expires_at, target, terms, because, statements, undoes, effect, rows };
}

/** `terms` are those that the person was shown. */
export function recordApproval(proposal: string, terms: Terms, reason: string, origin: Origin): ApprovalFrame {
  const store = openStore(origin);
  const { id } = openProposal(store, proposal);
  const approval = { approved_by: origin.caller.name(), reason, approved_at: new Date().toISOString() };
  store.save("approval", { id, ...approval, terms });
  return { code: "approval", proposal: id, ...approval };
}
