import type { AnyEffect, Cascade, Detail, RowValues } from "../protocol/effect.ts";
import type { BaseFrame } from "../protocol/frames.ts";

/** What an apply really did before it was rolled back, triggers included. */
export interface Rehearsal {
  /** Every table written. */
  readonly writes: readonly Cascade[];
  /** The rows as they were stored. */
  readonly detail: Detail;
}

/** The rules under which a write is applied. */
export interface Terms {
  readonly profile?: string;
  readonly environment?: string;
}

/** Where a proposal is written. */
export interface WriteTarget extends Terms {
  readonly host?: string;
  readonly port?: number;
  readonly database?: string;
  readonly ssh?: string;
  readonly container?: string;
}

export interface ProposalFrame extends BaseFrame {
  readonly code: "proposal";
  readonly proposal: string;
  readonly expires_at: string;
  /** Absent for a proposal of afpsql 0.7. */
  readonly target?: WriteTarget;
  readonly intent?: string;
  readonly effect: AnyEffect;
  readonly detail: Detail;
  readonly rehearsal?: Rehearsal;
}

export interface Approval {
  readonly approved_by: string;
  readonly reason: string;
  readonly approved_at: string;
}

export interface ApprovalFrame extends BaseFrame, Approval {
  readonly code: "approval";
  readonly proposal: string;
}

export interface DenialFrame extends BaseFrame {
  readonly code: "denial";
  readonly proposal: string;
  readonly denied_by: string;
  readonly reason: string;
  readonly denied_at: string;
}

export interface Erasure {
  /** The proposals and receipts whose row values are gone. */
  readonly forgotten: readonly string[];
  /** Copies from `--out`. */
  readonly removed_files?: readonly string[];
  /** Other proposals that name some of the same rows, and that were left as they are, with their receipts. */
  readonly also_held_by?: readonly string[];
}

export interface ReceiptFrame extends BaseFrame, Partial<Approval>, Partial<Erasure> {
  readonly code: "receipt";
  readonly receipt: string;
  readonly proposal: string;
  readonly target: WriteTarget;
  /** What was really written, in every table. */
  readonly effect: AnyEffect;
  readonly row_count: number;
  readonly keys: readonly RowValues[];
  /** Set when `keys` lists only the first rows. */
  readonly truncated?: true;
  readonly applied_at: string;
  readonly no_undo?: true;
}

declare module "../protocol/frames.ts" {
  interface Frames {
    readonly proposals: ProposalFrame | ApprovalFrame | DenialFrame | ReceiptFrame;
  }
}
