import type { ConnectionHandle } from "./connection-handle.ts";
import type { ResultBuilder } from "./result.ts";
import { roundTripError } from "./round-trip-error.ts";
import { rowsOf, type Statement } from "./statement.ts";
import { type Step, statementStep } from "./steps.ts";
import type { TypeRow } from "./values/type-cache.ts";

/** How long the db layer's own short statements may take. */
export const HOUSEKEEPING_MS = 10_000;

/** Runs a statement of the db layer's own, with no guard around it. Its columns must be of common types. */
export async function ownQuery<Row>(connection: ConnectionHandle, statement: Statement): Promise<Row[]> {
  const step = statementStep({ ...statement, own: true }, connection.types);
  const trip = await connection.roundTrip([step], HOUSEKEEPING_MS);
  if (!trip.isComplete) throw roundTripError(trip, []);
  return rowsOf<Row>(step.result.reply());
}

/** One more round trip, if the results hold a type not yet seen. */
export async function learnTypes(connection: ConnectionHandle, results: readonly ResultBuilder[]): Promise<void> {
  const unknown = results.flatMap((result) => result.unknownTypes());
  if (unknown.length === 0) return;
  // Rows can outlive their connection, as those of a read that only hanging up would stop.
  const other =
    connection.lost && (await connection.openAnother(AbortSignal.timeout(HOUSEKEEPING_MS))?.catch(() => undefined));
  const asked = other || connection;
  try {
    connection.types.learn(await ownQuery<TypeRow>(asked, connection.types.lookup(unknown)));
  } finally {
    if (other) asked.close();
  }
}

/** A stream's rows can't wait for a look-up, so its types are learned first. */
export function streamsOf(statements: readonly Statement[]): Statement[] {
  return statements
    .filter((statement) => statement.rows?.sink && !statement.exact)
    .map(({ sql, paramTypes, own }) => ({ sql, paramTypes, own, describeOnly: true }));
}

/**
 * Asks how floats are printed: after the steps, and for a read that may be stopped at its cap, before them too.
 */
export function withProbes(connection: ConnectionHandle, steps: readonly Step[], isWanted: boolean): readonly Step[] {
  const probed = steps.find((step) => step.result?.statement.probed)?.result?.statement;
  if (!probed && !isWanted) return steps;
  const probe = (): Step => statementStep(connection.printing.probe, connection.types);
  return [...(probed?.rows?.mayStop ? [probe()] : []), ...steps, probe()];
}
