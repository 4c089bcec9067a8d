// The read guard's look at what statements reach. It sends them behind a check of all that its verdict rests on, so
// a verdict that is out of date, or only presumed, costs round trips but lets nothing through.
import type { Connection } from "../db/connection.ts";
import { NOT_PREPARED, preparedOn } from "../db/prepared-checks.ts";
import type { Session } from "../db/session.ts";
import {
  type Guard,
  type Replies,
  type Reply,
  rowsOf,
  type Statement,
  type TransactionScope,
} from "../db/statement.ts";
import { Failure, INSUFFICIENT_PRIVILEGE, SqlError } from "../protocol/errors.ts";
import { advice, flag, type Hint, sentences } from "../protocol/hint.ts";
import { permissionFor } from "../protocol/options.ts";
import { otherCallersRefusal } from "../sql/sessions.ts";
import { type GuardVerdict, Judge } from "./judge.ts";
import { AskBackend, LastingSettings, type ScreenedStatements, type Sequel, sendScreened } from "./lasting-settings.ts";
import { type Objection, pathToOtherSessions } from "./objections.ts";
import { Shortcuts } from "./shortcuts.ts";
import { MISMATCH, REVOKED_CATALOG } from "./statements.ts";

/** How a refusal begins, and what it suggests besides trusting a function. */
export interface Wording {
  readonly refusal: string;
  readonly remedy: Hint;
}

/** A statement reaches something that a read must not run. */
export class Refusal extends Failure {
  constructor(
    { path, why, trustable }: Objection,
    { refusal, remedy }: Wording,
    /** Which of the statements sent together it was. */
    readonly index: number,
  ) {
    const trust = `If ${trustable}() is safe to run in a read, add "${trustable}" to the profile's trusted_functions.`;
    super("write_refused", `${refusal} ${path.join(" → ")}${path.length > 1 ? ", which" : ""} ${why}`, {
      path,
      hint: sentences(trustable && trust, remedy),
    });
  }
}

/** As `session.scope`. Under a read permission, each statement that is not our own is refused for what it would reach. */
export function screenedScope<T>(
  session: Session,
  guard: Guard & { readonly sequel?: Sequel },
  work: (tx: TransactionScope) => Promise<T>,
  wording: Wording = {
    refusal: "refused under a read permission:",
    remedy: advice`To run it anyway, add ${flag("permission", permissionFor(session.target.transport, "write"))}.`,
  },
): Promise<T> {
  if (guard.access !== "read") return session.transact(guard, work);
  const judge =
    judges.get(session) ??
    new Judge(guard.trustedFunctions ?? [], session.callers && ((reach) => pathToOtherSessions(reach) !== undefined));
  judges.set(session, judge);
  const run = async (looksFirst: boolean): Promise<T> => {
    let settings: LastingSettings | undefined;
    const result = await session.transact({ ...guard, keepsSettings: () => settings?.isKept === true }, async (tx) => {
      const trustsAll = guard.trustedFunctions?.includes("*") === true;
      const connection = await session.connection();
      if (!session.isOneShot) connection.shortcuts ??= new Shortcuts(connection);
      settings = guard.sequel && new LastingSettings(session, connection, guard, guard.sequel);
      const terms = { session, judge, wording, looksFirst, trustsAll, connection, settings };
      const value = await work(new ScreenedScope(tx, terms, session.transaction !== undefined));
      settings?.settle();
      return value;
    });
    await settings?.confirm();
    return result;
  };
  return run(false).catch(async (error) => {
    if (error instanceof AskBackend) await (await session.connection(guard.signal)).backend.isShared(guard.signal);
    else if (!(error instanceof HungUp)) throw error;
    return run(error instanceof HungUp);
  });
}

/** A pooler in statement mode ends the connection after any error, a failed check included. Nothing has run. */
class HungUp extends Failure {
  constructor() {
    super("state_changed", "what the statement reaches has just changed", { hint: "Send it again." });
  }
}

interface Terms {
  readonly session: Session;
  readonly judge: Judge;
  readonly wording: Wording;
  readonly connection: Connection;
  readonly looksFirst: boolean;
  /** The profile lets a read call any function, so a role that can't follow a statement may still send it. */
  readonly trustsAll: boolean;
  /** Present if later statements would notice a setting. */
  readonly settings?: LastingSettings;
}

const judges = new WeakMap<Session, Judge>();

/** Each attempt but the last ends because the catalog changed while it was read. */
const MAX_ATTEMPTS = 5;

