// What holds for records in any store: their ids, and how long they are kept.
import type { Kind } from "../../core/store.ts";
import { DAY_MS, MAX_TTL_MS } from "../../protocol/limits.ts";
import { randomHex } from "./files.ts";

const RECEIPT_MS = 30 * DAY_MS;

/** A claim outlasts whatever could still be applied under its name. */
export const KEPT_MS: Readonly<Record<Kind | "claim", number>> = {
  proposal: MAX_TTL_MS,
  hold: MAX_TTL_MS,
  approval: MAX_TTL_MS,
  receipt: RECEIPT_MS,
  claim: RECEIPT_MS + MAX_TTL_MS,
};

export const isId = (name: string): boolean => /^(prp|rcp)_[0-9a-f]{16}$/.test(name);

export const newId = (kind: "proposal" | "receipt"): string => `${kind === "proposal" ? "prp" : "rcp"}_${randomHex(8)}`;
