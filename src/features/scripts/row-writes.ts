// A file of many small writes spends its time on round trips, so they share one. After an error the server skips the
// rest of a round trip, which leaves the script free to stop or go on there, as psql would.

import type { Context } from "../../core/context.ts";
import { inlineRows, resultFrame } from "../../core/results.ts";
import { outcomeUnknown, roundTripError } from "../../db/round-trip-error.ts";
import type { Reply } from "../../db/statement.ts";
import { flushed, type Step, statementStep } from "../../db/steps.ts";
import { beginStep, checkStrings, utf8 } from "../../db/transaction-steps.ts";
import type { Frame } from "../../protocol/frames.ts";
import { explained } from "./batch.ts";
import type { PsqlStatement } from "./psql-statement.ts";

/** Gives a frame for each statement up to the first that fails. Outside a transaction, each commits on its own. */
export async function runRowWrites(statements: readonly PsqlStatement[], context: Context): Promise<Frame> {
  const { session, guard } = context;
  const connection = await session.connection(guard.signal);
  checkStrings(connection, statements);
  const { types } = connection;
  const isAutocommit = connection.status === "I";
  const rows = inlineRows(context);
  let done = 0;
  let last: Frame | undefined;
  let room: Promise<void> | undefined;

  const report = (reply: Reply): void => {
    const frame = { ...resultFrame(reply, context), ...statements[done++]?.place };
    if (done < statements.length) room = context.emit(frame);
    else last = frame;
  };
  const stepsOf = ({ sql }: PsqlStatement): Step[] => {
    if (!isAutocommit) return [flushed(statementStep({ sql, rows, onDone: report }, types))];
    const write = statementStep({ sql, rows }, types);
    const commit = statementStep({ sql: "COMMIT", silent: true, onDone: () => report(write.result.reply()) }, types);
    // By answering at once, the server also finds out if we have been killed, and goes no further.
    return [beginStep("write"), write, { ...flushed(commit), ends: "commit" }];
  };

  const trip = await connection.roundTrip(
    [...utf8(connection, "SESSION"), ...statements.flatMap(stepsOf)],
    0,
    guard.signal,
  );
  if (isAutocommit) await session.rollback();
  await room;
  if (last) return last;
  const hint = `So may those after it, up to line ${statements.at(-1)?.line}. Look at the data before you send them again.`;
  const error = trip.lost ? outcomeUnknown(trip).with({ hint }) : roundTripError(trip, []);
  throw await explained(error, statements[done] as PsqlStatement, connection, context);
}
