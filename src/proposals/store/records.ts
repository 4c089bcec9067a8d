// What holds for records in any store: their ids, and how long they are kept.
import type { Kind } from "../../core/store.ts";
import { DAY_MS, MAX_TTL_MS } from "../../protocol/limits.ts";
import { randomHex } from "./files.ts";
import type { AnyProposal } from "./format.ts";

const RECEIPT_MS = 30 * DAY_MS;

/** A claim outlasts whatever could still be applied under its name. */
export const KEPT_MS: Readonly<Record<Kind | "claim", number>> = {
  proposal: MAX_TTL_MS,
  hold: MAX_TTL_MS,
  queued: MAX_TTL_MS,
  approval: MAX_TTL_MS,
  replacement: 2 * MAX_TTL_MS,
  denial: 2 * MAX_TTL_MS,
  receipt: RECEIPT_MS,
  erasure: RECEIPT_MS + MAX_TTL_MS,
  gate_request: RECEIPT_MS + MAX_TTL_MS,
  gate_approval: MAX_TTL_MS,
  outbox: MAX_TTL_MS,
  delivery: 2 * MAX_TTL_MS,
  token: Infinity,
  session: DAY_MS,
  claim: RECEIPT_MS + MAX_TTL_MS,
};

/** Listing these takes no longer for all the other records that a store holds. */
export const LISTED: readonly Kind[] = ["queued", "outbox", "token", "gate_approval"];

export const isId = (name: string): boolean => /^(prp|rcp)_[0-9a-f]{16}$/.test(name);

/** The id of a record of any kind, or of a part of one. It is safe as the name of a file. */
export const isRecordId = (name: string): boolean => /^[a-z]{3}_[0-9a-f]{16,64}(-[0-9a-f]+)?$/.test(name);

export type IdKind = "proposal" | "receipt";

export const kindOfId = (id: string): IdKind => (id.startsWith("rcp_") ? "receipt" : "proposal");

export const newId = (kind: IdKind): string => `${kind === "proposal" ? "prp" : "rcp"}_${randomHex(8)}`;

/** As they were typed. An undo has none. */
export function statementsIn(proposal: AnyProposal): readonly { sql: string; params: readonly (string | null)[] }[] {
  const stored = "steps" in proposal ? proposal.steps.flatMap(({ statement }) => statement ?? []) : proposal.statements;
  return stored.map(({ sql, params }, at) => ({ sql: proposal.veil?.typed?.[at] ?? sql, params }));
}
