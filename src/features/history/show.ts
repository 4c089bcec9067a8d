import type { Context } from "../../core/context.ts";
import type { Store } from "../../core/store.ts";
import type { Veil } from "../../privacy/veil.ts";
import { bothVeils, rulesDigest } from "../../privacy/veil.ts";
import { countedIn, joined, neededIn, standingOf, termsShown } from "../../proposals/approvals.ts";
import { joinedSql } from "../../proposals/history/note.ts";
import { requireOwnChange } from "../../proposals/own-changes.ts";
import { claimedBy, isExpired, proposalFrame, skippedFields } from "../../proposals/proposal.ts";
import { replacementOf } from "../../proposals/replacements.ts";
import { noSuchRecord } from "../../proposals/store/copies.ts";
import { recordNamed } from "../../proposals/store/names.ts";
import { statementsIn } from "../../proposals/store/records.ts";
import { currentVeil } from "../../proposals/veil/current.ts";
import { veiledChange } from "../../proposals/veil/rows.ts";
import { readTexts, recordedTexts } from "../../proposals/veil/texts.ts";
import { deniedUnder } from "../../proposals/withdrawn.ts";
import type { Detail } from "../../protocol/effect.ts";
import { storedRows, withTotals, writtenRows } from "../previews/batches/review.ts";
import { visibleTo } from "./filters.ts";
import { findChange, type KnownChange } from "./find.ts";
import type { ChangeStatus, ShownFrame } from "./frames.ts";
import type { RecordInputs } from "./inputs.ts";
import { isOfHiddenTable, veiledEntry } from "./veiled.ts";

export async function showRecord(inputs: RecordInputs, context: Context): Promise<ShownFrame> {
  const store = await context.store();
  const named = recordNamed(inputs.proposal, ["receipt", "proposal"]);
  const change = await findChange(store, named);
  const { topic, proposal } = change;
  const current = await currentVeil(context);
  const own = (proposal ?? change.receipt)?.veil;
  const entries = change.entries.map((entry) => veiledEntry(current, entry));
  if (isOfHiddenTable(current, topic.tables)) throw noSuchRecord(store, named.kind, named.id);
  const receipt = change.receipt && (await withTotals(store, change.receipt));
  if (!visibleTo(context)(topic.target)) throw noSuchRecord(store, named.kind, named.id);
  if (context.caller.principal?.role !== "approver") await requireOwnChange(store, topic.proposal, context.destination);

  const rules = own ? rulesDigest(own) : entries[0]?.rules;
  const typed = proposal && recordedTexts(own, joinedSql(statementsIn(proposal)));
  const { sql, params, args, intent } = readTexts(current, rules, { ...topic, ...typed });
  const isReceipt = named.kind === "receipt";
  const effect = (isReceipt ? receipt : proposal)?.effect ?? receipt?.effect;
  const decision = entries.findLast(
    ({ command, event }) => event === "approved" || (event === "denied" && command === "deny"),
  );
  const denial = proposal && (await store.get("denial", deniedUnder(proposal)));
  const standing = proposal && !receipt ? await standingOf(store, proposal) : undefined;
  const approvals = proposal && standing ? countedIn(standing, termsShown(standing, proposal)) : [];
  const needed = standing ? neededIn(standing) : 1;
  const approval = receipt ?? joined(approvals);
  const isForgotten = entries[0]?.forgotten || (await store.has("erasure", topic.proposal));
  const { reason } = readTexts(current, rules, { reason: denial?.reason ?? approval?.reason ?? decision?.reason });
  const veil = bothVeils((isReceipt && receipt ? receipt : (proposal ?? receipt))?.veil, current);
  return veiledChange(veil, {
    code: named.kind,
    proposal: topic.proposal,
    receipt: topic.receipt,
    status: await statusOf(store, change, approvals.length >= needed),
    forgotten: isForgotten || undefined,
    expires_at: receipt ? undefined : proposal?.expires_at,
    applied_at: receipt?.applied_at,
    target: topic.target,
    intent,
    action: topic.action,
    args,
    sql,
    params: params?.length ? params : undefined,
    replaces: topic.replaces,
    replaced_by: await replacementOf(store, topic.proposal),
    undoes: topic.undoes,
    because: entries.findLast(({ event }) => event === "held")?.reason,
    approved_by: approval?.approved_by,
    approved_at: approval?.approved_at,
    ...(needed > 1 && { approvals: approvals.length, approvals_needed: needed }),
    denied_by: denial?.denied_by,
    reason,
    row_count: effect ? effect.row_count : topic.row_count,
    ...(receipt?.skipped && skippedFields(receipt.skipped)),
    effect,
    detail: await detailOf(store, change, isReceipt, context, current),
    history: entries.map(({ at, event, by, reason, error_code, error }) => ({
      at,
      event,
      by,
      reason,
      error_code,
      error,
    })),
  });
}

async function detailOf(
  store: Store,
  { proposal, receipt }: KnownChange,
  isReceipt: boolean,
  { caller, options }: Context,
  current: Veil | undefined,
): Promise<Detail | undefined> {
  // A server's callers get no more rows than the preview gave them.
  if (caller.stateless || options.brief || proposal?.effect.kind === "postgres.unpreviewed") {
    return proposal && { ...proposalFrame(proposal).detail, derived_sql: undefined };
  }
  const written = receipt && (isReceipt || !proposal) ? await writtenRows(store, receipt, current) : [];
  if (written.length > 0) return { rows: written, truncated: false };
  return proposal && { rows: await storedRows(store, proposal, current), truncated: false };
}

export async function statusOf(
  store: Store,
  { topic, proposal, receipt, entries }: KnownChange,
  isApproved: boolean,
): Promise<ChangeStatus> {
  if (topic.receipt) {
    if (await wasUndone(store, topic.receipt)) return "undone";
    return receipt?.in_batches && !(await store.claims.standing(receipt.in_batches.claimed))
      ? "partly_applied"
      : "applied";
  }
  const claim = await store.claims.standing(proposal ? claimedBy(proposal) : topic.proposal);
  if (claim) return (await store.has("receipt", claim.receipt)) ? "replaced" : "unsettled";
  const isDenied = proposal
    ? await store.has("denial", deniedUnder(proposal))
    : entries.some(({ command }) => command === "deny");
  if (isDenied) return "denied";
  if (entries.length > 0 && !proposal && !entries.some(({ event }) => event === "proposed")) return "refused";
  if (entries[0]?.forgotten || (await store.has("erasure", topic.proposal))) return "forgotten";
  if (await store.has("replacement", topic.proposal)) return "replaced";
  if (!proposal || isExpired(proposal)) return "expired";
  if (isApproved) return "approved";
  return (await store.has("hold", proposal.id)) ? "held" : "proposed";
}

export async function wasUndone(store: Store, receipt: string): Promise<boolean> {
  const undo = await store.claims.standing(receipt);
  return undo !== undefined && store.has("receipt", undo.receipt);
}
