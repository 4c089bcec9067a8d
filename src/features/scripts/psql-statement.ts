import type { Location } from "../../protocol/frames.ts";
import type { ScriptStatement } from "../../sql/files/statements.ts";

export interface PsqlStatement extends ScriptStatement {
  /** Absent for a command's only statement. */
  readonly place?: Location;
}

/** What psql sends in one message. Its statements share an implicit transaction, and an error skips the rest. */
export type StatementBatch = readonly PsqlStatement[];
