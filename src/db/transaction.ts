import type { Target } from "../connect/target.ts";
import { Failure } from "../protocol/errors.ts";
import type { LeftOut } from "../protocol/frames.ts";
import { onTransaction } from "../protocol/hint.ts";
import type { Access } from "../protocol/options.ts";
import { fateOf, TICKET, type Ticket } from "./commit-fate.ts";
import type { Connection } from "./connection.ts";
import type { RoundTrip } from "./round-trip.ts";
import { connectionLost, outcomeUnknown } from "./round-trip-error.ts";
import { rowsOf } from "./statement.ts";
import { flushed, type Step, statementStep } from "./steps.ts";

/** What we know of one transaction on the server. */
export class Transaction {
  /** No request in it can have been given a transaction id. */
  pristine = true;
  /** Why it is over although its owner has not ended it. */
  lostBecause: string | undefined;
  /** How many scopes have left their work in it. */
  keptScopes = 0;
  /** The work of the last of those is still under the savepoint, which the next scope renews. */
  canTakeBack = false;
  #ticket: Ticket | undefined;

  constructor(readonly access: Access) {}

  /** The step that asks for the transaction's id, while that is not known. Its answer leaves before any COMMIT runs. */
  ticketStep(connection: Connection): Step | undefined {
    return this.#ticket ? undefined : flushed(statementStep(TICKET, connection.types));
  }

  takeTicket(step: Step | undefined): void {
    if (step?.result?.tag) [this.#ticket] = rowsOf<Ticket>(step.result.reply());
  }

  /** For a lost round trip that ended in COMMIT: returns if the transaction was kept, and throws if not. */
  async confirmCommit(trip: RoundTrip, target: Target): Promise<void> {
    if (trip.isComplete) return;
    // An error on an earlier step made the server skip the COMMIT. Class 08 is a pooler's guess, not the server's word.
    const failedEarlier = trip.error && !trip.error.code?.startsWith("08") && trip.step !== trip.steps.at(-1);
    if (failedEarlier || trip.isPartlySent) throw connectionLost(trip, true);
    let left_out: readonly LeftOut[] | undefined;
    const onLeftOut = (parts: readonly LeftOut[]): void => {
      left_out = parts;
    };
    const fate = this.#ticket ? await fateOf(this.#ticket, target, { onLeftOut }) : "unknown";
    if (fate === "aborted") throw connectionLost(trip, true);
    if (fate === "unknown") throw outcomeUnknown(trip).with({ left_out });
  }

  lostError(): Failure {
    return new Failure("transaction_lost", `the transaction is gone and nothing of it was kept: ${this.lostBecause}`, {
      hint: onTransaction("Send rollback, then begin again.", "Run the whole transaction again."),
    });
  }
}
