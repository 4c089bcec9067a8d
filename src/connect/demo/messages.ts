// What passes between the main thread and the thread that runs PGlite.

/** A session's settings, as name and value, while another session has the backend. */
export type SavedSettings = readonly (readonly [string, string])[];

/** Places in the Int32Array that a link shares with the thread, which can read no message while a query runs. */
export const CANCEL_ASKED = 0;
export const UNREAD_BYTES = 1;

/** The global function through which the thread is interrupted. */
export const TICK = "afpsqlTick";

export interface WorkerCalls {
  /** Gives the server's reply to a start-up message. */
  start(dataFolder: string): Promise<Uint8Array>;
  /** Feeds protocol messages to the backend, and gives whether they left a transaction open. */
  exchange(bytes: Uint8Array, shared: Int32Array): Promise<boolean>;
  /** Names something in the session that could not be put back after a `reset`. */
  sessionState(): Promise<string | undefined>;
  settings(customNames: readonly string[]): Promise<SavedSettings>;
  /** Ends one session and begins another, with these settings. */
  reset(settings: SavedSettings): Promise<void>;
  stop(): Promise<void>;
}

export interface WorkerCall {
  readonly name: keyof WorkerCalls;
  readonly args: readonly unknown[];
}

export type WorkerReply = { readonly chunk: Uint8Array } | { readonly value: unknown };
