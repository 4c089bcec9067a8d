import type { ProposedChange, Review } from "./change.ts";

/** "hold" leaves the change to a person, and says why. */
export type Verdict = "approve" | "deny" | "hold";

/** Names a change, with the terms that its approver was shown. */
export type ShownChange = Pick<ProposedChange, "id" | "terms">;

/** The changes that wait for a decision. `Outcome` is the frame that reports one, and `Taken` the verdicts that it takes. */
export interface ApprovalQueue<Outcome = unknown, Taken extends Verdict = Verdict> {
  /** Oldest first. Each is fetched when its turn comes, so none is stale. */
  list(): AsyncIterable<ProposedChange>;
  /** Throws if there is no such change, or if it is too late to decide it. */
  get(id: string): Promise<Review>;
  /** Decides in the caller's name, or throws. */
  decide(change: ShownChange, verdict: Taken, reason?: string): Promise<Outcome>;
  /** Hears that a person was asked and didn't approve, which decides nothing. */
  noteDeclined?(id: string, reason?: string): Promise<void>;
}
