// What the three ways to write a plan have in common: its rows, its statement, or the steps of an undo.
import type { Reply, Statement } from "../../../db/statement.ts";
import type { Warning } from "../../../protocol/effect.ts";
import { TALLY } from "../observe/counters.ts";
import type { Observation, WriteObserver } from "../observe/observer.ts";
import type { Recorded } from "./record.ts";

export interface Circumstances {
  readonly isRehearsal: boolean;
  /** The writes may return their rows. */
  readonly readsBack: boolean;
  /** The transaction will be tried again if its observation is `contended`. */
  readonly mayRetry: boolean;
}

export interface Method {
  /** Sent in the same round trip as the pins. */
  readonly statements: readonly Statement[];
  /** Takes their replies, and does whatever is left. */
  finish(replies: readonly Reply[], observer: WriteObserver): Promise<Written>;
}

/** It has either `observation` or `recorded`. */
export interface Written {
  readonly observation?: Observation;
  /** Where the counters prove the prediction. */
  readonly recorded?: Recorded;
  /** The rows of the main write, if the server counted them apart. */
  readonly count?: number;
  readonly warnings?: readonly Warning[];
}

export const FIRE_DEFERRED: Statement = { sql: "set constraints all immediate" };

/** Follows every write. Deferred triggers fire now, so that the commit writes nothing more. The last gives the tallies. */
export const SETTLE_AND_COUNT = [FIRE_DEFERRED, TALLY] as const;
