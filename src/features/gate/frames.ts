import type { BaseFrame } from "../../protocol/frames.ts";
import type { Json } from "../../protocol/json.ts";

/** A proposal's number. It is a bigint, so it may be given as text. */
export type ProposalId = number | string;

export interface Proposing {
  readonly sql: string;
  readonly params?: readonly Json[];
  /** Why the agent wants this, in its own words, for the approver and the record. */
  readonly intent: string;
}

interface Waiting {
  /** Blocks while the proposal is held, until a person or a policy decides. */
  readonly wait?: boolean;
  /** How long to wait; without it, until the proposal expires. */
  readonly wait_ms?: number;
}

/** What an agent's login may ask. None takes a write permission: the database decides what is kept. */
export type AgentAction =
  | { readonly action: "whoami" }
  | { readonly action: "discover"; readonly filter?: string }
  | { readonly action: "acts"; readonly limit?: number }
  | ({ readonly action: "propose" } & Proposing)
  | { readonly action: "dry_run" | "state"; readonly proposal: ProposalId }
  | ({ readonly action: "commit"; readonly proposal: ProposalId } & Waiting)
  | ({ readonly action: "propose_and_commit" } & Proposing & Waiting);

export const GATE_OUTCOMES = [
  ...["proposed", "held", "approved", "denied"],
  ...["read", "kept", "rolled_back", "aborted", "refused", "configured"],
] as const;

export interface AuditFilter {
  readonly agent?: string;
  /** Timestamps, in any form that PostgreSQL reads. `until` is exclusive. */
  readonly since?: string;
  readonly until?: string;
  readonly outcome?: (typeof GATE_OUTCOMES)[number];
  /** Adds the parameters and row values that have not been pruned. */
  readonly values?: boolean;
}

/** What an approver may ask. */
export type ApproverAction =
  | { readonly action: "pending"; readonly after?: ProposalId; readonly limit?: number; readonly only_new?: boolean }
  | { readonly action: "rows"; readonly proposal: ProposalId; readonly after?: number; readonly limit?: number }
  | { readonly action: "approve"; readonly proposal: ProposalId; readonly reason?: string }
  | { readonly action: "deny" | "hold"; readonly proposal: ProposalId; readonly reason: string }
  | ({ readonly action: "audit" } & AuditFilter);

interface Budget {
  readonly max_rows_per_window?: number;
  readonly window_seconds?: number;
}

export interface Registration extends Budget {
  readonly name: string;
  readonly role: string;
  readonly description?: string;
  readonly max_rows?: number;
  readonly allow_ddl?: boolean;
  readonly requires_approval?: boolean;
}

/** What the gate's owner may ask. All but `status` and a printed `install` take a write permission. */
export type AdministratorAction =
  | { readonly action: "install"; readonly print?: boolean }
  | { readonly action: "uninstall"; readonly drop_record?: boolean }
  | { readonly action: "status" }
  | ({ readonly action: "register_agent" } & Registration)
  | { readonly action: "unregister_agent"; readonly name: string }
  | { readonly action: "set_row_limit"; readonly name: string; readonly max_rows: number }
  | ({ readonly action: "set_budget"; readonly name: string } & Budget)
  | { readonly action: "allow_ddl" | "disallow_ddl"; readonly name: string; readonly command: string }
  | { readonly action: "bind_assertion"; readonly name: string; readonly sql: string; readonly agent?: string }
  | { readonly action: "unbind_assertion"; readonly name: string }
  | { readonly action: "fix_setting"; readonly name: string; readonly setting: string; readonly value: string }
  | { readonly action: "unfix_setting"; readonly name: string; readonly setting: string }
  | { readonly action: "trust"; readonly objects: readonly string[]; readonly reason?: string }
  | { readonly action: "untrust"; readonly objects: readonly string[] }
  | { readonly action: "add_approver" | "remove_approver"; readonly role: string }
  | { readonly action: "prune"; readonly older_than: string };

export type GateAction = AgentAction | ApproverAction | AdministratorAction;

/** The reply of the SQL function, key for key. A list comes under the action's name. */
export interface GateReplyFrame extends BaseFrame {
  readonly code: "gate";
  readonly action: string;
  readonly [key: string]: unknown;
}

/** One entry of the record. `audit` sends these ahead of its own frame. */
export interface GateEntryFrame extends BaseFrame {
  readonly code: "gate_entry";
  readonly terminal: false;
  readonly [key: string]: unknown;
}

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly gate: GateReplyFrame | GateEntryFrame;
  }
}
