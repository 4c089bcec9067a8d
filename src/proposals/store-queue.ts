import { setTimeout as sleep } from "node:timers/promises";
import type { Caller } from "../core/caller.ts";
import { forbidden, mayUse } from "../core/principal.ts";
import type { Store } from "../core/store.ts";
import type { Veil } from "../privacy/veil.ts";
import { isTableHidden } from "../privacy/veil.ts";
import type { DetailRow } from "../protocol/effect.ts";
import { Failure } from "../protocol/errors.ts";
import { actionCallOf } from "./action.ts";
import {
  addApproval,
  countedIn,
  countsOf,
  neededIn,
  standingOf,
  termsShown,
  whyBarred,
  withoutPerson,
} from "./approvals.ts";
import type { ProposedChange, Review } from "./change.ts";
import type { ApprovalFrame, DenialFrame, Terms } from "./frames.ts";
import { heldProposals } from "./held.ts";
import { actorOf, note, topicOf } from "./history/note.ts";
import { mayReach, personOf } from "./people.ts";
import { claimedBy, loadProposal, openProposal } from "./proposal.ts";
import type { ApprovalQueue, ShownChange } from "./queue.ts";
import { refuseReplaced } from "./replacements.ts";
import { refuseApplied } from "./settle.ts";
import type { AnyProposal } from "./store/format.ts";
import { recordNamed } from "./store/names.ts";
import { statementsIn } from "./store/records.ts";
import { forCaller } from "./veil/change.ts";
import { deniedUnder, refuseWithdrawn } from "./withdrawn.ts";

const COMMIT_PATIENCE_MS = 5000;

const approveInstead = (latest: string): string => `Nothing was approved. Read ${latest}, and approve that.`;

/** The proposals in a store that a policy has held. */
export class StoreQueue implements ApprovalQueue<ApprovalFrame, "approve"> {
  constructor(
    readonly store: Store,
    readonly caller: Caller,
    /** Reads the rows out of a proposal's steps. */
    readonly rowsOf: (store: Store, proposal: AnyProposal, veil?: Veil) => Promise<DetailRow[]>,
    /** That of the caller. */
    readonly veil?: Veil,
  ) {}

  /** `isForReview`: whoever decides must know of every table that is written. */
  async *list({ isForReview = false } = {}): AsyncGenerator<ProposedChange> {
    const { store, caller, veil } = this;
    const isSeen = ({ requester, effect }: AnyProposal): boolean =>
      mayReach(caller, requester?.id) && (isForReview || !(veil && isTableHidden(veil, effect.table)));
    const listed = async (proposal: AnyProposal): Promise<ProposedChange> => {
      const change = await this.changeOf(proposal);
      return isForReview ? change : forCaller(change, proposal, veil, { isListed: true });
    };
    for await (const proposals of heldProposals(store)) {
      const changes = await Promise.all(proposals.filter(isSeen).map(listed));
      yield* changes.filter(({ approvals = [], approvalsNeeded = 1 }) => approvals.length < approvalsNeeded);
    }
  }

  /** `name` may also be the path of a copy. A proposal can be approved before any policy has held it. */
  async get(name: string): Promise<Review> {
    const proposal = await this.#toApprove(name);
    const change = await this.changeOf(proposal);
    // An approver must know of every table that is written, but a form passes through the caller's own client.
    const shown = this.caller.form ? forCaller(change, proposal, this.veil) : change;
    return { ...shown, rows: await this.rowsOf(this.store, proposal, this.veil) };
  }

  async decide({ id: name, terms }: ShownChange, _verdict: "approve", reason?: string): Promise<ApprovalFrame> {
    const { store, caller } = this;
    const proposal = await this.#toApprove(name);
    const foreign = this.#whyForeign(terms);
    if (foreign) throw forbidden(foreign, { proposal: proposal.id });
    const approval = {
      approved_by: caller.name(),
      reason: reason || "none given",
      approved_at: new Date().toISOString(),
    };
    const standing = await addApproval(store, proposal, { ...approval, approver: personOf(caller), terms });
    const approved = { event: "approved", reason: approval.reason, target: { ...proposal.target, ...terms } } as const;
    await note(store, actorOf(caller, "approve"), topicOf(proposal), approved);
    // It may have been denied, forgotten or replaced meanwhile.
    await refuseWithdrawn(store, proposal);
    await refuseReplaced(store, proposal.id, approveInstead);
    return { code: "approval", proposal: proposal.id, ...approval, ...countsOf(standing, terms) };
  }

