// Where data goes that is not to come in frames: a file, or the standard streams of a one-shot command.
import type { CopySink, RowSink } from "../db/statement.ts";
import type { RowFormat } from "../output/formats.ts";

/** Takes a block of `rows` whole rows, to keep. A returned promise resolves when there is room for more. */
export type WriteBytes = (bytes: Buffer, rows: number) => Promise<void> | undefined;

/** Gives each statement its sink. */
export interface Outlet {
  /** Undefined if rows come in frames as usual. */
  rows(): RowSink | undefined;
  /** For COPY TO STDOUT. */
  bytes(): CopySink;
  /** Follows the last statement, and comes before the commit, which it stops by throwing. */
  complete?(): void;
}

/** The process's own streams. A pipe or a server has none to give, since they carry its protocol. */
export interface Stdio {
  /** The format in which rows were asked for, in place of frames. */
  readonly format?: RowFormat;
  /** The format's header is not wanted. */
  readonly isHeadless?: boolean;
  /** The output is a file, and not stdout. */
  readonly isRedirected?: boolean;
  /** Throws if stdin is a terminal, or has been read already. */
  takeInput(): AsyncIterable<Buffer>;
  /** From now on the output holds only data, and frames that have something to say go to stderr. */
  takeOutput(): WriteBytes;
  /** Shows, at a terminal, how many rows are done. */
  progress(rows: number, total?: number): void;
}
