import type { Connection } from "./connection.ts";
import { flightError } from "./flight-error.ts";
import type { Result } from "./result.ts";
import { type Reply, rowsOf, type Statement } from "./statement.ts";
import { statementStep } from "./steps.ts";
import type { TypeRow } from "./values/type-cache.ts";

/** How long the db layer's own short statements may take. */
export const HOUSEKEEPING_MS = 10_000;

/** Runs a statement of the db layer's own, with no guard around it. Its columns must be of common types. */
export async function ownQuery<Row>(connection: Connection, statement: Statement): Promise<Row[]> {
  const step = statementStep({ ...statement, own: true }, connection.types);
  const flight = await connection.fly([step], HOUSEKEEPING_MS);
  if (!flight.isComplete) throw flightError(flight, []);
  return rowsOf<Row>(step.result.reply());
}

/** The replies, after one more round trip if they hold a type not yet seen. */
export async function repliesOf(connection: Connection, results: readonly Result[]): Promise<Reply[]> {
  const unknown = results.flatMap((result) => result.unknownTypes());
  if (unknown.length > 0) connection.types.learn(await ownQuery<TypeRow>(connection, connection.types.lookup(unknown)));
  return results.map((result) => result.reply());
}

/** A stream's rows can't wait for a look-up, so its types are learned first. */
export function streamsOf(statements: readonly Statement[]): Statement[] {
  return statements
    .filter((statement) => statement.rows?.stream)
    .map(({ sql, paramTypes }) => ({ sql, paramTypes, describeOnly: true }));
}
