// Runs a plan in one transaction, and finds out what it really wrote before the commit. Where no trigger fires, that is
// one round trip to pin, write and count, and one to commit or roll back.

import { TICKET, type Ticket } from "../../../db/commit-fate.ts";
import type { Session } from "../../../db/session.ts";
import { type Guard, type Reply, rowsOf, type Statement, type TransactionScope } from "../../../db/statement.ts";
import type { Identity } from "../../../proposals/identity.ts";
import type { Warning } from "../../../protocol/effect.ts";
import { INSUFFICIENT_PRIVILEGE, READ_ONLY_TRANSACTION, SqlError } from "../../../protocol/errors.ts";
import type { Isolation } from "../../../protocol/options.ts";
import { planSteps, type WritePlan } from "../changes/write-plan.ts";
import { groupedBy } from "../grouped.ts";
import type { Baseline } from "../observe/counters.ts";
import { BEGIN_OBSERVING, WriteObserver } from "../observe/observer.ts";
import type { RowChange } from "../observe/search.ts";
import { adopting } from "../queries/server.ts";
import { setLocally } from "../queries/settings.ts";
import { ofRecheck, recheckStatements } from "../recheck/recheck.ts";
import { decodeRaised, stateChanged, unsupported } from "../refusals.ts";
import { type Actual, actualOf, deltaOf, mainRowCount } from "../verify/actual.ts";
import { unpredictedActual } from "../verify/unpredicted.ts";
import { type Attempt, Retry, SERIALIZATION_FAILURE } from "./attempts.ts";
import { byObserving, StepFailure } from "./by-observing.ts";
import { byRestoring } from "./by-restoring.ts";
import { byRows } from "./by-rows.ts";
import { byStatement } from "./by-statement.ts";
import { STASH_SESSION_INPUT } from "./input-settings.ts";
import { FIRE_DEFERRED, type Method } from "./method.ts";
import { lockedFirst, rowPins, tablesUnchanged } from "./pins.ts";
import { type Recorded, recordedFrom } from "./record.ts";

export interface Run {
  readonly session: Session;
  /** Its access says whether to keep the writes. */
  readonly guard: Guard;
  readonly plan: WritePlan;
  /** Ends the transaction in any other database, and gives the Identity. */
  readonly sameDatabase: Statement;
}

export interface Outcome extends Recorded {
  /** The transaction's id, which the rows that it wrote carry as their version. */
  readonly xid: string;
  /** By which the server can be asked later whether the transaction committed. */
  readonly ticket: Ticket;
  readonly identity: Identity;
  /** How many rows the main write changed, by the server's count. */
  readonly count: number;
  /** Absent where the counters prove the prediction. */
  readonly actual?: Actual;
  readonly warnings: readonly Warning[];
}

/** After so many, the rows that could not be told from another session's are left unseen. */
const MAX_RACES = 3;
const CONSTRAINT_VIOLATIONS = ["23001", "23503", "23505", "23P01"];
const METHODS = { rows: byRows, statement: byStatement, restore: byRestoring, observed: byObserving };

// With only nested loops left, rows are written in the order in which they are listed.
const IN_ORDER = setLocally({ enable_hashjoin: "off", enable_mergejoin: "off" });

/** A deferred trigger can defer others again, which would then write at the commit, unseen. */
const NO_MORE_WRITES = [setLocally({ transaction_read_only: "on" }), FIRE_DEFERRED];

function ofLateWrite(error: unknown): unknown {
  if (!(error instanceof SqlError && error.fields.sqlstate === READ_ONLY_TRANSACTION)) return error;
  return unsupported("a deferred trigger puts off further writes until the commit, where they can't be checked").with({
    context: error.fields.context,
    hint: "Nothing was written. Take SET CONSTRAINTS … DEFERRED out of that trigger.",
  });
}

/** Is called just before the transaction ends. If it throws, nothing is kept. */
type Conclude<T> = (outcome: Outcome, tx: TransactionScope) => T | Promise<T>;

/** One try at the transaction, for `withAttempts`. */
export function runPlan<T>(run: Run, attempt: Attempt, conclude: Conclude<T>): Promise<T> {
  const { session, guard, plan } = run;
  return session
    .transact({ ...guard, isolation: isolationOf(plan, attempt) }, async (tx) => {
      const result = await conclude(await write(tx, run, attempt), tx);
      await tx.finish(plan.predictable ? [] : NO_MORE_WRITES).catch((error) => Promise.reject(ofLateWrite(error)));
      return result;
    })
    .catch((error) => Promise.reject(explained(decodeRaised(error), plan)));
}

