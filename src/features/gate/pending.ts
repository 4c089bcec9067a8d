// What waits for an approver, with nothing left out unsaid.
import { changeGroups } from "../../proposals/review/change-kinds.ts";
import type { Detail, DetailRow, Effect } from "../../protocol/effect.ts";
import { GateClient } from "./client.ts";
import type { ApproverAction, ProposalId } from "./frames.ts";
import type { DdlEffect, Pending, Reply } from "./replies.ts";

export interface ProposalRows {
  readonly proposal: number;
  readonly effect: Effect | DdlEffect;
  readonly detail: Detail;
  /** How many rows come after these. */
  readonly remaining: number;
}

interface Range {
  readonly proposal: ProposalId;
  readonly after?: number;
  readonly limit?: number;
}

const PAGE_ROWS = 1000;
/** A kind of at most so many rows gives their keys. */
const RARE_ROWS = 3;

export async function readRows(gate: GateClient, { proposal, after = 0, limit }: Range): Promise<ProposalRows> {
  const wanted = limit ?? Number.POSITIVE_INFINITY;
  const rows: DetailRow[] = [];
  for (;;) {
    const n = Math.min(PAGE_ROWS, wanted - rows.length);
    const page = (await gate.read("rows", { proposal, after: after + rows.length, n })) as unknown as ProposalRows;
    rows.push(...page.detail.rows);
    if (page.remaining === 0 || rows.length >= wanted) return { ...page, detail: { ...page.detail, rows } };
  }
}

export async function listPending(
  gate: GateClient,
  { after, limit = 100, only_new }: Extract<ApproverAction, { action: "pending" }>,
): Promise<Reply> {
  // Even with a limit of 0, one entry tells how many there are.
  const found = (await gate.read("pending", { after, n: Math.max(limit, 1), only_new })) as unknown as Pending[];
  const pending: Pending[] = [];
  for (const entry of found.slice(0, limit)) pending.push(entry.detail?.truncated ? await summed(gate, entry) : entry);

  const remaining = found[0] ? found[0].remaining + 1 - pending.length : 0;
  const next = `gate pending --after ${pending.at(-1)?.proposal ?? after ?? 0}${only_new ? " --only-new" : ""}`;
  return { pending, remaining, hint: remaining > 0 ? `${remaining} more wait: see \`afpsql ${next}\`.` : undefined };
}

/** Adds the kinds of change among all of its rows, so that an odd one beyond those listed stands out. */
async function summed({ session, guard, audience }: GateClient, entry: Pending): Promise<Pending & Reply> {
  const { effect, detail } = await readRows(new GateClient(session, guard, audience, "exact"), {
    proposal: entry.proposal,
  });
  const groups = changeGroups(detail.rows, effect.kind === "postgres.write" ? effect.table : "");
  const kinds = groups.flatMap(({ table, operation, kinds }) =>
    kinds.map(({ column, change, rows }) => ({
      table,
      operation,
      column,
      change,
      row_count: rows.length,
      keys: rows.length > RARE_ROWS ? undefined : rows.map(({ key }) => key),
    })),
  );
  return { ...entry, kinds, hint: `\`afpsql gate rows ${entry.proposal}\` shows every row.` };
}
