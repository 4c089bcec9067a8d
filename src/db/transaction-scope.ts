import type { Target } from "../connect/target.ts";
import { asKnownError, cancelled, Failure, SqlError } from "../protocol/errors.ts";
import { permissionFor } from "../protocol/options.ts";
import { writeRefused } from "../sql/guard.ts";
import type { Connection } from "./connection.ts";
import { HOUSEKEEPING_MS, learnTypes, streamsOf, withProbes } from "./own-query.ts";
import { NOT_PREPARED, preparedOn } from "./prepared-checks.ts";
import { NotRun, runExactly } from "./printing.ts";
import { ResultBuilder } from "./result.ts";
import type { RoundTrip } from "./round-trip.ts";
import { QUERY_CANCELED, roundTripError } from "./round-trip-error.ts";
import type { Guard, Replies, Reply, Shortcut, Statement, TransactionScope } from "./statement.ts";
import { type Step, statementStep } from "./steps.ts";
import { Transaction } from "./transaction.ts";
import * as around from "./transaction-steps.ts";

/** Statements under one Guard: in a transaction of their own, or under the savepoint of `outer`. */
export class GuardedScope implements TransactionScope {
  readonly #transaction: Transaction;
  #opened = false;
  /** The next round trip undoes the first, and takes its place. */
  #startsOver = false;
  /** A later round trip's preconditions failed, and the next one undoes that. */
  #resumes = false;
  #readsChunk = false;
  /** It has sent no write, and given the caller nothing to pass on. */
  mayRepeat = true;
  finished = false;
  committed = false;

  constructor(
    readonly connection: Connection,
    readonly target: Target,
    readonly guard: Guard,
    readonly outer?: Transaction,
  ) {
    this.#transaction = outer ?? new Transaction(guard.access === "read" ? "read" : "write");
  }

  send<const T extends readonly Statement[]>(statements: T): Promise<Replies<T>> {
    return this.#run(statements, false) as Promise<Replies<T>>;
  }

  finish<const T extends readonly Statement[]>(statements: T): Promise<Replies<T>> {
    return this.#run(statements, true) as Promise<Replies<T>>;
  }

  /** Undoes whatever is still open. If that fails, dropping the connection does it. */
  async abandon(): Promise<void> {
    if (!this.#opened || this.connection.lost || this.connection.status === "I") return;
    this.#transaction.pristine = false;
    const trip = await this.connection.roundTrip([this.#rollback], HOUSEKEEPING_MS);
    if (trip.error) this.connection.close(trip.error);
  }

  get #keeps(): boolean {
    const { access, keepsSessionState, keepsSettings } = this.guard;
    return access === "write" || keepsSessionState === true || keepsSettings?.() === true;
  }

  get #isAtStart(): boolean {
    return !this.#opened || this.#startsOver;
  }

  get #rollback(): Step {
    return this.outer ? around.ROLLBACK_TO_SAVEPOINT : around.ROLLBACK;
  }

  async #run(statements: readonly Statement[], isLast: boolean): Promise<Reply[]> {
    this.connection.types.forgetComposites();
    // A setting can change what a prepared read would mean.
    if (this.#keeps) this.connection.shortcuts?.unprepareReads();
    const streams = streamsOf(statements);
    if (streams.length > 0) await this.#roundTrip([...preconditionsOf(statements), ...streams], false);
    const index = statements.findIndex((statement) => statement.exact);
    const results = await (index < 0
      ? this.#roundTrip(statements, isLast)
      : this.#sendExactly(statements, index, isLast));
    return results.map((result) => result.reply());
  }

  async #sendExactly(statements: readonly Statement[], index: number, isLast: boolean): Promise<ResultBuilder[]> {
    const isFirst = this.#isAtStart;
    let results: ResultBuilder[] | undefined;
    let attempts = 0;
    await runExactly(statements[index] as Statement, this.connection.printing, {
      isProbed: !isFirst,
      // A pooler in statement mode hangs up after an error.
      mayFail: isFirst && !this.connection.owner.isStatementMode,
      mayRepeat: isFirst || !isLast,
      describe: async (statement) =>
        (await this.#roundTrip([...preconditionsOf(statements), statement], false)).at(-1) as ResultBuilder,
      run: async (statement) => {
        this.#startsOver ||= isFirst && attempts++ > 0;
        results = await this.#roundTrip(statements.with(index, statement), isLast);
        return results[index] as ResultBuilder;
      },
    });
    return results as ResultBuilder[];
  }

  #roundTrip(statements: readonly Statement[], isLast: boolean): Promise<ResultBuilder[]> {
    const isWhole = isLast && !this.#opened && !this.outer;
    const shortcut =
      isWhole &&
      isRepeatableRead(statements) &&
      this.connection.shortcuts?.for(statements, this.guard.statementTimeoutMs);
    if (shortcut) return this.#take(shortcut, statements);
    const mayPrepare = !this.#opened && !this.outer && statements.some(({ isSlowToPlan }) => isSlowToPlan);
    return mayPrepare && !statements.some(runsUsersText)
      ? this.#sendPrepared(statements, isLast)
      : this.#send(statements, isLast);
  }

