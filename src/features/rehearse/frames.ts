import type { BaseFrame, LeftOut, Notice } from "../../protocol/frames.ts";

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

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly rehearsal: RehearsalFrame;
  }
}
