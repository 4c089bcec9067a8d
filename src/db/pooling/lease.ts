// A pooler lends a backend until it is idle and has said so. So what a transaction leaves there can be put right in the
// round trip that ends it, before any other client gets the backend.
import { INSUFFICIENT_PRIVILEGE } from "../../protocol/errors.ts";
import type { BackendIdentity, ConnectionHandle } from "../connection-handle.ts";
import { RoundTrip } from "../round-trip.ts";
import { type Reply, rowsOf, type TextParam } from "../statement.ts";
import { type Boundary, command, flushed, type Step, statementStep } from "../steps.ts";
import { COMMIT } from "../transaction-steps.ts";
import { customNames } from "./custom-names.ts";
import * as sql from "./statements.ts";

/** The parts of a note that are read here. */
interface Note extends BackendIdentity {
  readonly since: string;
  readonly in_functions?: readonly string[];
  readonly scanned?: string;
  readonly isolation?: string;
}

const RESTORE_MS = 5000;
/** The server lacks one of the catalogs or functions, or keeps it from this role. */
const UNAVAILABLE = /^(42501|42P01|42883|0A000)$/;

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
  /** The custom settings that the database's functions mention, and the transaction id up to which that is known. */
  readonly #inFunctions = new Set<string>();
  #scanned: string | null = null;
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
    const names = this.#kind === "keeps" ? customNames(steps) : [];
    const noting = opens ? this.#opening(names) : this.#notingSettings(names, this.current?.text);
    // A later statement's note follows any savepoint, so that it can't fail the work before it.
    const at = opens
      ? 0
      : Math.max(
          body.findIndex((step) => step.result),
          0,
        );
    const trailer = body.at(-1)?.ends
      ? new RoundTrip([sql.START, sql.SET_OWN_PATH, ...this.#restoring(steps.some(isBlock))])
      : undefined;
    const trip = new RoundTrip([...body.slice(0, at), ...noting, ...body.slice(at)], trailer);
    trip.holdsBackend =
      body.at(-1)?.ends === "commit" && (!opens || !this.#allowsBlocks || this.#mayFailOutright(steps));
    await connection.exchange(trip, timeoutMs, signal);
    this.#allowsBlocks ||= connection.status !== "I";

    const failedNoting = trip.error !== undefined && noting.includes(trip.step as Step);
    // After a failure in one of our own steps, the caller knows of no transaction that it should roll back.
    const isOursToEnd = trip.error
      ? autocommit || trip.hasFailedOutright || trip.step === sql.CHECK_DEFERRED || (opens && failedNoting)
      : trailer;
    if (trailer?.isComplete) this.current = undefined;
    else if (connection.status === "I" || isOursToEnd)
      await this.#recover(trailer?.step === this.#inventory.check[this.#kind] && trailer.error !== undefined);

    if (!failedNoting || trip.lost || !UNAVAILABLE.test(trip.error?.code ?? "")) return trip;
    const wasUnreadable = this.#learnUnreadable(trip);
    if (!opens || trip.step?.result?.statement.sql === SET) return trip;
    this.isPossible = wasUnreadable || this.#inventory === sql.WITH_LOCKS;
    if (!wasUnreadable) this.#inventory = sql.WITHOUT_LOCKS;
    return this.isPossible ? this.roundTrip(steps, timeoutMs, signal) : undefined;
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

  #opening(names: readonly string[]): Step[] {
    const { connection } = this;
    const keeps = this.#kind === "keeps";
    const session = [this.#scanned, JSON.stringify([...this.#unreadable])];
    return [
      sql.START,
      this.#noting(this.#inventory.note, []),
      ...(keeps ? [sql.SET_OWN_PATH, this.#noting(sql.NOTE_SESSION, session)] : []),
      ...this.#notingSettings([
        ...Object.keys(connection.link.settings),
        ...(keeps ? this.#inFunctions : []),
        ...names,
      ]),
      ...settingSteps(connection),
      flushed(sql.END),
    ];
  }

  #notingSettings(names: readonly string[], note: string | null = null): Step[] {
    const wanted = names.filter((name) => name !== "search_path" && !this.#unreadable.has(name));
    return wanted.length > 0 ? [this.#noting(sql.NOTE_SETTINGS, [JSON.stringify(wanted), note])] : [];
  }

  #noting(text: string, params: readonly TextParam[]): Step {
    const onDone = (reply: Reply): void => {
      const { noted } = rowsOf<{ noted: string }>(reply)[0] as { noted: string };
      const note = JSON.parse(noted) as Note;
      this.current = { ...note, text: noted, heardAt: this.current?.heardAt ?? Date.now() };
      for (const name of note.in_functions ?? []) this.#inFunctions.add(name);
      this.#isolation = note.isolation ?? this.#isolation;
      this.#scanned = note.scanned ?? this.#scanned;
    };
    return statementStep({ sql: text, params, silent: true, onDone }, this.connection.types);
  }

  #restoring(mayUseBlock: boolean): Step[] {
    const hasSettings = this.#kind === "keeps" || Object.keys(this.connection.link.settings).length > 0;
    const leftovers = mayUseBlock ? this.#inventory.remove : this.#inventory.check[this.#kind];
    return [...(hasSettings ? sql.RESTORE_SETTINGS : []), leftovers, sql.FINISH, sql.END];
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
