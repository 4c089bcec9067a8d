// A pooler lends a backend until it is idle and has said so. So what a transaction leaves there can be put right in the
// round trip that ends it, before any other client gets the backend.
import { INSUFFICIENT_PRIVILEGE } from "../../protocol/errors.ts";
import { arrayText } from "../../sql/quote.ts";
import type { BackendIdentity, ConnectionHandle } from "../connection-handle.ts";
import { RoundTrip } from "../round-trip.ts";
import { StatementOutline } from "../setters/outline.ts";
import { askedOf } from "../setters/reached.ts";
import { type Reply, rowsOf, type Statement } from "../statement.ts";
import { type Boundary, command, flushed, type Step, statementStep } from "../steps.ts";
import { COMMIT } from "../transaction-steps.ts";
import { CONTROLS_TRANSACTION, usersText } from "../users-text.ts";
import * as sql from "./statements.ts";

/** The parts of a note that are read here. */
interface Note extends BackendIdentity {
  readonly since: string;
  /** The transaction may have changed a custom setting whose name we don't know. */
  readonly is_in_doubt?: boolean;
  readonly isolation?: string;
}

const RESTORE_MS = 5000;
/** The server lacks one of the catalogs or functions, or keeps it from this role. */
const UNAVAILABLE = /^(42501|42P01|42883|0A000)$/;

const END_OF_NOTING = flushed(sql.END);
const SET = "SELECT pg_catalog.set_config($1, $2, false)";

/** Steps that give the session the connection string's settings. */
export function settingSteps({ link, types }: ConnectionHandle): Step[] {
  return Object.entries(link.settings).map((params) => statementStep({ sql: SET, params, silent: true }, types));
}

/** Leaves each backend that a connection is lent as it was found. */
export class Lease {
  /** The backend that we hold, as it was before our transaction, and when we heard of it. */
  current: (Note & { readonly text: string; readonly heardAt: number }) | undefined;
  /** False once the server has refused to note a backend's state. */
  isPossible = true;
  #kind: NonNullable<Boundary["opens"]> = "discards";
  /** False if the role may not read the code that a statement reaches. */
  #canFollow = true;
  /** Since we were lent the backend, as by COMMIT AND CHAIN. Until then, a rollback undoes every setting. */
  #hasCommitted = false;
  #inventory = sql.WITH_LOCKS;
  /** The backends' default level, known from the first write on. */
  #isolation: string | undefined;
  /** A transaction has been left open, so the pooler is not in statement mode, where it may drop a write's answers. */
  #allowsBlocks = false;
  /** Extensions' settings that this role can't read, and so can't set. */
  readonly #unreadable = new Set<string>();

  constructor(readonly connection: ConnectionHandle) {}

