import type { Caller } from "../core/caller.ts";
import type { Store } from "../core/store.ts";
import type { DetailRow } from "../protocol/effect.ts";
import type { ProposedChange, Review } from "./change.ts";
import type { ApprovalFrame } from "./frames.ts";
import { claimedBy, isExpired, openProposal } from "./proposal.ts";
import type { ApprovalQueue, ShownChange } from "./queue.ts";
import type { ProposalRecord } from "./store/format.ts";
import { isCovered } from "./terms.ts";

/** The proposals in a store that a policy has held. One that is not approved is left to expire. */
export class StoreQueue implements ApprovalQueue<ApprovalFrame, "approve"> {
  constructor(
    readonly store: Store,
    readonly caller: Caller,
    /** Reads the rows out of a proposal's steps. */
    readonly rowsOf: (proposal: ProposalRecord) => DetailRow[],
  ) {}

  async *list(): AsyncGenerator<ProposedChange> {
    const { store } = this;
    for (const id of await store.list("hold")) {
      const proposal = await store.get("proposal", id);
      if (!proposal || isExpired(proposal) || (await store.claims.standing(claimedBy(proposal)))) continue;
      const change = await this.#changeOf(proposal);
      if (!isCovered(change.terms, await store.get("approval", id))) yield change;
    }
  }

  /** `name` may also be the path of a copy. A proposal can be approved before any policy has held it. */
  async get(name: string): Promise<Review> {
    const proposal = await openProposal(this.store, name);
    return { ...(await this.#changeOf(proposal)), rows: this.rowsOf(proposal) };
  }

  async decide(change: ShownChange, _verdict: "approve", reason?: string): Promise<ApprovalFrame> {
    const { id } = await openProposal(this.store, change.id);
    const approval = {
      approved_by: this.caller.name(),
      reason: reason || "none given",
      approved_at: new Date().toISOString(),
    };
    await this.store.put("approval", { id, ...approval, terms: change.terms });
    return { code: "approval", proposal: id, ...approval };
  }

  async #changeOf({ id, expires_at, target, terms, effect, steps, undoes }: ProposalRecord): Promise<ProposedChange> {
    const hold = await this.store.get("hold", id);
    return {
      id,
      target,
      terms: hold?.terms ?? terms,
      expiresAt: expires_at,
      statements: steps.flatMap(({ statement }) => statement ?? []),
      undoes,
      held: hold && { because: hold.because },
      effect,
    };
  }
}
