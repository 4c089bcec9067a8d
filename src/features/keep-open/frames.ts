import type { KeptConnection } from "../../connect/kept/kept-connection.ts";
import type { BaseFrame } from "../../protocol/frames.ts";

export interface KeptConnectionsFrame extends BaseFrame {
  readonly code: "kept_connections";
  readonly connections: readonly KeptConnection[];
  /** They have been told to close. */
  readonly stopped?: true;
}

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly kept_connections: KeptConnectionsFrame;
  }
}
