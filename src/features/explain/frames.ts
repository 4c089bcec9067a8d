import type { LeftOut, ResultFrame } from "../../protocol/frames.ts";

export interface PlanFinding {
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

/** `rows[0]["QUERY PLAN"]` is PostgreSQL's JSON plan. A brief one has a row of text for each node instead. */
export interface PlanFrame extends ResultFrame {
  readonly findings: readonly PlanFinding[];
  readonly left_out?: readonly LeftOut[];
}

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly plan: PlanFrame;
  }
}