class ScreenedScope implements TransactionScope {
  constructor(
    readonly tx: TransactionScope,
    readonly terms: Terms,
    /** The transaction has begun, and may see the catalog as it was then. */
    private hasSnapshot: boolean,
  ) {}

  send<const T extends readonly Statement[]>(statements: T): Promise<Replies<T>> {
    return this.#run(statements, false) as Promise<Replies<T>>;
  }

  finish<const T extends readonly Statement[]>(statements: T): Promise<Replies<T>> {
    return this.#run(statements, true) as Promise<Replies<T>>;
  }

  async #run(statements: readonly Statement[], isLast: boolean): Promise<Reply[]> {
    const { session, judge, connection, looksFirst, settings } = this.terms;
    const wantsChanges = settings !== undefined;
    const prepared = preparedOn(connection);
    let verdicts = statements.map((statement) => judge.verdictOn(statement, this.hasSnapshot, wantsChanges));
    // Nothing is refused on what was seen earlier, since it may have been mended.
    let mustLook =
      looksFirst ||
      verdicts.some(({ objection, reach, isSuspect }) => objection || isSuspect || reach.outdated.length > 0);
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      let checks: Statement[] | undefined;
      try {
        if (mustLook) verdicts = this.#admitted(await judge.look(this.tx, statements, wantsChanges));
        session.isMarked ||= verdicts.some(({ outlastsRollback }) => outlastsRollback);
        checks = judge.checksOf(verdicts).map((check) => prepared.use(check));
        return (await this.#send({ checks, statements, verdicts, isLast })).slice(checks.length);
      } catch (error) {
        if (!(error instanceof SqlError) || error.index === undefined) throw error;
        if (checks && error.index >= checks.length) throw new SqlError(error.fields, error.index - checks.length);
        const { sqlstate, message, detail } = error.fields;
        if (sqlstate === INSUFFICIENT_PRIVILEGE && !verdicts.some(needsCatalog)) {
          const [revoked] = await this.tx.send([REVOKED_CATALOG]);
          if (revoked.rowCount > 0) {
            if (this.terms.trustsAll)
              return await this.#send({ checks: [], statements, verdicts: verdicts.map(unfollowed), isLast });
            throw unfollowable(revoked, this.terms.wording);
          }
        }
        if (sqlstate === MISMATCH && connection.lost && !this.hasSnapshot) throw new HungUp();
        if (sqlstate === NOT_PREPARED) prepared.forget();
        else if (sqlstate === MISMATCH) mustLook = true;
        else throw new SqlError({ sqlstate, message, detail }, 0);
      } finally {
        this.hasSnapshot = true;
      }
    }
    throw new Failure("state_changed", "what the statement reaches keeps changing", { hint: "Send it again." });
  }

  #send(screened: ScreenedStatements): Promise<Reply[]> {
    return this.terms.settings?.send(this.tx, screened) ?? sendScreened(this.tx, screened);
  }

  #admitted(verdicts: GuardVerdict[]): GuardVerdict[] {
    for (const [index, { objection, reach, isSuspect }] of verdicts.entries()) {
      const path = isSuspect && pathToOtherSessions(reach);
      if (path) throw otherCallersRefusal(path);
      if (objection) throw new Refusal(objection, this.terms.wording, index);
      const [outdated] = reach.outdated;
      if (outdated === undefined) continue;
      const message = `${outdated} has changed since this transaction took its snapshot, so what it runs can't be seen`;
      throw new Failure("state_changed", message, {
        hint: "End the transaction, and send the statement in a new one.",
      });
    }
    return verdicts;
  }
}

/** A statement that changes its own role could shed the one that can't read the catalog. */
const needsCatalog = ({ objection, reach, isSuspect }: GuardVerdict): boolean =>
  objection !== undefined || isSuspect || reach.calls.some(({ name }) => name === "set_config");

/** What the statement calls is unknown, so a commit might keep more than its settings. */
const unfollowed = (verdict: GuardVerdict): GuardVerdict => ({
  ...verdict,
  changes: verdict.changes && { ...verdict.changes, isKeepable: false },
});

function unfollowable(revoked: Reply, { refusal, remedy }: Wording): Failure {
  const lacking = rowsOf<{ privilege: string }>(revoked).map(({ privilege }) => privilege);
  const message = `${refusal} it can't be followed into views and functions, since the role lacks ${lacking.join(", ")}`;
  return new Failure("write_refused", message, {
    hint: sentences(
      `Have an administrator run: ${lacking.map((privilege) => `GRANT ${privilege} TO the role`).join("; ")}.`,
      `To rely on the role's grants alone, give its profile trusted_functions = ["*"].`,
      remedy,
    ),
  });
}
