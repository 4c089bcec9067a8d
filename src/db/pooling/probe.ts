// A proxy that gives each client a backend of its own and one that shares them both make up cancel keys. Only what they
// do with several clients tells them apart.
import { setTimeout as delay } from "node:timers/promises";
import type { BackendIdentity, ConnectionHandle } from "../connection-handle.ts";
import { ownQuery } from "../own-query.ts";

const IDENTITY = "select pg_backend_pid() as pid, extract(epoch from pg_postmaster_start_time())::text as boot";

/** Whose turn it is. An uneven order, so that a pool that lends its backends in rotation can't keep the two apart. */
const TURNS = ["other", "other", "own", "other", "own", "own"] as const;
/** One address may lead to several poolers. Of five clients, two meet at the same one unless there are five or more. */
const FURTHER_CLIENTS = 3;
/** How long a client must be kept waiting, beyond the time that a query takes, to count as queued. */
const QUEUED_MS = 400;

export async function backendIdentity(connection: ConnectionHandle): Promise<BackendIdentity> {
  return (await ownQuery<BackendIdentity>(connection, { sql: IDENTITY }))[0] as BackendIdentity;
}

/** Whether an idle connection keeps its backend, `own`, while other clients work. False unless that is seen. */
export async function keepsBackend(
  connection: ConnectionHandle,
  own: BackendIdentity,
  signal: AbortSignal,
): Promise<boolean> {
  const probe = new Probe(connection, own, signal);
  try {
    return await probe.run();
  } catch {
    return false;
  } finally {
    for (const client of probe.clients) client.closeWhenIdle();
  }
}

const keyOf = ({ pid, boot }: BackendIdentity): string => `${pid} ${boot}`;

class Probe {
  readonly clients: ConnectionHandle[] = [];
  readonly #backends = new Map<ConnectionHandle, string>();
  #patienceMs = QUEUED_MS;
  /** A client got another backend than before, or one that another client had. */
  #sawSharing = false;

  constructor(
    readonly connection: ConnectionHandle,
    own: BackendIdentity,
    readonly signal: AbortSignal,
  ) {
    this.#backends.set(connection, keyOf(own));
  }

  async run(): Promise<boolean> {
    const other = await this.#logIn();
    if (!other) return false;
    const started = Date.now();
    await this.#ask(this.connection);
    this.#patienceMs += 2 * (Date.now() - started);
    for (const turn of TURNS) {
      if (this.#sawSharing) return false;
      if (turn === "own") await this.#ask(this.connection);
      else if (await this.#isQueued(other)) return this.#isServedFirst(other);
    }
    if (this.#sawSharing) return false;
    const further = await Promise.all(Array.from({ length: FURTHER_CLIENTS }, () => this.#logIn()));
    // One at a time, so that a pool has no reason to lend two backends.
    for (const client of further) if (client && (await this.#isQueued(client))) break;
    return !this.#sawSharing && !this.signal.aborted;
  }

  async #logIn(): Promise<ConnectionHandle | undefined> {
    const client = await this.connection.openAnother(this.signal)?.catch(() => undefined);
    if (client) this.clients.push(client);
    return client;
  }

  async #ask(client: ConnectionHandle): Promise<void> {
    const backend = keyOf(await backendIdentity(client));
    for (const [asker, known] of this.#backends) this.#sawSharing ||= (asker === client) !== (known === backend);
    this.#backends.set(client, backend);
  }

  #isQueued(client: ConnectionHandle): Promise<boolean> {
    return Promise.race([this.#ask(client).then(() => false), delay(this.#patienceMs, true, { ref: false })]);
  }

  /** The pool has no backend for the other client. If it still has ours for us, it is keeping that one. */
  async #isServedFirst(other: ConnectionHandle): Promise<boolean> {
    for (const _ of [1, 2, 3]) await this.#ask(this.connection);
    return !this.#sawSharing && !this.#backends.has(other);
  }
}
