// The changes in the store, as far as they were made through one profile.

import type { Context } from "../../core/context.ts";
import type { Store } from "../../core/store.ts";
import { bothVeils, type Veil } from "../../privacy/veil.ts";
import type { ProposedChange } from "../../proposals/change.ts";
import type { Facts } from "../../proposals/history/entries.ts";
import { indexedUnder } from "../../proposals/history/entries.ts";
import { openProposal, skippedFields } from "../../proposals/proposal.ts";
import { replacementOf } from "../../proposals/replacements.ts";
import { type RowRange, windowOf } from "../../proposals/review/places.ts";
import { isBatched } from "../../proposals/store/batches.ts";
import { kindOfId } from "../../proposals/store/records.ts";
import type { StoreQueue } from "../../proposals/store-queue.ts";
import { forCaller } from "../../proposals/veil/change.ts";
import { veiledEffect, veiledKeys } from "../../proposals/veil/rows.ts";
import { readTexts } from "../../proposals/veil/texts.ts";
import { Failure } from "../../protocol/errors.ts";
import { visibleTo } from "../history/filters.ts";
import { findChange, type KnownChange } from "../history/find.ts";
import { type HistoryRow, historyRows } from "../history/history.ts";
import { statusOf } from "../history/show.ts";
import { isOfHiddenTable, veiledEntry } from "../history/veiled.ts";
import { queueOf } from "../previews/approve.ts";
import { withTotals } from "../previews/batches/review.ts";
import type { ChangeReport } from "./frames.ts";
import type { DecideInputs } from "./inputs.ts";
import { rowsProposed, rowsWritten } from "./record-rows.ts";
import { NOT_KEPT, reversibilityOf } from "./reversibility.ts";
import type { ReviewSource } from "./source.ts";
import { hidesRows, isUndecided } from "./veiled.ts";

/** What the history alone tells of a change whose proposal is gone. */
function recalled({ topic, entries }: KnownChange, current: Veil | undefined): Partial<ProposedChange> {
  const [first] = entries;
  const { target, intent, sql, params = [], undoes } = readTexts(current, first?.rules, topic);
  const statements = sql === undefined ? [] : [{ sql, params }];
  return {
    target,
    intent,
    undoes,
    statements,
    proposedAt: first?.at,
    requester: first?.by ? { name: first.by } : undefined,
  };
}

export class StoreChanges implements ReviewSource {
  private constructor(
    readonly context: Context,
    readonly store: Store,
    readonly queue: StoreQueue,
  ) {}

  static async open(context: Context): Promise<StoreChanges> {
    return new StoreChanges(context, await context.store(), await queueOf(context));
  }

