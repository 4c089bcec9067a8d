import type { BaseFrame, ColumnInfo, Notice } from "../../protocol/frames.ts";

export interface ExportFrame extends BaseFrame {
  readonly code: "export";
  /** As it was given. */
  readonly path: string;
  readonly row_count: number;
  /** Empty for a COPY, whose columns the server doesn't describe. */
  readonly columns: readonly ColumnInfo[];
  readonly bytes: number;
  readonly rows_affected?: number;
  readonly notices?: readonly Notice[];
}

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly export: ExportFrame;
  }
}