  /** As `roundTrip` of the connection. Undefined if nothing ran because the server doesn't let us note its state. */
  async roundTrip(steps: readonly Step[], timeoutMs: number, signal?: AbortSignal): Promise<RoundTrip | undefined> {
    const { connection } = this;
    const opens = connection.status === "I" ? steps.find((step) => step.opens)?.opens : undefined;
    if (!opens && !this.current) return connection.exchange(new RoundTrip(steps), timeoutMs, signal);

    this.#kind = opens ?? this.#kind;
    const autocommit = opens && steps.find((step) => step.autocommit)?.autocommit;
    const body = this.#withDeferredChecks(autocommit ? committed(steps, autocommit) : steps);
    const texts = this.#kind === "keeps" ? steps.map(usersText).filter(Boolean) : [];
    const noting = opens ? this.#opening(texts) : this.#notingReached(texts, this.current?.text);
    // A later statement's note follows any savepoint, so that it can't fail the work before it.
    const at = opens
      ? 0
      : Math.max(
          body.findIndex((step) => step.result),
          0,
        );
    if (opens) this.#hasCommitted = false;
    const mayKeep = this.#kind === "keeps" && (this.#hasCommitted || body.at(-1)?.ends === "commit");
    const doubt = mayKeep ? [sql.REFUSE_DOUBT] : [];
    const trailer = body.at(-1)?.ends
      ? new RoundTrip([sql.START, sql.SET_OWN_PATH, ...doubt, ...this.#restoring(steps.some(isBlock))])
      : undefined;
    const trip = new RoundTrip([...body.slice(0, at), ...noting, ...body.slice(at)], trailer);
    trip.holdsBackend =
      body.at(-1)?.ends === "commit" && (!opens || !this.#allowsBlocks || this.#mayFailOutright(steps));
    await connection.exchange(trip, timeoutMs, signal);
    this.#hasCommitted ||=
      autocommit === "bare" ||
      trip.steps.some((step, index) => step !== END_OF_NOTING && trip.tags[index] === "COMMIT");
    this.#allowsBlocks ||= connection.status !== "I";

    const failedNoting = trip.error !== undefined && noting.includes(trip.step as Step);
    // After a failure in one of our own steps, the caller knows of no transaction that it should roll back.
    const isOursToEnd = trip.error
      ? autocommit || trip.hasFailedOutright || trip.step === sql.CHECK_DEFERRED || (opens && failedNoting)
      : trailer;
    // The opening is a transaction of its own, so its rollback leaves nothing to restore.
    if (opens && failedNoting) this.current = undefined;
    if (trailer?.isComplete) this.current = undefined;
    else if (isOursToEnd && this.#hasCommitted && this.current?.is_in_doubt) this.#discard();
    else if (connection.status === "I" || isOursToEnd)
      await this.#recover(trailer?.step === this.#inventory.check[this.#kind] && trailer.error !== undefined);

    if (!failedNoting || trip.lost || !UNAVAILABLE.test(trip.error?.code ?? "")) return trip;
    const wasUnreadable = this.#learnUnreadable(trip);
    if (!opens || trip.step?.result?.statement.sql === SET) return trip;
    if (!wasUnreadable && trip.step?.result?.statement.sql === sql.NOTE_REACHED) {
      this.#canFollow = false;
      return this.roundTrip(steps, timeoutMs, signal);
    }
    this.isPossible = wasUnreadable || this.#inventory === sql.WITH_LOCKS;
    if (!wasUnreadable) this.#inventory = sql.WITHOUT_LOCKS;
    return this.isPossible ? this.roundTrip(steps, timeoutMs, signal) : undefined;
  }

  /** As `roundTrip`, where no note can be made. A backend that a transaction may have changed is then discarded. */
  async roundTripUnnoted(steps: readonly Step[], timeoutMs: number, signal?: AbortSignal): Promise<RoundTrip> {
    const { connection } = this;
    const opening = connection.status === "I" ? steps.find((step) => step.opens) : undefined;
    this.#kind = opening?.opens ?? this.#kind;
    const body = opening?.autocommit ? committed(steps, opening.autocommit) : steps;
    const keeps = this.#kind === "keeps" && body.at(-1)?.ends === "commit";
    const trip = new RoundTrip(body, keeps ? new RoundTrip([sql.START]) : undefined);
    trip.holdsBackend = keeps;
    await connection.exchange(trip, timeoutMs, signal);
    if (keeps && (trip.isComplete || opening?.autocommit || trip.hasFailedOutright)) this.#discard();
    return trip;
  }

  /** Of a whole transaction. With its deferred checks done, a COMMIT fails only at the serializable level. */
  #mayFailOutright(steps: readonly Step[]): boolean {
    const namesLevel = steps.some(
      ({ opens, messages }) => opens && messages.some((bytes) => bytes.includes("ISOLATION")),
    );
    const isBare = steps.some(({ autocommit }) => autocommit === "bare");
    return isBare || namesLevel || (this.#isolation ?? "serializable") === "serializable";
  }

  /** The error quotes the setting's name, in any language. */
  #learnUnreadable({ error }: RoundTrip): boolean {
    const name = error?.code === INSUFFICIENT_PRIVILEGE && /\w+(\.\w+)+/.exec(error.message)?.[0];
    if (!name || this.#unreadable.has(name)) return false;
    this.#unreadable.add(name);
    return true;
  }

  #withDeferredChecks(steps: readonly Step[]): readonly Step[] {
    const hasFailed = this.connection.status === "E" && steps[0]?.ends === "commit";
    if (this.#kind === "discards" || hasFailed) return steps;
    return steps.flatMap((step) => (step.ends === "commit" ? [sql.CHECK_DEFERRED, step] : [step]));
  }

  #opening(texts: readonly string[]): Step[] {
    const { connection } = this;
    const names = Object.keys(connection.link.settings).filter(
      (name) => name !== "search_path" && !this.#unreadable.has(name),
    );
    return [
      sql.START,
      this.#noting({ sql: this.#inventory.note }),
      ...(this.#kind === "keeps" ? [sql.SET_OWN_PATH, this.#noting({ sql: sql.NOTE_SESSION })] : []),
      ...(names.length > 0 ? [this.#noting({ sql: sql.NOTE_SETTINGS, params: [JSON.stringify(names)] })] : []),
      ...this.#notingReached(texts),
      ...settingSteps(connection),
      END_OF_NOTING,
    ];
  }

  #notingReached(texts: readonly string[], note: string | null = null): Step[] {
    if (texts.every((text) => CONTROLS_TRANSACTION.test(text))) return [];
    // A doubt is noted again, since a rollback to a savepoint may have taken the earlier note with it.
    if (!this.#canFollow || this.current?.is_in_doubt)
      return [this.#noting({ sql: sql.NOTE_DOUBT, params: [note], own: true })];
    const outline = new StatementOutline(texts);
    const params = [
      askedOf(outline),
      note,
      arrayText(outline.sets),
      arrayText(this.#unreadable),
      `${outline.opaque !== undefined}`,
    ];
    return [this.#noting({ sql: sql.NOTE_REACHED, params, own: true })];
  }

  #noting(statement: Statement): Step {
    const onDone = (reply: Reply): void => {
      const { noted } = rowsOf<{ noted: string }>(reply)[0] as { noted: string };
      const note = JSON.parse(noted) as Note;
      this.current = { ...note, text: noted, heardAt: this.current?.heardAt ?? Date.now() };
      this.#isolation = note.isolation ?? this.#isolation;
    };
    return statementStep({ ...statement, silent: true, onDone }, this.connection.types);
  }

  #restoring(mayUseBlock: boolean): Step[] {
    const hasSettings = this.#kind === "keeps" || Object.keys(this.connection.link.settings).length > 0;
    const leftovers = mayUseBlock ? this.#inventory.remove : this.#inventory.check[this.#kind];
    return [...(hasSettings ? sql.RESTORE_SETTINGS : []), leftovers, sql.FINISH, sql.END];
  }

  /** A pooler drops a backend whose client hangs up in a transaction, and sets up the next one as it did this. */
  #discard(): void {
    this.current = undefined;
    this.connection.isDiscarded = true;
    this.connection.close(new Error("a pooled backend was discarded"));
  }

  /**
   * For a transaction that ended without its state being restored. While a transaction holds the backend, nothing can
   * stay: should this fail too, hanging up makes the pooler discard it.
   */
  async #recover(hasLeftovers: boolean): Promise<void> {
    const { connection, current } = this;
    this.current = undefined;
    for (const mayUseBlock of hasLeftovers ? [true] : [false, true]) {
      const steps = connection.status === "I" ? [] : [sql.ABORT];
      if (current) {
        const recall = statementStep({ sql: sql.RECALL, params: [current.text] }, connection.types);
        steps.push(sql.START, sql.SET_OWN_PATH, recall, ...this.#restoring(mayUseBlock));
      }
      if (steps.length === 0 || !(await connection.exchange(new RoundTrip(steps), RESTORE_MS)).error) return;
    }
    connection.close(new Error("a pooled backend could not be restored"));
  }
}

/** A DO block has loaded PL/pgSQL already. */
const isBlock = ({ result }: Step): boolean => /^\s*do\b/i.test(result?.statement.sql ?? "");

/** Ends the statement's transaction ahead of the trailer. In a block, a failure too leaves the backend in our hands. */
function committed(steps: readonly Step[], how: Boundary["autocommit"]): Step[] {
  const begin = command("BEGIN");
  return how === "wrappable" ? [begin, ...steps, COMMIT] : [...steps, begin, COMMIT];
}
