// A proxy that gives each client a backend of its own and one that shares them both make up cancel keys. Only what they
// do with two clients tells them apart.
import { setTimeout as delay } from "node:timers/promises";
import type { BackendIdentity } from "../backend.ts";
import { Connection } from "../connection.ts";
import { ownQuery } from "../own-query.ts";

const IDENTITY = "select pg_backend_pid() as pid, extract(epoch from pg_postmaster_start_time())::text as boot";

/** Whose turn it is. An uneven order, so that a pool that lends its backends in rotation can't keep the two apart. */
const TURNS = ["other", "other", "own", "other", "own", "own", "other", "own"] as const;
/** How long the other client must be kept waiting, beyond the time that a query takes. */
const QUEUED_MS = 400;

export async function identityOf(connection: Connection): Promise<BackendIdentity> {
  return (await ownQuery<BackendIdentity>(connection, { sql: IDENTITY }))[0] as BackendIdentity;
}

const isSame = (a: BackendIdentity, b: BackendIdentity): boolean => a.pid === b.pid && a.boot === b.boot;

/** Whether an idle connection keeps its backend while another client works. False unless that is seen. */
export async function keepsBackend(
  connection: Connection,
  own: BackendIdentity,
  signal: AbortSignal,
): Promise<boolean> {
  const link = await connection.link.openAnother?.(signal).catch(() => undefined);
  if (!link) return false;
  const other = new Connection(link);
  try {
    const started = Date.now();
    if (!isSame(await identityOf(connection), own)) return false;
    const patienceMs = QUEUED_MS + 2 * (Date.now() - started);
    let others: BackendIdentity | undefined;
    for (const turn of TURNS) {
      const asked = identityOf(turn === "own" ? connection : other);
      const seen = await (turn === "own" ? asked : Promise.race([asked, delay(patienceMs, undefined, { ref: false })]));
      if (!seen) return await isServedFirst(connection, own, asked);
      if (turn === "other") others ??= seen;
      if (turn === "own" ? !isSame(seen, own) : isSame(seen, own) || !isSame(seen, others ?? seen)) return false;
    }
    return true;
  } catch {
    return false;
  } finally {
    other.closeWhenIdle();
  }
}

/** The pool has no backend for the other client. If it still has ours for us, it is keeping that one. */
async function isServedFirst(
  connection: Connection,
  own: BackendIdentity,
  waiting: Promise<unknown>,
): Promise<boolean> {
  let isWaiting = true;
  const stop = (): void => {
    isWaiting = false;
  };
  waiting.then(stop, stop);
  for (const _ of [1, 2, 3]) if (!isSame(await identityOf(connection), own)) return false;
  return isWaiting;
}
