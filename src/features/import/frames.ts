import type { BaseFrame, Notice } from "../../protocol/frames.ts";

export interface ImportFrame extends BaseFrame {
  readonly code: "import";
  readonly table: string;
  /** The rows that were loaded, or would be. */
  readonly row_count: number;
  readonly columns: readonly string[];
  /** The file's columns that were left out. */
  readonly ignored_columns?: readonly string[];
  /** Present if lines above the header were skipped. */
  readonly header_line?: number;
  readonly empty_rows?: number;
  /** Nothing was kept. */
  readonly dry_run?: true;
  /** How far a dry run looked: at each value alone, or at constraints and triggers too. */
  readonly checked?: "values" | "constraints";
  readonly notices?: readonly Notice[];
  readonly hint?: string;
}

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly import: ImportFrame;
  }
}
