import { appliedChanges, mainRows } from "../../effects/apply/changes.ts";
import { runPlan } from "../../effects/apply/run.ts";
import { decide } from "../../effects/policy.ts";
import { loadedPlan, storedChange } from "../../effects/store/columns.ts";
import type { Proposal } from "../../effects/store/format.ts";
import { newId, type Store } from "../../effects/store/store.ts";
import { sameDatabase, targetOf } from "../../effects/target.ts";
import { Failure } from "../../protocol/errors.ts";
import type { ApplyRequest, Approval, ReceiptFrame, Terms } from "../../protocol/families/previews.ts";
import { type Context, requireWrite } from "../context.ts";
import { commitOnce } from "./commit.ts";
import { refuseApplied, settle } from "./settle.ts";
import { claimedBy, openStore, refuseExpired } from "./stored.ts";
import { approvalOf, hold, termsOf } from "./terms.ts";

export async function apply(request: ApplyRequest, context: Context): Promise<ReceiptFrame> {
  requireWrite(context, "apply");
  if (context.session.transaction) {
    throw new Failure("invalid_request", "apply commits a transaction of its own, so it can't run inside another", {
      hint: "Send commit or rollback first.",
    });
  }
  const store = openStore();
  const proposal = store.load("proposal", request.proposal);
  await settle(store, context, claimedBy(proposal));
  refuseApplied(store, claimedBy(proposal));
  refuseExpired(proposal);
  const terms = termsOf(proposal, context.destination, request.environment);
  const approval = await clearance(store, proposal, terms, request, context);
  refuseExpired(proposal);

  const { effect } = proposal;
  const plan = loadedPlan(proposal);
  const id = newId("receipt");
  const target = { ...targetOf(context.destination), ...terms };
  const identify = sameDatabase(proposal, target, "proposal");
  return commitOnce(store, proposal, context, (takeClaim) =>
    runPlan(context.session, context.guard, plan, identify, [], (outcome): ReceiptFrame => {
      const applied = { proposal: proposal.id, target, applied_at: new Date().toISOString(), ...approval };
      const changes = appliedChanges(plan, outcome).map(storedChange);
      const server = { ...plan.server, ...outcome.identity };
      const { count, keys } = mainRows(plan, outcome, context.options.numbers);
      const truncated = keys.length < count || undefined;
      takeClaim({ id, ...applied, effect, server, xid: outcome.xid, changes }, outcome.ticket);
      return {
        code: "receipt",
        receipt: id,
        ...applied,
        row_count: count,
        keys,
        truncated,
        trace: { row_count: count },
      };
    }),
  );
}

/** Throws unless the policies let the proposal through. Returns a person's approval, if it has one. */
async function clearance(
  store: Store,
  proposal: Proposal,
  terms: Terms,
  request: ApplyRequest,
  { destination }: Context,
): Promise<Approval | undefined> {
  const { id, effect } = proposal;
  const approval = approvalOf(store, proposal, terms);
  const policies = [destination.policy, request.policy].filter((policy) => policy !== undefined);
  const { decision, because } = await decide(policies, effect, terms.environment);
  if (decision === "deny") {
    throw new Failure("policy_denied", `the policy denies this write: ${because}`, { proposal: id, because });
  }
  if (approval || decision === "allow") return approval;
  throw hold(store, id, terms, because);
}
