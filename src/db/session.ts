import type { Target } from "../connect/target.ts";
import { Failure, SqlError } from "../protocol/errors.ts";
import { onTransaction } from "../protocol/hint.ts";
import type { Access, Isolation } from "../protocol/options.ts";
import { Connection } from "./connection.ts";
import type { Callers, Owner } from "./connection-handle.ts";
import { HOUSEKEEPING_MS, ownQuery } from "./own-query.ts";
import { roundTripError, StatementMode } from "./round-trip-error.ts";
import type { Guard, Replies, Statement, TransactionScope } from "./statement.ts";
import { Transaction } from "./transaction.ts";
import { GuardedScope } from "./transaction-scope.ts";
import { beginStep, COMMIT, ROLLBACK, ROLLBACK_TO_SAVEPOINT, SAVEPOINT } from "./transaction-steps.ts";

/** Stands between a session's callers and its transactions, as privacy rules do. */
export interface StatementFilter {
  scope(tx: TransactionScope, connection: Connection): TransactionScope;
  /** What may be told of an explicit transaction's failed commit, which runs deferred constraints and triggers. */
  toldOfCommit(error: SqlError): SqlError;
}

/** One backend, connected on first use and again after a loss. Its caller runs one thing at a time on it. */
export class Session implements Owner {
  /** The explicit transaction, from `beginStep` until `commit` or `rollback`, whatever happens to it on the server. */
  transaction: Transaction | undefined;
  /** Something like a SET or a temporary table lives in the backend, so a new one would answer differently. */
  holdsState = false;
  /** The backend may hold what a rollback doesn't take back, such as a seed, or the name of a custom setting. */
  isMarked = false;
  usersStatements: Set<string> | undefined;
  #connection: Connection | undefined;

  /** A write may have left state that no parser can see, from within a function. */
  #hasWritten = false;
  isStatementMode = false;
  isReading = false;

  /** `isOneShot`: the process ends after one command. */
  constructor(
    readonly target: Target,
    readonly isOneShot = false,
    readonly filter?: StatementFilter,
    readonly callers?: Callers,
  ) {}

  /** A second backend, under the same rules. */
  another(): Session {
    return new Session(this.target, false, this.filter, this.callers);
  }

  get hasConnected(): boolean {
    return this.#connection !== undefined;
  }

  get isLasting(): boolean {
    return !this.isOneShot || this.holdsState;
  }

  get isReplaceable(): boolean {
    const mayHideState = this.#hasWritten && !this.#connection?.backend.isKnownShared;
    return !this.transaction && !this.holdsState && !mayHideState;
  }

  /** On the server, whoever began it. */
  get isInTransaction(): boolean {
    return this.#connection?.status === "T";
  }

  get hasLostState(): boolean {
    return this.holdsState && this.#connection?.lost !== undefined && !this.#connection.isDiscarded;
  }

  /** The live connection. It never stands in silently for one that held a transaction or other state. */
  connection(signal?: AbortSignal): Promise<Connection> {
    return this.#live(signal, false);
  }

