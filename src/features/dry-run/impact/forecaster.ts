import type { Node } from "libpg-query";
import { rowsOf } from "../../../db/statement.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { assignmentsIn, type SettingAssignment, timeoutMs } from "../../../sql/assignments.ts";
import { blockedBy, type LockMode, type RelationLock, strongestLock } from "../../../sql/locks.ts";
import type { Parser } from "../../../sql/parser.ts";
import { isTrue } from "../../../sql/settings.ts";
import type { Piece } from "../../../sql/split.ts";
import type { Finding, Foresight, Impact } from "../frames.ts";
import { stringsIn } from "../names.ts";
import type { Knowledge } from "../pending-changes.ts";
import type { ReadOnlyRunner } from "../read-only-runner.ts";
import {
  blockingWork,
  breakingChange,
  dataLoss,
  type HeldLock,
  lockHeld,
  noLockTimeout,
  requiredColumn,
} from "./findings.ts";
import { Forecast, mostWork } from "./forecast.ts";
import { SchemaIndex, type SchemaRelation } from "./objects.ts";
import { applyRules, isAboutRows, isIncidental } from "./rules.ts";
import type { SchemaModel } from "./schema.ts";

/** What a dry run knows beyond the database. */
interface Outlook {
  /** For each name, the last statement that gives it to something. */
  readonly lastGiven: ReadonlyMap<string, number>;
  /** The statements that a run would have inside a transaction block. */
  readonly inTransaction: ReadonlySet<number>;
  /** The lock timeout that the caller chose. */
  readonly lockTimeoutMs: number | undefined;
}

/** Foretells each statement in turn, and follows the locks and the settings of the transaction that it is in. */
export class Forecaster {
  readonly #held = new Map<SchemaRelation | SchemaIndex, HeldLock>();
  readonly #heldByName = new Map<string, Set<SchemaRelation | SchemaIndex>>();
  #settings: SettingAssignment[] = [];
  /** A missing timeout is reported once in a file. */
  #hasWarnedOfTimeout = false;

  constructor(
    readonly model: SchemaModel,
    readonly runner: ReadOnlyRunner,
    readonly parser: Parser,
    readonly outlook: Outlook,
  ) {}

