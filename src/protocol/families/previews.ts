import type { BaseRequest, SqlInput } from "../../core/sql-inputs.ts";
import type { Cascade, Detail, DetailRow, Effect, RowValues } from "../effect.ts";
import type { BaseFrame } from "../frames.ts";
import type { Policy } from "../policy.ts";

export const DEFAULT_MAX_ROWS = 1000;
export const DEFAULT_TTL_MS = 300_000;
export const MAX_TTL_MS = 7 * 24 * 3600 * 1000;

interface ProposingRequest extends BaseRequest {
  readonly ttl_ms?: number;
  /** A file to copy the proposal to. */
  readonly out?: string;
}

export interface ProposeRequest extends ProposingRequest, SqlInput {
  readonly code: "preview";
  readonly max_rows?: number;
  /** Builds the proposal from runs of the apply that are rolled back. Needs the write permission. */
  readonly rehearse?: boolean;
}

export interface UndoRequest extends ProposingRequest {
  readonly code: "undo";
  readonly receipt: string;
  /** The database has moved since the apply, and this connection reaches it. */
  readonly moved?: boolean;
}

export interface ApplyRequest extends BaseRequest {
  readonly code: "apply";
  /** An id, or the path of a file from `out`. */
  readonly proposal: string;
  /** A policy or the path of one. It is consulted as well as the profile's, never in its place. */
  readonly policy?: string | Policy;
  readonly environment?: string;
}

/** Gives a stored proposal whole, for the person who is asked to approve it. Touches no database. */
export interface ReviewRequest extends BaseRequest {
  readonly code: "review";
  readonly proposal: string;
}

/** Records a person's consent. Only a front end that has asked that person may issue it; the pipe never does. */
export interface ApproveRequest extends BaseRequest {
  readonly code: "approve";
  readonly proposal: string;
  readonly approved_by: string;
  readonly reason: string;
  /** The profile and environment that the person was shown. */
  readonly terms: Terms;
}

export type PreviewRequest = ProposeRequest | UndoRequest | ApplyRequest | ReviewRequest | ApproveRequest;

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
  readonly effect: Effect;
  readonly detail: Detail;
  readonly rehearsal?: Rehearsal;
}

/** All that a person may want to read before approving. It never leaves the process. */
export interface ReviewFrame extends BaseFrame, Pick<ProposalFrame, "proposal" | "expires_at" | "target" | "effect"> {
  readonly code: "review";
  /** What an approval would be bound to. */
  readonly terms: Terms;
  readonly statements: readonly { readonly sql: string; readonly params: readonly (string | null)[] }[];
  readonly undoes?: string;
  /** The policy's reason, if one has held it. */
  readonly because?: string;
  /** Every row, those of cascades and triggers too. */
  readonly rows: readonly DetailRow[];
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

export interface ReceiptFrame extends BaseFrame, Partial<Approval> {
  readonly code: "receipt";
  readonly receipt: string;
  readonly proposal: string;
  readonly target: WriteTarget;
  /** What was really written, in every table. */
  readonly effect: Effect;
  readonly row_count: number;
  readonly keys: readonly RowValues[];
  /** Set when `keys` lists only the first rows. */
  readonly truncated?: true;
  readonly applied_at: string;
}

export type PreviewFrame = ProposalFrame | ReviewFrame | ApprovalFrame | ReceiptFrame;
