// A session whose requests run on a server. It has no transactions, so all that it keeps is that one was refused.
import { Transaction } from "../db/transaction.ts";
import { Failure } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import type { Command } from "./command.ts";
import { controlResult } from "./results.ts";
import { begin, commit, rollback } from "./session-commands.ts";

/** For a transaction's command, or any command after a refused `begin`, none of which may reach the server. */
export function answerWithoutTransaction(command: Command, lostBecause: string | undefined): Frame {
  if (command === begin) {
    throw new Failure("forbidden", "a server keeps no transaction open between requests", {
      hint: "Send the statements together, as one script.",
    });
  }
  if (lostBecause === undefined) {
    throw new Failure(
      "invalid_request",
      `there is no open transaction to ${command === commit ? "commit" : "roll back"}`,
    );
  }
  if (command === rollback) return controlResult("ROLLBACK");
  // The usual hint advises a new begin, which a server refuses.
  const hint = `${command === commit ? "This commit has ended it. Send" : "Send rollback, then"} the statements together, as one script.`;
  throw Object.assign(new Transaction("read"), { lostBecause }).lostError().with({ hint });
}