  /** `knowledge` must not hold the statement's own changes yet. */
  async foretell(statement: Node, piece: Piece, order: number, knowledge: Knowledge): Promise<Foresight | SqlError> {
    const { model, parser } = this;
    this.#settings.push(...assignmentsIn(statement));
    if (isIncidental(statement)) return {};
    const forecast = new Forecast(statement, piece.sql, {
      model,
      knowledge,
      parser,
      timeZone: this.#setting("timezone", model.server.timeZone),
      lockTimeout: this.#setting("lock_timeout", String(this.outlook.lockTimeoutMs ?? model.server.lockTimeout)),
      checksBodies: isTrue(this.#setting("check_function_bodies", model.server.checksBodies)),
      isInTransaction: this.outlook.inTransaction.has(order),
    });
    applyRules(forecast);
    const findings = this.#findingsOf(forecast, order);
    const locks = this.#take(forecast, piece);
    const fault = forecast.fault ?? (await this.#missingValue(forecast));
    if (fault) return fault;
    if (isAboutRows(statement)) return findings.length > 0 ? { findings } : {};
    return { impact: impactOf(forecast, locks), findings };
  }

  endTransaction(): void {
    this.#held.clear();
    this.#heldByName.clear();
    this.#settings = this.#settings.filter(({ isLocal }) => !isLocal);
    for (const { freshLabels } of this.model.freshEnums.keys()) freshLabels.clear();
    this.model.freshEnums.clear();
  }

  endFile(): void {
    this.endTransaction();
    this.#settings = [];
    this.#hasWarnedOfTimeout = false;
  }

  #setting(name: string, initial: string): string | undefined {
    const { value } = this.#settings.findLast((each) => (each.name ?? name) === name) ?? { value: null };
    return value === null ? initial : value;
  }

  #findingsOf(forecast: Forecast, order: number): Finding[] {
    const { lastGiven } = this.outlook;
    const timeout = forecast.circumstances.lockTimeout;
    const slow = blockingWork(forecast);
    const mayQueue = timeout !== undefined && timeoutMs(timeout) === 0 && !this.#hasWarnedOfTimeout;
    const queueing = mayQueue ? noLockTimeout(forecast, this.#held, slow.length > 0) : [];
    this.#hasWarnedOfTimeout ||= queueing.some(({ severity }) => severity !== "info");
    return [
      ...dataLoss(forecast),
      ...slow,
      ...lockHeld(forecast, this.#held),
      ...requiredColumn(forecast),
      ...breakingChange(forecast, (name) => (lastGiven.get(name) ?? 0) >= order),
      ...queueing,
    ];
  }

  /** Adds its locks to the transaction's, and lists them as a rehearsal would see them. */
  #take({ locks, rewritten, statement }: Forecast, piece: Piece): RelationLock[] {
    const taken = new Set<SchemaRelation | SchemaIndex>();
    for (const [object, mode] of locks) {
      this.#heldByName.set(object.name, (this.#heldByName.get(object.name) ?? new Set<typeof object>()).add(object));
      const before = this.#held.get(object)?.mode;
      if (strongestLock([before, mode]) === before) continue;
      this.#held.set(object, { mode, statement: piece.statement, line: piece.line });
      taken.add(object);
    }
    const named = new Set(stringsIn(statement));
    // A rehearsal can't see a lock being taken again, and lists those that are held on what the statement names.
    const namesakes = [...named].flatMap((name) =>
      [...(this.#heldByName.get(name) ?? [])].filter((each) => each.name === name),
    );
    const listed = [...new Set([...locks.keys(), ...namesakes])].flatMap((object): RelationLock[] => {
      const { mode, statement: since } = this.#held.get(object) as HeldLock;
      const isUsed = taken.has(object) || named.has(object.name) || rewritten.has(object as SchemaRelation);
      if (!isUsed || !this.#isWorthListing(object, mode)) return [];
      const blocks = object.isNew ? undefined : blockedBy(mode);
      return [
        { relation: this.model.fullName(object), mode, blocks, held_since: taken.has(object) ? undefined : since },
      ];
    });
    return listed.sort((a, b) => (a.relation < b.relation ? -1 : 1));
  }

  #isWorthListing(object: SchemaRelation | SchemaIndex, mode: LockMode): boolean {
    if (!(object instanceof SchemaIndex)) return object.form !== "S" || blockedBy(mode) !== undefined;
    return !object.isNew && mode === "AccessExclusiveLock" && this.#held.get(object.table)?.mode !== mode;
  }

  /** The fault of a required column, if its table is sure to have a row. */
  async #missingValue(forecast: Forecast): Promise<SqlError | undefined> {
    const [column] = forecast.required;
    if (!column || this.model.mayHaveDeleted || !forecast.isSureOf(column)) return undefined;
    const { table, name } = column;
    if (!table.wasFilled && !(await this.#hasRows(table))) return undefined;
    const message = `column "${name}" of relation "${table.name}" contains null values`;
    const hint = "The table has rows. Give the column a default, or fill it in before you make it NOT NULL.";
    return new SqlError({ sqlstate: "23502", message, hint, table: table.name, column: name });
  }

  /** It reads one row at most. False too if the role may not read it, or would have to wait. */
  async #hasRows(table: SchemaRelation): Promise<boolean> {
    const stored = table.family.filter(({ hasStorage, isNew, bytes }) => hasStorage && !isNew && bytes !== 0);
    for (const { realName, isBusy } of stored) {
      if (isBusy) continue;
      const question = { sql: `select exists (select from only ${realName}) as found` };
      const reply = (await this.runner.askEach([question], (each) => each)).get(question);
      if (reply && !(reply instanceof Error) && rowsOf<{ found: boolean }>(reply)[0]?.found) return true;
    }
    return false;
  }
}

function impactOf({ works, isOpaque, locks: taken, losses, model }: Forecast, locks: readonly RelationLock[]): Impact {
  const blocked = [...taken].filter(([, mode]) => blockedBy(mode)).map(([object]) => object as SchemaRelation);
  const tables = [...new Set([...works.keys(), ...blocked])].filter(({ hasStorage, isNew }) => hasStorage && !isNew);
  return {
    work: mostWork([...works.values(), isOpaque ? "unknown" : undefined]),
    locks,
    tables: tables.map((table) => ({
      table: model.fullName(table),
      work: works.get(table) ?? (isOpaque ? "unknown" : "instant"),
      rows: table.rows,
      bytes: table.bytes,
    })),
    destroys: losses.length > 0 ? losses.map(({ what }) => what) : undefined,
  };
}
