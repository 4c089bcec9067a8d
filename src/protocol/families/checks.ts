import type { BaseFrame, ColumnInfo, LeftOut, Notice, ResultFrame } from "../frames.ts";

/** How far a dry run went: PostgreSQL planned the statement, resolved its names and types, or only parsed it. */
export type Depth = "plan" | "types" | "syntax";

export interface DryRunFrame extends BaseFrame {
  readonly code: "dry_run";
  readonly sql: string;
  readonly params: readonly (string | null)[];
  readonly param_types: readonly string[];
  readonly columns: readonly ColumnInfo[];
  readonly checked: Depth;
  /** What kept the check from going as far as it does for other statements of the kind. */
  readonly unchecked?: string;
}

/** On the last frame of a dry run of several statements, whatever its code. */
export type DryRunSummary = Readonly<Record<"statements" | "faults" | Depth, number>>;

export interface Finding {
  readonly code: "hot_node" | "discards_rows" | "repeated_scan" | "bad_estimate" | "spill";
  /** The plan node, counted from 0 with each node before those in its `Plans`. */
  readonly node: number;
  readonly node_type: string;
  readonly relation?: string;
  readonly message: string;
  readonly hint?: string;
  /** A CREATE INDEX statement worth trying. */
  readonly candidate_index?: string;
}

/** `rows[0]["QUERY PLAN"]` is PostgreSQL's JSON plan. */
export interface PlanFrame extends ResultFrame {
  readonly findings: readonly Finding[];
  readonly left_out?: readonly LeftOut[];
}

export interface RehearsedLock {
  readonly relation: string;
  /** As in pg_locks: `AccessExclusiveLock`. */
  readonly mode: string;
  /** What other sessions can't do to the relation until the transaction ends. */
  readonly blocks?: "reads and writes" | "writes";
  /** The earlier statement that took it. */
  readonly held_since?: number;
}

export interface RowsTouched {
  readonly table: string;
  readonly inserted: number;
  readonly updated: number;
  readonly deleted: number;
}

export interface RehearsalFrame extends BaseFrame {
  readonly code: "rehearsal";
  readonly sql: string;
  /** PostgreSQL's own tag, such as `ALTER TABLE`. */
  readonly command: string;
  readonly duration_ms: number;
  readonly rows_affected?: number;
  /** The strongest on each relation that the statement used. */
  readonly locks: readonly RehearsedLock[];
  readonly rewritten: readonly string[];
  /** With the work of triggers and cascades. */
  readonly rows_touched: readonly RowsTouched[];
  /** Those of the three lists above that are empty because the server couldn't say. */
  readonly left_out?: readonly LeftOut[];
  readonly notices?: readonly Notice[];
  /** On the last frame, which comes after the rollback. */
  readonly rolled_back?: true;
}

export type CheckFrame = DryRunFrame | PlanFrame | RehearsalFrame;
