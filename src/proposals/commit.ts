// The last steps of an apply, in the order that survives a crash at any instant: claim, commit, publish the receipt.

import type { Context } from "../core/context.ts";
import type { Store } from "../core/store.ts";
import type { Ticket } from "../db/commit-fate.ts";
import { markCommitted } from "../db/transaction-scope.ts";
import { asKnownError, Failure } from "../protocol/errors.ts";
import { claimedBy } from "./proposal.ts";
import { refuseApplied, settle } from "./settle.ts";
import type { OpenClaim } from "./store/claims.ts";
import type { ProposalRecord, ReceiptRecord } from "./store/format.ts";

/** To be called when all that is left is to send COMMIT. It throws if another apply came first. */
export type TakeClaim = (receipt: ReceiptRecord, ticket: Ticket) => Promise<void>;

/** `write` runs the transaction, and takes the claim before it commits. */
export async function commitOnce<T>(
  store: Store,
  proposal: ProposalRecord,
  context: Context,
  write: (takeClaim: TakeClaim) => Promise<T>,
): Promise<T> {
  const claimed = claimedBy(proposal);
  let claim: OpenClaim | undefined;
  const takeClaim: TakeClaim = async (receipt, ticket) => {
    const { target, server } = receipt;
    claim = await store.claims.take(receipt, { claimed, ticket, target, server });
    if (!claim) throw new Failure("already_applied", "another apply of the proposal came first", { retryable: true });
  };

  const written = await write(takeClaim).catch(async (thrown) => {
    const error = asKnownError(thrown);
    if (!claim) {
      // Whatever stopped this apply, a rival that won is the cause to report.
      await settle(store, context, { claimed });
      await refuseApplied(store, claimed);
    } else if (error.fields.committed) await store.claims.publish(claim);
    else if (!(error instanceof Failure && error.code === "outcome_unknown")) await store.claims.release(claim);
    else throw error.with({ hint: "Apply it again. That asks the server first, and never writes twice." });
    throw thrown;
  });
  try {
    if (claim) await store.claims.publish(claim);
    return written;
  } catch (error) {
    throw markCommitted(new Error(`the write was committed, but has no receipt yet: ${asKnownError(error).message}`));
  }
}
