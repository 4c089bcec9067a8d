// A kept connection logged in some time ago. Before it serves a command, it must show that a new login would be the same.
import { Failure } from "../protocol/errors.ts";
import type { ConnectionHandle } from "./connection-handle.ts";
import type { RoundTrip } from "./round-trip.ts";
import { SEPARATOR, type Step, statementStep } from "./steps.ts";

/** A server that takes longer to answer the check is taken to have gone, as after a change of network. */
const SILENCE_MS = 3000;

/**
 * Sends steps behind the check, which raises an error if it fails, so that none of them runs. A connection that fails it,
 * or never answers, is closed and marked as stale.
 */
export async function behindCheck(
  connection: ConnectionHandle,
  sql: string,
  send: (first: readonly Step[]) => Promise<RoundTrip>,
  signal?: AbortSignal,
): Promise<RoundTrip> {
  let isFresh = false;
  const timer = setTimeout(() => connection.link.kept?.spoil(), SILENCE_MS);
  const onDone = (): void => {
    isFresh = true;
    clearTimeout(timer);
  };
  const check = statementStep({ sql, own: true, silent: true, onDone }, connection.types);
  const trip = await send([check, ...SEPARATOR]).finally(() => clearTimeout(timer));
  if (isFresh) return trip;
  connection.link.kept?.spoil();
  if (signal?.aborted) return trip;
  connection.isStale = true;
  connection.close();
  throw new Failure("connection_lost", "the connection that was kept open is out of date", { retryable: true });
}
