// Tries an apply's transaction again, for as long as what stopped it may pass or can be avoided.

import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../../protocol/errors.ts";
import type { WritePlan } from "../changes/write-plan.ts";
import type { RowChange } from "../observe/search.ts";
import { stateChanged } from "../refusals.ts";
import { mayBeUnreadable } from "../tables/table.ts";

/** How one try goes about it. Each learns from the one before. */
export interface Attempt {
  /** Locking a row takes the right to update it. Without that, REPEATABLE READ notices the same changes. */
  readonly locks: boolean;
  /** Returning a row takes the right to read it, which writing it does not. */
  readonly readsBack: boolean;
  /** Rows are pinned before the write, even if the write's own count would show a change. That names them. */
  readonly pinsFirst: boolean;
  /** The server keeps no counters, so only a scan on one snapshot proves that no row was missed. */
  readonly needsSnapshot: boolean;
  /** How often another session may have written a trigger's row just before it did, and those rows. */
  readonly races: number;
  readonly contended: readonly RowChange[];
}

export class Retry extends Error {
  constructor(readonly change: Partial<Attempt>) {
    super("the transaction is to be tried again");
  }
}

/** Some of the planned rows were no longer as previewed. */
export class RowsMissed extends Error {
  constructor(count: number) {
    super(`${count} of the rows were changed or deleted after the preview`);
  }
}

export const SERIALIZATION_FAILURE = "40001";
const MAX_CONFLICTS = 20;
const MAX_PAUSE_MS = 20;

export async function withAttempts<T>(plan: WritePlan, transact: (attempt: Attempt) => Promise<T>): Promise<T> {
  const pinsFirst = !plan.predictable || plan.attached.length > 0;
  const readsBack = !plan.deltas.some(({ table }) => mayBeUnreadable(table));
  let attempt: Attempt = { locks: true, readsBack, pinsFirst, needsSnapshot: false, races: 0, contended: [] };
  for (let conflicts = 0; ; ) {
    try {
      return await transact(attempt);
    } catch (error) {
      const isConflict = error instanceof Failure && error.fields.sqlstate === SERIALIZATION_FAILURE;
      if (error instanceof RowsMissed && attempt.pinsFirst) throw stateChanged(error.message);
      if (isConflict && ++conflicts < MAX_CONFLICTS) await sleep(Math.random() * MAX_PAUSE_MS);
      else if (!(error instanceof Retry || error instanceof RowsMissed)) throw error;
      attempt = { ...attempt, ...(error instanceof Retry ? error.change : { pinsFirst: true }) };
    }
  }
}
