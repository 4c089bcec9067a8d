// Claims make a proposal apply once. An apply takes one just before its commit, so the server alone decides what a
// claim came to, and nobody has to ask whether the process that took it still lives.
import type { Claim, ReceiptRecord } from "./format.ts";

export type Commit = NonNullable<Claim["commit"]>;
export type OpenClaim = Claim & { readonly commit: Commit };

export interface Claims {
  /** The claim on a proposal, or on the undoing of a receipt, unless it was released. */
  standing(claimed: string): Promise<Claim | undefined>;
  /**
   * Stores the claim and its receipt durably, so that a crash or a full disk can't leave a write without its undo.
   * The receipt can't be read until it is published. Gives undefined if another claim stands.
   */
  take(receipt: ReceiptRecord, commit: Omit<Commit, "attempt">): Promise<OpenClaim | undefined>;
  /** The claims whose commit is not yet known to have happened or not. */
  unsettled(): Promise<OpenClaim[]>;
  /** The claim's receipt, as sealed, unless it has been published or released. */
  sealedReceipt(claim: OpenClaim): Promise<string | undefined>;
  /** The commit happened. Several processes may learn that at once. */
  publish(claim: OpenClaim): Promise<void>;
  /** The commit didn't happen. A late release leaves the next claim alone. */
  release(claim: OpenClaim): Promise<void>;
}

declare module "../../core/store.ts" {
  interface Store {
    readonly claims: Claims;
  }
}
