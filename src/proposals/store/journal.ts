// Lines of text that are only ever added, for what must outlast the records. The history is kept in these.

export interface JournalScan {
  /** Only lines that hold one of these texts. */
  readonly containing?: readonly string[];
  /** Lines that were added before this time may be left out. */
  readonly since?: Date;
}

export interface JournalLine {
  readonly text: string;
  /** Leaves nothing of the old text, durably. The new one is no longer, and may be read back with trailing spaces. */
  overwrite(text: string): Promise<void>;
}

/** Several processes may share one. A process that is killed may leave the start of its own line, and harms no other. */
export interface Journal {
  append(lines: readonly string[]): Promise<void>;
  /** Newest first. */
  read(scan?: JournalScan): AsyncIterable<JournalLine>;
}

export type JournalName = "events" | "keys";

declare module "../../core/store.ts" {
  interface Store {
    journal(name: JournalName): Journal;
  }
}