  async #sendPrepared(statements: readonly Statement[], isLast: boolean): Promise<ResultBuilder[]> {
    const prepared = preparedOn(this.connection);
    try {
      return await this.#send(
        statements.map((each) => (each.isSlowToPlan ? prepared.use(each) : each)),
        isLast,
      );
    } catch (error) {
      if (!(error instanceof SqlError && error.fields.sqlstate === NOT_PREPARED)) throw error;
      prepared.forget();
      this.#startsOver = true;
      return this.#send(statements, isLast);
    }
  }

  async #take(shortcut: Shortcut, statements: readonly Statement[]): Promise<ResultBuilder[]> {
    const last = statements.length - 1;
    try {
      const result = (await this.#send(shortcut.statements, true, true)).at(-1) as ResultBuilder;
      if (shortcut.stands(result.notices))
        return statements.map((check, at) => (at < last ? new ResultBuilder(check, this.connection.types) : result));
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      if (!shortcut.isToBlame(error)) {
        if (error.index === shortcut.statements.length - 1) throw new SqlError(error.fields, last);
        throw new SqlError({ sqlstate: error.fields.sqlstate, message: error.fields.message }, 0);
      }
    }
    this.#startsOver = true;
    return this.#send(statements, true);
  }

  async #send(statements: readonly Statement[], isLast: boolean, isShortcut = false): Promise<ResultBuilder[]> {
    const { connection, guard } = this;
    if (guard.signal?.aborted) throw cancelled();
    around.checkStrings(connection, statements, guard.cleared);
    const own = statements.map((statement) => statementStep(statement, connection.types));
    const results = own.map((step) => step.result);
    const runs = statements.some(({ describeOnly, isPrecondition }) => !describeOnly && !isPrecondition);
    this.#readsChunk ||= statements.some(around.namesChunk);
    if (this.#readsChunk && this.outer) this.outer.pristine = false;
    const check = runs ? this.#writeCheck(isShortcut) : undefined;
    const ticket = runs && guard.access === "write" ? this.#transaction.ticketStep(connection) : undefined;
    const isFirst = this.#isAtStart;
    // In statement mode, a statement can only be described in a transaction of its own.
    const isApart = connection.owner.isStatementMode && isFirst && !isLast && !runs && statements.length > 0;
    const ending = isApart ? around.ROLLBACK : isLast ? this.#ending() : undefined;
    const steps = [
      ...this.#opening(),
      ...around.utf8(connection, "LOCAL"),
      ...withProbes(connection, isFirst ? own : recoverable(own), !isLast),
    ];
    for (const step of [check, ticket, ending]) if (step) steps.push(step);

    this.#opened = !isApart;
    if (
      runs &&
      (guard.access !== "read" || statements.some(({ rows, copyTo, onDone }) => rows?.sink || copyTo || onDone))
    )
      this.mayRepeat = false;
    this.finished = isLast;
    const timeoutMs = guard.setsTimeout ? 0 : guard.statementTimeoutMs * Math.max(own.length, 1);
    const trip = await connection.roundTrip(steps, timeoutMs, guard.signal);
    this.#transaction.takeTicket(ticket);
    const commits = ending === around.COMMIT && guard.access === "write";

    if (trip.step?.result?.statement.isPrecondition) [this.#startsOver, this.#resumes] = [isFirst, !isFirst];
    if (trip.notRun) throw new NotRun(trip.notRun);
    if (commits && trip.lost) await this.#confirmCommit(trip, results);
    else if (wasStopped(trip, guard)) await this.abandon();
    else if (trip.lost || !trip.isComplete) throw roundTripError(trip, results, guard.signal);
    else if (check && trip.tagOf(check) !== "SELECT 0") {
      const reason = "the statement wrote data or locked rows, and was rolled back";
      throw writeRefused(reason, permissionFor(this.target.transport, "write"));
    }
    this.committed = commits;
    await learnTypes(connection, results);
    return results;
  }

  async #confirmCommit(trip: RoundTrip, results: readonly ResultBuilder[]): Promise<void> {
    await this.#transaction.confirmCommit(trip, this.target);
    this.committed = true;
    if (results.some((result) => result.tag === "")) {
      throw new Failure(
        "connection_lost",
        "the write was committed, but the connection was lost before its reply came",
      );
    }
  }

  #opening(): Step[] {
    if (!this.#opened) return this.#beginning();
    if (this.#resumes) {
      this.#resumes = false;
      return [...around.UNDO_PRECONDITIONS];
    }
    if (!this.#startsOver) return [];
    this.#startsOver = false;
    return [...(this.connection.status === "I" ? [] : [this.#rollback]), ...this.#beginning()];
  }

  #beginning(): Step[] {
    const { guard, outer } = this;
    if (!outer) return [around.beginStep(guard.access, guard.isolation), around.localSettings(guard)];
    outer.canTakeBack = false;
    if (guard.access !== "read" || guard.assignsXid) outer.pristine = false;
    const narrows = guard.access === "read" && outer.access === "write";
    return [...around.RENEW_SAVEPOINT, around.localSettings(guard), ...(narrows ? [around.READ_ONLY] : [])];
  }

  /** The last layer of the read guard: a write that got through is rolled back, and must not look like a success. */
  #writeCheck(isPrepared: boolean): Step | undefined {
    if (this.guard.access !== "read" || this.guard.assignsXid || this.guard.keepsSessionState) return undefined;
    const sql = around.writeCheck(this.#transaction.pristine, this.#readsChunk);
    const { connection } = this;
    return isPrepared
      ? statementStep(preparedOn(connection).use({ sql, silent: true }), connection.types)
      : around.cachedCommand(sql);
  }

  #ending(): Step | undefined {
    if (!this.#keeps) return this.#rollback;
    return this.outer ? undefined : around.COMMIT;
  }

  /** Runs `work`, ends the scope if `work` didn't, and leaves nothing open if anything throws. */
  async around<T>(work: (tx: TransactionScope) => Promise<T>): Promise<T> {
    try {
      const value = await work(this);
      // A kept savepoint has no ending of its own to send.
      if (this.#opened && !this.finished && this.#ending()) await this.finish([]);
      if (this.outer && this.#opened && this.#keeps) {
        this.outer.keptScopes++;
        this.outer.canTakeBack = true;
      }
      return value;
    } catch (error) {
      if (this.committed) throw markCommitted(error);
      await this.abandon();
      throw error;
    }
  }
}

/** The round trip ended because we stopped a read past its cap. */
function wasStopped(trip: RoundTrip, guard: Guard): boolean {
  const stopping = trip.steps.some((step) => step.result?.stopping);
  const hasEnded = trip.isDropped || (!trip.lost && trip.error?.code === QUERY_CANCELED);
  return stopping && hasEnded && !guard.signal?.aborted;
}

/** Checks whose replies nobody reads, and then a read whose rows nobody has seen if it fails. */
const isRepeatableRead = (statements: readonly Statement[]): boolean =>
  statements.every(({ isPrecondition, silent, repeatable, rows }, at) =>
    at < statements.length - 1 ? isPrecondition && silent : repeatable && !rows?.sink,
  );

const runsUsersText = ({ own, unscreened, describeOnly, isPrecondition }: Statement): boolean =>
  !(own || unscreened || describeOnly || isPrecondition);

const preconditionsOf = (statements: readonly Statement[]): Statement[] =>
  statements.filter(({ isPrecondition }) => isPrecondition);

function recoverable(steps: readonly Step[]): readonly Step[] {
  const end = steps.findLastIndex((step) => step.result?.statement.isPrecondition) + 1;
  if (end === 0) return steps;
  return [around.BEFORE_PRECONDITIONS, ...steps.slice(0, end), around.AFTER_PRECONDITIONS, ...steps.slice(end)];
}

export function markCommitted(thrown: unknown): Error {
  const error = asKnownError(thrown);
  return error instanceof Failure
    ? error.with({ committed: true, retryable: false, hint: undefined })
    : error.with({ committed: true });
}
