import type { BaseFrame, LeftOut, Notice, ResultFrame } from "../../protocol/frames.ts";
import type { RelationLock } from "../../sql/locks.ts";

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
  /** What an EXPLAIN gave. */
  readonly rows?: ResultFrame["rows"];
  readonly truncated?: true;
  /** The strongest on each relation that the statement used. */
  readonly locks: readonly RelationLock[];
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
