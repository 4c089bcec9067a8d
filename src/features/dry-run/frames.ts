import type { BaseFrame, ColumnInfo } from "../../protocol/frames.ts";
import type { RelationLock } from "../../sql/locks.ts";

/** How far a dry run went: PostgreSQL planned the statement, resolved its names and types, or only parsed it. */
export type Depth = "plan" | "types" | "syntax";

/** What a statement does to a table: changes only the catalog, reads every row, or copies every row. */
export type Work = "instant" | "scan" | "rewrite" | "unknown";

interface TableImpact {
  readonly table: string;
  readonly work: Work;
  /** An estimate. Absent if the server has none. */
  readonly rows?: number;
  /** Without its indexes. */
  readonly bytes?: number;
}

export interface Impact {
  /** The most that it does to a table that exists already. */
  readonly work: Work;
  /** With unknown work there may be more. */
  readonly locks: readonly RelationLock[];
  /** The existing tables that it works on or blocks. */
  readonly tables: readonly TableImpact[];
  readonly destroys?: readonly string[];
}

export type Severity = "info" | "warning" | "danger";

export interface Finding {
  readonly code:
    | "blocking_work"
    | "lock_held"
    | "no_lock_timeout"
    | "data_loss"
    | "breaking_change"
    | "required_column";
  readonly severity: Severity;
  readonly message: string;
  /** A script to run with autocommit in the statement's place. */
  readonly safer_sql?: string;
  /** A comment in the file accepts it. */
  readonly accepted?: true;
}

export interface Foresight {
  /** For DDL. */
  readonly impact?: Impact;
  readonly findings?: readonly Finding[];
}

export interface DryRunFrame extends BaseFrame, Foresight {
  readonly code: "dry_run";
  readonly sql: string;
  readonly params: readonly (string | null)[];
  readonly param_types: readonly string[];
  readonly columns: readonly ColumnInfo[];
  readonly checked: Depth;
  /** What kept the check from going as far as it does for other statements of the kind. */
  readonly unchecked?: string;
  /** A finding that isn't accepted reaches the severity of `fail_on`. */
  readonly failed?: true;
}

/** On the last frame of a dry run of several statements, whatever its code. */
export type DryRunSummary = Readonly<Record<"statements" | "faults" | Depth, number>>;

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly dryRun: DryRunFrame;
  }
}
