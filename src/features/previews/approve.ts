import type { ApprovalFrame, ApproveRequest, ReviewFrame, ReviewRequest } from "../../protocol/families/previews.ts";
import { everyRow } from "./review.ts";
import { openProposal, openStore } from "./stored.ts";

export function review(request: ReviewRequest): ReviewFrame {
  const store = openStore();
  const proposal = openProposal(store, request.proposal);
  const { id, expires_at, target, effect, steps, undoes } = proposal;
  const { terms, because } = store.find("hold", id) ?? { terms: proposal.terms };
  const statements = steps.flatMap(({ statement }) => statement ?? []);
  const rows = everyRow(proposal);
  return { code: "review", proposal: id, expires_at, target, terms, because, statements, undoes, effect, rows };
}

export function approve({ proposal, approved_by, reason, terms }: ApproveRequest): ApprovalFrame {
  const store = openStore();
  const { id } = openProposal(store, proposal);
  const approval = { approved_by, reason, approved_at: new Date().toISOString() };
  store.save("approval", { id, ...approval, terms });
  return { code: "approval", proposal: id, ...approval };
}
