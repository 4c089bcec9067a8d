import type { Approval, ApprovalCounts, Erasure, ProposalFrame, ReceiptFrame } from "../../proposals/frames.ts";
import type { Facts, HistoryEvent } from "../../proposals/history/entries.ts";
import type { BaseFrame } from "../../protocol/frames.ts";

export interface ForgottenFrame extends BaseFrame, Erasure {
  readonly code: "forgotten";
  readonly proposal: string;
  readonly receipt?: string;
}

export type ChangeStatus =
  | "proposed"
  | "held"
  | "approved"
  | "partly_applied"
  | "denied"
  | "applied"
  | "undone"
  | "replaced"
  | "expired"
  | "forgotten"
  | "refused"
  | "unsettled";

interface ShownStep {
  readonly at: string;
  readonly event: HistoryEvent;
  readonly by?: string;
  readonly reason?: string;
  readonly error_code?: string;
  readonly error?: string;
}

/** It has the fields of the proposal's or the receipt's own frame, as far as they are still kept. */
export interface ShownFrame
  extends BaseFrame,
    Partial<Approval>,
    ApprovalCounts,
    Partial<Pick<ProposalFrame, "expires_at" | "action" | "args" | "effect" | "detail">>,
    Partial<Pick<ReceiptFrame, "applied_at" | "keys">>,
    Pick<Facts, "proposal" | "receipt" | "target" | "replaces" | "undoes" | "row_count"> {
  readonly code: "proposal" | "receipt";
  readonly status: ChangeStatus;
  readonly intent?: string;
  readonly sql?: string;
  readonly params?: readonly (string | null)[];
  /** Why a policy holds it. */
  readonly because?: string;
  /** The proposal that now stands for it. */
  readonly replaced_by?: string;
  readonly denied_by?: string;
  readonly forgotten?: true;
  /** Oldest first. */
  readonly history: readonly ShownStep[];
}

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly history: ForgottenFrame | ShownFrame;
  }
}
