// There are two ways to stop a query. A cancel request names no query and gets no answer, and a proxy may pass it on
// late or never. pg_cancel_backend names the query and is answered, but needs a second login and a free backend.
import { setTimeout as delay } from "node:timers/promises";
import type { ConnectionHandle } from "./connection-handle.ts";
import { ownQuery } from "./own-query.ts";
import type { RoundTrip } from "./round-trip.ts";
import { QUERY_CANCELED } from "./round-trip-error.ts";

/** The server ignores a cancel that arrives between two messages, so it is sent again, each time after twice as long. */
const RESEND_MS = 100;
/** The same, for a request that a proxy may still be holding. */
const RELAYED_RESEND_MS = 1000;
/** How long one way gets before the other is tried too. */
const REQUEST_MS = 500;
const LOGIN_MS = 1000;
const POOL_MS = 300;
/** The longest that a proxy is taken to hold a request. */
const LATE_MS = 2000;

/**
 * A pooler may have lent the backend to another client by now. That client's transaction began later than $4, and most
 * likely with other text than $3.
 */
const signalling = (action: string): string => `select ${action}(pid) as sent from pg_stat_get_activity($1)
  where extract(epoch from pg_postmaster_start_time()) = $2 and pid <> pg_backend_pid() and state <> 'idle'
    and exists (select from json_array_elements_text($3) as text where strpos(query, text) > 0)
    and ($4::float8 is null or least(xact_start, query_start) <= to_timestamp($4))`;

/** Stops one round trip, and sees to it that no cancel is left to hit a later one. */
export class Cancellation {
  readonly #over = new AbortController();
  #requests = 0;
  #lastRequestAt = 0;
  #delivery: Promise<void> | undefined;
  #other: Promise<ConnectionHandle> | undefined;
  /** A call of pg_cancel_backend that is yet to be answered. */
  #signalling: Promise<boolean> | undefined;
  #hasSignalled = false;
  readonly #undelivered = new AbortController();

  constructor(
    readonly connection: ConnectionHandle,
    readonly trip: RoundTrip,
  ) {
    // Every wait rejects once the round trip is over.
    this.#run().catch(() => {});
  }

  /** Call once the round trip is over. Resolves when the connection may be used again. */
  async settle(): Promise<void> {
    const { connection, trip } = this;
    this.#over.abort();
    const isAnswered = await within(LATE_MS, this.#signalling);
    // The other side must hang up first, or PgBouncer 1.18 may crash. Only the server's own doing so proves delivery.
    const isDelivered = (await within(LATE_MS, this.#delivery)) && connection.backend.isAdjacent;
    this.#undelivered.abort();
    this.#other?.then((other) => other.closeWhenIdle(), ignore);
    if (!isAnswered) connection.close(new Error("a cancel got no answer"));

    // A timeout has the same sqlstate. In another language than English, the request counts as unaccounted for.
    const { code, message = "" } = trip.error ?? {};
    const wasHit = code === QUERY_CANCELED && message.includes("user request") && !this.#hasSignalled;
    if (isDelivered || this.#requests <= (wasHit ? 1 : 0)) return;
    connection.strayCancelUntil = (this.#delivery ? Date.now() : this.#lastRequestAt) + LATE_MS;
  }

  /** The last resort, for a query that outlasts every cancel. Hanging up alone would leave it running. */
  async terminate(): Promise<void> {
    await within(LATE_MS, this.#signal("pg_terminate_backend"));
  }

  async #run(): Promise<void> {
    while (this.trip.isShielded) await this.#wait(1);
    if (this.connection.backend.isProxied) {
      // A request that arrived late might find another client's query on the backend.
      await new Promise<void>((fallBack) => this.#keepSignalling(fallBack).catch(() => fallBack()));
      return this.#keepRequesting();
    }
    this.#keepRequesting().catch(ignore);
    await this.#wait(REQUEST_MS);
    if (!this.connection.backend.isAdjacent) await this.#keepSignalling(ignore);
  }

  async #keepRequesting(): Promise<void> {
    const { link, backend } = this.connection;
    for (let round = 0; !this.#over.signal.aborted && !this.#hasSignalled; round++) {
      this.#requests++;
      this.#delivery = link.cancel(this.#undelivered.signal);
      await this.#delivery.catch(ignore);
      this.#delivery = undefined;
      this.#lastRequestAt = Date.now();
      await this.#wait((backend.isAdjacent ? RESEND_MS : RELAYED_RESEND_MS) * 2 ** round);
    }
  }

  /** Calls `fallBack` if this way is slow to work. */
  async #keepSignalling(fallBack: () => void): Promise<void> {
    const unlessSignalled = (): void => (this.#hasSignalled ? undefined : fallBack());
    this.#wait(LOGIN_MS).then(unlessSignalled, ignore);
    const started = Date.now();
    const other = await this.#openOther();
    // Only a pool with a backend to spare is sent the real call, which could not be taken back from its queue.
    const queued = setTimeout(fallBack, POOL_MS + Date.now() - started);
    await ownQuery(other, { sql: "select" }).finally(() => clearTimeout(queued));
    for (let round = 0; !this.#over.signal.aborted; round++) {
      this.#signalling = this.#signal("pg_cancel_backend");
      const sent = await this.#signalling.finally(() => {
        this.#signalling = undefined;
      });
      this.#hasSignalled ||= sent;
      await this.#wait(RESEND_MS * 2 ** round);
    }
  }

  #openOther(): Promise<ConnectionHandle> {
    const opening = (): Promise<ConnectionHandle> | undefined => this.connection.openAnother(this.#over.signal);
    this.#other ??= opening() ?? Promise.reject(new Error("there is no server to log in to"));
    return this.#other;
  }

  async #signal(action: string): Promise<boolean> {
    const { backend } = this.connection;
    const other = await this.#openOther();
    const { identity, lent } = backend;
    if (!identity) return false;
    const texts = this.trip.steps.flatMap(({ result }) => (result ? [excerptOf(result.statement.sql)] : []));
    const running = JSON.stringify(this.trip.steps.length > 0 ? [...texts, "COMMIT", "SET CONSTRAINTS"] : [""]);
    // Our transaction began as the backend's state was noted, and has lasted for as long as we have known of that.
    const began = lent && this.trip.trailer && Number(lent.since) + Math.min((Date.now() - lent.heardAt) / 2000, 1);
    const params = [`${identity.pid}`, identity.boot, running, began ? `${began}` : null];
    const [row] = await ownQuery<{ sent: boolean }>(other, { sql: signalling(action), params });
    return row?.sent === true;
  }

  #wait(ms: number): Promise<void> {
    return delay(ms, undefined, { signal: this.#over.signal });
  }
}

const ignore = (): void => {};

/** A part of the statement that pg_stat_activity shows as it is, whatever the encoding. */
function excerptOf(sql: string): string {
  const runs = sql.slice(0, 200).match(/[ -~]+/g) ?? [];
  return runs.reduce((longest, run) => (run.length > longest.length ? run : longest), "");
}

/** Whether `work`, if there is any, ends in time. */
function within(ms: number, work: Promise<unknown> | undefined): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const ended = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    Promise.resolve(work).then(ended, ended);
  });
}