  /** An approval never passes to a replacement, whose effect the person has not seen. */
  async #toApprove(name: string): Promise<AnyProposal> {
    const proposal = await openProposal(this.store, name);
    await refuseReplaced(this.store, proposal.id, approveInstead);
    return proposal;
  }

  /** It also takes back an approval that has not been used. */
  async deny(name: string, reason: string): Promise<DenialFrame> {
    const { store, caller } = this;
    if (reason.trim() === "") throw new Failure("invalid_request", "a denial needs a reason");
    const proposal = await openProposal(store, name).catch((error) =>
      // An apply that is committing may yet be stopped.
      error instanceof Failure && error.code === "outcome_unknown"
        ? loadProposal(store, recordNamed(name, ["proposal"]))
        : Promise.reject(error),
    );
    const denial = { denied_by: caller.name(), reason, denied_at: new Date().toISOString() };
    if (!(await store.create("denial", { id: deniedUnder(proposal), ...denial })))
      await refuseWithdrawn(store, proposal);
    await this.#outlastApply(proposal);
    await note(store, actorOf(caller, "deny"), topicOf(proposal), { event: "denied", reason });
    return { code: "denial", proposal: proposal.id, ...denial };
  }

  /** An apply that has its claim either sees the denial and gives up, or has looked already and commits. */
  async #outlastApply(proposal: AnyProposal): Promise<void> {
    const { store } = this;
    const deadline = performance.now() + COMMIT_PATIENCE_MS;
    for (;;) {
      const claim = await store.claims.standing(claimedBy(proposal));
      if (!claim) return;
      if (await store.has("receipt", claim.receipt)) {
        await store.remove("denial", deniedUnder(proposal));
        return refuseApplied(store, claimedBy(proposal));
      }
      if (performance.now() > deadline) {
        throw new Failure("outcome_unknown", "an apply of the proposal was committing as it was denied", {
          hint: "The denial stands unless that commit went through. Show the proposal to learn which.",
        });
      }
      await sleep(20);
    }
  }

  async noteDeclined(id: string, reason?: string): Promise<void> {
    const proposal = await this.store.get("proposal", id);
    if (proposal)
      await note(this.store, actorOf(this.caller, "approve"), topicOf(proposal), { event: "declined", reason });
  }

  /** A profile that only reads may prepare a proposal for another, whose approvers must then decide it. */
  #whyForeign({ profile }: Terms): string | undefined {
    const { principal } = this.caller;
    return principal && profile && !mayUse(principal, profile)
      ? `it is to be applied in the profile "${profile}", which is not yours`
      : undefined;
  }

  async changeOf(proposal: AnyProposal): Promise<ProposedChange> {
    const { id, proposed_at, proposed_by, expires_at, intent, target, effect, undoes } = proposal;
    const standing = await standingOf(this.store, proposal);
    const [{ hold }, terms] = [standing, termsShown(standing, proposal)];
    return {
      id,
      target,
      terms,
      expiresAt: expires_at,
      proposedAt: proposed_at,
      requester: proposed_by === undefined ? undefined : { name: proposed_by },
      intent,
      action: actionCallOf(proposal.action),
      statements: statementsIn(proposal),
      settings: "settings" in proposal ? { search_path: proposal.settings.search_path } : undefined,
      undoes,
      held: hold && { because: hold.because },
      approvals: countedIn(standing, terms).map(withoutPerson),
      approvalsNeeded: neededIn(standing),
      barred: this.#whyForeign(terms) ?? whyBarred(standing, terms, personOf(this.caller)),
      effect,
    };
  }
}
