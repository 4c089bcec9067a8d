import type { BaseFrame, ColumnInfo } from "../../protocol/frames.ts";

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

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly dryRun: DryRunFrame;
  }
}
