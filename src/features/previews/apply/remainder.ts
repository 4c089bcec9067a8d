// What an undo has still to write, given what it and its triggers have written so far.
import type { Warning } from "../../../protocol/effect.ts";
import { ChangeLog } from "../changes/change-log.ts";
import { type AnyDelta, type DeltaRow, differsIn, idOf, newValue } from "../changes/delta.ts";
import { notRestored } from "../changes/effect.ts";
import type { WritePlan } from "../changes/write-plan.ts";
import { groupedBy } from "../grouped.ts";
import type { Observation } from "../observe/observer.ts";
import { cellReader, type RowChange } from "../observe/search.ts";
import type { Image } from "../observe/versions.ts";
import type { Cell } from "../queries/sql-text.ts";
import { cannotUndo } from "../refusals.ts";
import { identityColumns, type Relation, reportedName, type StoredColumn } from "../tables/table.ts";
import { deltaOf } from "../verify/actual.ts";
import { joinMoves, knownKey, type Matches, matchExisting, matchNew, Unmatched } from "../verify/matching.ts";

const MOMENT_TYPE = /^(timestamp(tz)?|date|(ts|tstz|date)range)$/;
/** A period without an end, as a table with a history gives its current rows. */
const OPEN_PERIOD = /^\["?([^",]+)"?,(infinity)?[)\]]$/;
/** A value without a zone may be from any. */
const CLOCK_MARGIN_MS = 40 * 3600 * 1000;

function isClockReading({ plain }: StoredColumn, cell: Cell): boolean {
  if (cell === null || !MOMENT_TYPE.test(plain.name)) return false;
  const moment = plain.name.endsWith("range") ? OPEN_PERIOD.exec(cell)?.[1] : cell;
  return Math.abs(Date.parse(moment ?? "") - Date.now()) < CLOCK_MARGIN_MS;
}

const present = <T>(item: T | undefined): item is T => item !== undefined;

export class Remainder {
  readonly #goals: readonly AnyDelta[];
  /** For each version that an update of ours made, the columns that it set. */
  readonly #assigned = new Map<string, readonly string[]>();
  /** The tables that we have inserted into. */
  readonly #filled = new Set<string>();
  /** The plan's rows that were appended by the apply's triggers: a table's OID, and a row's identity. */
  readonly #appended: ReadonlySet<string>;
  #stamps = new Set<string>();