  async report(id: string, range: RowRange): Promise<ChangeReport | undefined> {
    const { store } = this;
    // These come first, so that news which arrives meanwhile changes the version.
    const related = await relatedEntries(id, this.context);
    if (related.length === 0) return undefined;
    const known = await findChange(store, { kind: kindOfId(id), id });
    const { topic, proposal, entries } = known;
    if (!visibleTo(this.context)(topic.target)) return undefined;
    const receipt = known.receipt && (await withTotals(store, known.receipt));
    const whole = proposal && (await this.queue.changeOf(proposal));
    const status = await statusOf(store, known, (whole?.approvals?.length ?? 0) >= (whole?.approvalsNeeded ?? 1));
    const replacedBy = await replacementOf(store, topic.proposal);

    const current = this.queue.veil;
    const veil = bothVeils((proposal ?? receipt)?.veil, current);
    if (!isUndecided(status) && isOfHiddenTable(current, topic.tables)) return undefined;
    const shown = whole && (isUndecided(status) ? whole : forCaller(whole, proposal, current, { isListed: true }));
    const change = shown ?? recalled(known, current);
    const real = (receipt ?? proposal)?.effect;
    const effect = receipt ? veiledEffect(bothVeils(receipt.veil, current), receipt.effect) : change.effect;
    const judged = real && reversibilityOf(real);
    const isKept = !topic.receipt || (receipt && !receipt.no_undo);
    // The reason may name a hidden table.
    const reversibility = !isKept ? NOT_KEPT : judged && real !== effect ? { undoable: judged.undoable } : judged;
    const isWritten = status === "applied" || status === "partly_applied";
    const batching = proposal && isBatched(proposal) ? proposal.in_batches : undefined;
    const skips = receipt?.skipped ?? batching?.skipped;
    const skipped = skips && skippedFields(skips);
    const latest = (test: (facts: Facts) => boolean): string | undefined =>
      related.find((facts) => facts.event === "proposed" && test(facts))?.proposal;
    return {
      ...change,
      ...skipped,
      ...(skipped && veil && { skipped_rows: veiledKeys(veil, skipped.skipped_rows) }),
      id,
      proposal: topic.proposal,
      receipt: topic.receipt,
      status,
      version: versionOf(related),
      effect,
      reversibility,
      isForgotten: await store.has("erasure", topic.proposal),
      replaces: topic.replaces,
      // The history outlasts the link, but can't tell the latest replacement from the loser of a race.
      replacedBy: replacedBy ?? latest(({ replaces }) => replaces === topic.proposal),
      undoneBy: latest(({ undoes }) => !!undoes && undoes === topic.receipt),
      batches: batching && { size: batching.size, count: batching.numbers.length },
      events: entries
        .map((entry) => veiledEntry(current, entry))
        .map(({ at, event, by, reason, error }) => ({ at, event, by, reason: reason ?? error })),
      window: await this.#window({ ...known, receipt }, id, range),
      hidesRows: !!real && hidesRows(veil, real),
      barred: status === "held" ? change.barred : undefined,
      may: {
        approve: status === "held" && !change.barred,
        deny: isUndecided(status),
        undo: isWritten && !!receipt && reversibility?.undoable !== "no",
        // Any other change has an agent that waits to apply it.
        apply: !!proposal?.undoes && (status === "approved" || status === "partly_applied"),
      },
    };
  }

  async version(id: string): Promise<string> {
    return versionOf(await relatedEntries(id, this.context));
  }

  async decide({ id, verdict, terms, reason }: DecideInputs): Promise<void> {
    const proposal =
      (await relatedEntries(id, this.context)).length > 0 ? await openProposal(this.store, id) : undefined;
    if (!proposal || !visibleTo(this.context)(proposal.target))
      throw new Failure("invalid_request", "there is no such proposal");
    if (verdict === "deny") return void (await this.queue.deny(id, reason ?? ""));
    const change = await this.queue.changeOf(proposal);
    if (terms !== JSON.stringify(change.terms)) {
      throw new Failure(
        "state_changed",
        "its profile or environment is not the one that you were shown, so read it again",
      );
    }
    await this.queue.decide(change, verdict, reason);
  }

  async #window({ proposal, receipt }: KnownChange, id: string, range: RowRange): Promise<ChangeReport["window"]> {
    const [{ store }, current] = [this, this.queue.veil];
    if (receipt && (id === receipt.id || !proposal)) {
      const veil = bothVeils(receipt.veil, current);
      return { ...(await windowOf(await rowsWritten(store, receipt, veil), range, veil)), written: true };
    }
    if (!proposal) return { rows: [], start: 0, total: 0, table: "" };
    const veil = bothVeils(proposal.veil, current);
    return windowOf(rowsProposed(store, proposal, veil), range, veil);
  }
}

/** The entries of a change, and of those that replace or undo it. The latest first. */
async function relatedEntries(id: string, context: Context): Promise<HistoryRow[]> {
  const [store, isVisible] = [await context.store(), visibleTo(context)];
  const mentioning = async (ids: readonly string[]): Promise<HistoryRow[]> => {
    const found: HistoryRow[] = [];
    const isWanted = ({ proposal, receipt, replaces, undoes, target }: Facts): boolean =>
      isVisible(target) && [proposal, receipt, replaces, undoes].some((each) => each && ids.includes(each));
    for await (const row of historyRows(store, indexedUnder(...ids), isWanted, 0)) found.push(row);
    return found;
  };
  const own = await mentioning([id]);
  const applied = own.find(({ proposal, receipt }) => receipt && (id === proposal || id === receipt));
  return applied?.receipt ? mentioning([applied.proposal, applied.receipt]) : own;
}

const versionOf = (entries: readonly HistoryRow[]): string =>
  `${entries.length}${entries.some(({ forgotten }) => forgotten) ? "f" : ""}`;
