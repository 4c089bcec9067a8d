// The proposals that were held and can still be applied. Reading them costs no more for those that have ended.
import type { Store } from "../core/store.ts";
import { Failure } from "../protocol/errors.ts";
import { countedIn, neededIn, standingOf, termsShown } from "./approvals.ts";
import { claimedBy, hasBegun, isExpired } from "./proposal.ts";
import type { AnyProposal } from "./store/format.ts";
import { deniedUnder } from "./withdrawn.ts";

/** A proposal never changes, so a process that lists them again and again reads each one's rows only once. */
const outlines = new WeakMap<Store, Map<string, AnyProposal>>();

function outlineOf(proposal: AnyProposal): AnyProposal {
  if (!("steps" in proposal)) return proposal;
  const rowless = { batches: [], stamps: [], rehearsed: undefined, appended: undefined };
  const [first, ...rest] = proposal.steps;
  return { ...proposal, steps: [{ ...first, ...rowless }, ...rest.map((step) => ({ ...step, ...rowless }))] };
}

/** "applying" may yet turn out either way. */
async function progressOf(store: Store, proposal: AnyProposal): Promise<"open" | "applying" | "ended"> {
  const claim = await store.claims.standing(claimedBy(proposal));
  if (claim) return (await store.has("receipt", claim.receipt)) ? "ended" : "applying";
  if (await store.has("denial", deniedUnder(proposal))) return "ended";
  if (await store.has("replacement", proposal.id)) return "ended";
  return isExpired(proposal) && !(await hasBegun(store, proposal)) ? "ended" : "open";
}

/** Gives a test of whether a held proposal has stopped waiting for people, for whatever reason. */
export async function watchDecision(store: Store, id: string): Promise<() => Promise<boolean>> {
  const whole = await store.get("proposal", id);
  const proposal = whole && outlineOf(whole);
  return async () => {
    if (!proposal || (await progressOf(store, proposal)) !== "open") return true;
    const standing = await standingOf(store, proposal);
    return !standing.hold || countedIn(standing, termsShown(standing, proposal)).length >= neededIn(standing);
  };
}

/** One that a power cut has damaged can't be applied, and must not hide the others. */
function skipUnreadable(error: unknown): null {
  if (error instanceof Failure && error.code === "invalid_request") return null;
  throw error;
}

/** A store answers questions about this many at once. */
const AT_ONCE = 100;

/** Oldest first, approved or not, some at a time. Their steps hold no rows. */
export async function* heldProposals(store: Store): AsyncGenerator<AnyProposal[]> {
  const ids = await store.list("queued");
  const queued = new Set(ids);
  const known = new Map([...(outlines.get(store) ?? [])].filter(([id]) => queued.has(id)));
  outlines.set(store, known);
  const ifOpen = async (id: string): Promise<AnyProposal[]> => {
    const proposal = known.get(id);
    if (!proposal) return [];
    const progress = await progressOf(store, proposal);
    if (progress === "ended") await store.remove("queued", id);
    return progress === "open" ? [proposal] : [];
  };
  for (let start = 0; start < ids.length; start += AT_ONCE) {
    const some = ids.slice(start, start + AT_ONCE);
    // One by one, since each may be large.
    for (const id of some.filter((each) => !known.has(each))) {
      const proposal = await store.get("proposal", id).catch(skipUnreadable);
      if (proposal) known.set(id, outlineOf(proposal));
      else if (proposal === undefined) await store.remove("queued", id);
    }
    yield (await Promise.all(some.map(ifOpen))).flat();
  }
}