  /** With `mayBeStale`, the caller starts over if a kept connection proves stale, and so saves a round trip. */
  async #live(signal: AbortSignal | undefined, mayBeStale: boolean): Promise<Connection> {
    // However late a cancel comes, it can't hit a connection that has another key.
    if (this.#connection?.strayCancelUntil && this.#connection.status === "I" && this.isReplaceable)
      this.#connection.close();
    const loss = this.#connection?.lost;
    if (this.transaction) {
      this.transaction.lostBecause ??= loss?.message;
      if (this.transaction.lostBecause) throw this.transaction.lostError();
    }
    if (this.#connection && !loss) return this.#connection;
    if (this.hasLostState) {
      this.holdsState = false;
      throw new Failure(
        "connection_lost",
        "the connection was lost, and with it the session's settings and temporary objects",
        {
          hint: "This request did not run. The next one connects again: repeat any SET first.",
        },
      );
    }
    const link = (await this.target.borrow?.(signal)) ?? (await this.target.open(signal));
    this.#connection = new Connection(link, this);
    this.#hasWritten = false;
    if (mayBeStale || !link.kept?.freshnessCheck) return this.#connection;
    // A stale one closes itself.
    await this.#connection.roundTrip([], HOUSEKEEPING_MS).catch(() => {});
    return this.#live(signal, false);
  }

  /** Runs `work` in one transaction, or under a savepoint inside an explicit one. A throw rolls it back. */
  async transact<T>(guard: Guard, work: (tx: TransactionScope) => Promise<T>): Promise<T> {
    // A check that is never answered doesn't say whether the work ran, so it must be safe to repeat.
    const connection = await this.#live(guard.signal, guard.access === "read" && !guard.trustedFunctions?.length);
    const tx = new GuardedScope(connection, this.target, guard, this.transaction);
    this.#hasWritten ||= guard.access === "write";
    this.isMarked ||= guard.access !== "read";
    this.isReading = guard.access === "read";
    try {
      const { filter } = this;
      return await tx.around(filter ? (inner) => work(filter.scope(inner, connection)) : work);
    } catch (error) {
      if (connection.isStale) return await this.transact(guard, work);
      if (error instanceof StatementMode && !this.isStatementMode) {
        this.isStatementMode = true;
        // Nothing was kept, and the pooler may have dropped the statement's own error.
        if (tx.mayRepeat) return await this.transact(guard, work);
      }
      if (!this.transaction || !connection.lost) throw error;
      this.transaction.lostBecause = connection.lost.message;
      if (!(error instanceof Failure && error.code === "connection_lost")) throw error;
      throw error.with({
        retryable: false,
        hint: onTransaction(
          "The transaction went with it. Send rollback, then begin again.",
          "The transaction went with it. Run the whole transaction again.",
        ),
      });
    } finally {
      this.isReading = false;
    }
  }

  /** A whole scope in one round trip. */
  run<const T extends readonly Statement[]>(guard: Guard, statements: T): Promise<Replies<T>> {
    return this.transact(guard, (tx) => tx.finish(statements));
  }

  async begin(access: Access, isolation?: Isolation, signal?: AbortSignal): Promise<void> {
    const connection = await this.connection(signal);
    const trip = await connection.roundTrip(
      [{ ...beginStep(access, isolation), opens: "keeps" }, SAVEPOINT],
      HOUSEKEEPING_MS,
    );
    if (trip.lost || trip.error) {
      await connection.roundTrip([ROLLBACK], HOUSEKEEPING_MS);
      throw roundTripError(trip, []);
    }
    this.transaction = new Transaction(access);
  }

  /**
   * Removes from the explicit transaction what was done since its `keptScopes` was `mark`. If the savepoint doesn't
   * reach that far back, the whole transaction is lost, so that the work can't be committed. Never fails.
   */
  async takeBack(mark: number): Promise<void> {
    const { transaction } = this;
    if (!transaction || transaction.lostBecause || transaction.keptScopes === mark) return;
    if (transaction.canTakeBack && transaction.keptScopes === mark + 1) {
      const trip = await this.#connection?.roundTrip([ROLLBACK_TO_SAVEPOINT], HOUSEKEEPING_MS);
      if (trip?.isComplete) return;
    }
    await this.rollback();
    this.loseTransaction("a call failed after its statement had run, and its work could not be undone alone");
  }

  /** Makes every request fail until commit or rollback, so that none meant for a transaction runs outside one. */
  loseTransaction(why: string): void {
    this.transaction = new Transaction("read");
    this.transaction.lostBecause = why;
  }

  async commit(transaction: Transaction, timeoutMs: number, signal?: AbortSignal): Promise<void> {
    const connection = await this.connection().finally(() => {
      this.transaction = undefined;
    });
    const trip = await connection.roundTrip([COMMIT], timeoutMs, signal);
    try {
      if (trip.lost && transaction.access === "write") await transaction.confirmCommit(trip, this.target);
      else if (!trip.isComplete) throw roundTripError(trip, [], signal);
    } catch (error) {
      if (error instanceof SqlError && this.filter) throw this.filter.toldOfCommit(error);
      // Sending the commit again would find no transaction.
      throw error instanceof Failure ? error.with({ retryable: false }) : error;
    }
  }

  /** Never fails: a lost connection has rolled back too. */
  async rollback(): Promise<void> {
    this.transaction = undefined;
    const connection = this.#connection;
    if (!connection || connection.status === "I") return;
    const trip = await connection.roundTrip([ROLLBACK], HOUSEKEEPING_MS);
    if (trip.error) connection.close(trip.error);
  }

  /** Never fails. Behind a pooler, the backend's locks may be another client's. */
  async releaseLocks(): Promise<void> {
    const connection = this.#connection;
    if (!connection || connection.lost || (await connection.backend.isShared().catch(() => true))) return;
    await ownQuery(connection, { sql: "select pg_advisory_unlock_all() is null" }).catch(() => connection.close());
  }

  /**
   * Starts over on the same backend, if `reset` says that it is as new. Otherwise the session must be replaced.
   * No reset can be sent through a proxy, but a pooler's backend has been put right already.
   */
  async renew(reset: (connection: Connection) => Promise<boolean>): Promise<boolean> {
    const used = this.#connection;
    if (this.transaction || this.holdsState) return false;
    if (!used) return true;
    const { backend, link } = used;
    if (used.lost || used.status !== "I" || used.strayCancelUntil) return false;
    if (!backend.isKnownShared) {
      if (backend.isProxied || !backend.identity) return false;
      // Neither a binding nor a filter is for these statements.
      const bare = new Connection(link);
      this.#connection = bare;
      if (!(await reset(bare).catch(() => false)) || bare.lost) return false;
      this.#connection = new Connection(link, this);
    }
    [this.#hasWritten, this.isMarked] = [false, false];
    return true;
  }

  async close(): Promise<void> {
    await this.rollback();
    this.#connection?.close();
  }
}