/** Triggers that lock a row and then read others count on READ COMMITTED, so it is left only where it must be. */
function isolationOf(plan: WritePlan, { locks, needsSnapshot }: Attempt): Isolation {
  if (plan.method === "observed" || planSteps(plan).some(({ recheck }) => recheck)) return "serializable";
  // What a rule wrote in place of a row doesn't show which row that was, so the statement must see what was counted.
  const isHidden = plan.method === "statement" && plan.rewritten;
  return !locks || needsSnapshot || isHidden ? "repeatable read" : "read committed";
}

async function write(tx: TransactionScope, { plan, guard, sameDatabase }: Run, attempt: Attempt): Promise<Outcome> {
  const mayRetry = attempt.races < MAX_RACES;
  const method: Method = METHODS[plan.method](plan, {
    isRehearsal: guard.access === "rehearse",
    mayRetry,
    readsBack: attempt.readsBack,
  });
  const pins = [
    sameDatabase,
    STASH_SESSION_INPUT,
    adopting(plan.server),
    tablesUnchanged(plan),
    ...(attempt.pinsFirst ? rowPins(plan, attempt.locks) : []),
    ...contendedLocks(attempt.contended),
  ];
  const recheck = recheckStatements(plan);
  const opening = [...pins, ...recheck, ...(plan.ordered ? [IN_ORDER] : []), ...BEGIN_OBSERVING, TICKET];
  const replies = await tx.send([...opening, ...method.statements]).catch((error) => {
    const index = (error instanceof SqlError ? error.index : undefined) ?? Infinity;
    const isDenied = error instanceof SqlError && error.fields.sqlstate === INSUFFICIENT_PRIVILEGE;
    if (isDenied && index >= opening.length && plan.method === "rows" && attempt.readsBack)
      throw new Retry({ readsBack: false });
    if (index >= pins.length) throw index < pins.length + recheck.length ? ofRecheck(error) : error;
    throw attempt.locks && isDenied ? new Retry({ locks: false }) : error;
  });

  const baseline = only<Baseline>(replies[opening.indexOf(BEGIN_OBSERVING[0])]);
  const written = await method.finish(replies.slice(opening.length), new WriteObserver(tx, plan.server, baseline));
  const contended = written.observation?.contended;
  if (contended && mayRetry) {
    const rows = [...attempt.contended, ...contended];
    throw new Retry({ races: attempt.races + 1, contended: rows, needsSnapshot: !baseline.isCounting });
  }

  const ticket = only<Ticket>(replies[opening.indexOf(TICKET)]);
  const actual =
    written.observation && (plan.method === "observed" ? unpredictedActual : actualOf)(plan, written.observation);
  const recorded = actual ? recordedFrom(actual) : (written.recorded as Recorded);
  return {
    ...recorded,
    xid: String(BigInt.asUintN(32, BigInt(ticket.xid))),
    ticket,
    identity: only<Identity>(replies[0]),
    count: written.count ?? (actual ? mainRowCount(actual) : 0),
    actual,
    warnings: written.warnings ?? [],
  };
}

const only = <Row>(reply: Reply | undefined): Row => rowsOf<Row>(reply as Reply)[0] as Row;

function contendedLocks(rows: readonly RowChange[]): Statement[] {
  const keyed = rows.filter(({ table }) => table.key.length > 0).map(({ table, after }) => ({ table, before: after }));
  return [...groupedBy(keyed, ({ table }) => table.oid).values()].map((group) => lockedFirst(deltaOf(group)));
}

/** A constraint that the preview found satisfied can only fail because the data has changed. */
function explained(error: unknown, plan: WritePlan): unknown {
  if (!(error instanceof SqlError)) return error;
  const { sqlstate, message, detail, constraint = "" } = error.fields;
  const wasChecked = plan.predictable && plan.checked && !plan.uncheckedConstraints.includes(constraint);
  const hasChanged = sqlstate === SERIALIZATION_FAILURE || (wasChecked && CONSTRAINT_VIOLATIONS.includes(sqlstate));
  if (!hasChanged && error instanceof StepFailure) return error;
  if (!hasChanged) return error.with({ position: undefined });
  return stateChanged(`the data has changed since the preview: ${message}`).with({ sqlstate, detail });
}