  constructor(readonly plan: WritePlan) {
    this.#goals = new ChangeLog(plan.deltas).outcome;
    this.#appended = new Set(
      plan.appended?.flatMap(({ oid, identities }) => identities.map((identity) => JSON.stringify([oid, identity]))),
    );
  }

  /** The columns that were left as a trigger stamped them. */
  get warnings(): Warning[] {
    return [...this.#stamps].map((column) => notRestored(`${column}, which a trigger sets`));
  }

  /** The writes that are left, in the order to try them. `written` are those that led to the observation. */
  after(observation: Observation, written: readonly AnyDelta[]): AnyDelta[] {
    this.#refuseUnseen(observation);
    this.#note(observation, written);
    const unmatched = new Unmatched(observation.changes);
    const matches: Matches = new Map();
    const existing = this.#goals.filter(({ operation }) => operation !== "insert");
    for (const delta of existing) matchExisting(matches, delta, unmatched);
    for (const delta of existing) if (delta.operation === "update") joinMoves(matches, delta, unmatched);

    // Each goes from a row as it is now to the row as it should be.
    const fixes = [
      ...existing.flatMap((delta) => this.#fixesFor(delta, matches)),
      ...unmatched.rest
        .filter(({ table, before }) => before && !this.#wasAppended(table, before))
        .map(({ table, before, after }) => ({ table, before: after, after: before })),
    ];
    const inserts = [
      ...this.#goals.filter(({ operation }) => operation === "insert"),
      ...deltasOf(fixes.filter(({ before }) => !before)),
    ];
    for (const delta of inserts) matchNew(matches, delta, knownKey(delta) ?? delta.columns, unmatched);
    // Without a key, a row that a trigger changed on its way in can't be told from its fellows.
    for (const delta of inserts) {
      if (!knownKey(delta) && this.#filled.has(delta.table.oid)) matchNew(matches, delta, [], unmatched);
    }
    const strays = unmatched.rest
      .filter(({ table, before, after }) => !before && this.#isRestored(table, after as Image))
      .map(({ table, after }) => ({ table, before: after }));

    const corrections = [
      ...fixes.filter(({ before }) => before),
      ...inserts.flatMap((delta) => this.#fixesFor(delta, matches)),
    ];
    const mends = deltasOf([...strays, ...corrections.map((fix) => this.#lessStamps(fix)).filter(present)]);
    const untouched = [...existing, ...inserts].map((delta) => {
      const differs = differsIn(delta, delta.columns);
      return { ...delta, rows: delta.rows.filter((row) => !matches.has(row) && differs(row)) };
    });
    return [...untouched, ...mends]
      .filter(({ rows }) => rows.length > 0)
      .sort((one, other) => turnOf(one) - turnOf(other));
  }

  /** For the planned rows that have been written, whether or not anything is amiss with them. */
  #fixesFor(delta: AnyDelta, matches: Matches): RowChange[] {
    const readers = new Map(delta.columns.map((name) => [name, newValue(delta, name)]));
    return delta.rows.flatMap((row: DeltaRow): RowChange[] => {
      const change = matches.get(row);
      if (!change) return [];
      const { table, before, after } = change;
      if (delta.operation === "delete") return after ? [{ table, before: after }] : [];
      const start = (before ?? after) as Image;
      const cells = table.columns.map(({ name }, at) => {
        const read = readers.get(name);
        return read ? read(row) : (start.cells[at] ?? null);
      });
      return [{ table, before: after, after: { ...start, leaf: row.into ?? start.leaf, cells } }];
    });
  }

  /** Leaves out what follows from other columns, and stamps that no write can keep off. Undefined if nothing is left. */
  #lessStamps(fix: RowChange): RowChange | undefined {
    const { table, before, after } = fix;
    if (!before || !after) return fix;
    const cells = table.columns.map((column, at) => {
      const [now, wanted] = [before.cells[at] ?? null, after.cells[at] ?? null];
      if (now === wanted || column.generated) return now;
      const isAlwaysSet = table.stamped?.includes(column.name) ?? false;
      const wasOverridden = this.#assigned.get(idOf(before))?.includes(column.name) ?? false;
      const isStamp = isClockReading(column, now)
        ? isAlwaysSet || wasOverridden
        : isAlwaysSet && column.plain.name === "tsvector";
      if (isStamp) this.#stamps.add(`${column.name} of ${reportedName(table)}`);
      return isStamp ? now : wanted;
    });
    return cells.some((cell, at) => cell !== before.cells[at])
      ? { table, before, after: { ...after, cells } }
      : undefined;
  }

  #note({ changes }: Observation, written: readonly AnyDelta[]): void {
    this.#stamps = new Set();
    for (const { table, operation } of written) if (operation === "insert") this.#filled.add(table.oid);
    const updates = written.filter(({ operation }) => operation === "update");
    const assigned = groupedBy(updates, ({ table }) => reportedName(table));
    for (const { table, after } of changes) {
      if (!after || this.#assigned.has(idOf(after))) continue;
      this.#assigned.set(idOf(after), assigned.get(reportedName(table))?.flatMap(({ written }) => written) ?? []);
    }
  }

  /** Such a row didn't exist at first, so it has no state to go back to. */
  #wasAppended(table: Relation, image: Image): boolean {
    if (this.#appended.size === 0) return false;
    const identity = identityColumns(table).map((name) => cellReader(table, name)(image));
    return this.#appended.has(JSON.stringify([table.oid, identity]));
  }

  /** The table is to end as it was. In any other, what triggers append stays. */
  #isRestored(table: Relation, { leaf }: Image): boolean {
    if (this.plan.appended?.some(({ oid }) => oid === table.oid)) return false;
    return this.#goals.some(
      (goal) =>
        goal.table.oid === table.oid ||
        reportedName(goal.table) === reportedName(table) ||
        (goal.table.inherited && goal.rows.some((row) => row.leaf === leaf)),
    );
  }

  #refuseUnseen({ unseen, uncounted: [uncounted], managed: [managed] }: Observation): void {
    if (uncounted) throw cannotUndo(`not all of its rows can be counted: ${uncounted}`);
    if (managed) throw cannotUndo(`it changes ${managed}, which an extension keeps for itself`);
    const isRestored = (name: string): boolean => this.#goals.some(({ table }) => reportedName(table) === name);
    const lost = unseen.find(({ table, operation }) => operation !== "insert" || isRestored(table));
    if (lost) throw cannotUndo(`its triggers change rows of ${lost.table} that can't be seen`);
  }
}

function deltasOf(fixes: readonly RowChange[]): AnyDelta[] {
  const groups = groupedBy(fixes, ({ table, before, after }) => `${table.oid} ${!before} ${!after}`);
  return [...groups.values()].map((group) => deltaOf(group));
}

/** Keys are given up before they are taken. Counters and the like come last, once no other write can move them. */
function turnOf({ operation, origin, cascade }: AnyDelta): number {
  if (cascade) return 4;
  if (operation === "update") return origin === 0 ? 0 : 3;
  return operation === "delete" ? 1 : 2;
}
