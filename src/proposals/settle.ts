// Finishes the applies that ended between their claim and their receipt, by asking the server whether they committed.

import type { Context } from "../core/context.ts";
import type { Store } from "../core/store.ts";
import { fateOf, fateOn } from "../db/commit-fate.ts";
import { Failure } from "../protocol/errors.ts";
import { ifSameDatabase } from "./identity.ts";
import type { OpenClaim } from "./store/claims.ts";
import { targetOf } from "./target.ts";

/** Waits only for the commit that holds `claimed`. Those of other databases are left for a command on theirs. */
export async function settle(store: Store, context: Context, claimed?: string): Promise<void> {
  if (context.session.transaction) return;
  for (const claim of await store.claims.unsettled()) {
    const isAwaited = claim.commit.claimed === claimed;
    await settleOne(store, claim, context, isAwaited).catch((error) => {
      // Another apply's trouble is no reason to refuse this request.
      if (isAwaited) throw error;
    });
  }
}

async function settleOne(store: Store, claim: OpenClaim, context: Context, isAwaited: boolean): Promise<void> {
  const { session, guard, destination } = context;
  const { commit } = claim;
  const [found] = await session.run({ ...guard, access: "read" }, [ifSameDatabase(commit, targetOf(destination))]);
  if (found.rowCount === 0) return;
  const fate = isAwaited
    ? await fateOf(commit.ticket, session.target, { isLater: true })
    : await fateOn(await session.connection(), commit.ticket, { isLater: true });
  if (fate === "committed") await store.claims.publish(claim);
  if (fate === "aborted") await store.claims.release(claim);
}

/** Throws `already_applied` if a claim stands. All undos of one receipt share its claim. */
export async function refuseApplied(store: Store, claimed: string): Promise<void> {
  const claim = await store.claims.standing(claimed);
  if (!claim) return;
  const what = claimed.startsWith("rcp_") ? `an undo of ${claimed}` : "the proposal";
  if (await store.has("receipt", claim.receipt)) {
    throw new Failure("already_applied", `${what} has already been applied`, { receipt: claim.receipt });
  }
  throw new Failure("already_applied", `${what} is being applied, or an apply of it ended with its outcome unknown`, {
    hint: "Send the request again, on the same database, to ask the server. If it can't tell, look at the data.",
  });
}
