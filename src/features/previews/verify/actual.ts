// What an apply really wrote, in the form of a plan's deltas. A delta with neither `origin` nor `cascade` is a trigger's.

import type { Effect } from "../../../protocol/effect.ts";
import { ChangeLog } from "../changes/change-log.ts";
import { type AnyDelta, countRows, type DeltaRow, idOf, newValue } from "../changes/delta.ts";
import { labelOf } from "../changes/label.ts";
import type { WritePlan } from "../changes/write-plan.ts";
import { groupedBy } from "../grouped.ts";
import type { Observation, Unseen } from "../observe/observer.ts";
import { cellReader, operationOf, type RowChange } from "../observe/search.ts";
import type { Image } from "../observe/versions.ts";
import { columnNames, identityColumns, type Relation, readable, reportedName } from "../tables/table.ts";
import { joinMoves, knownKey, type Matches, matchExisting, matchNew, Unmatched } from "./matching.ts";
import { unreadableWrites, withUnreadableRows } from "./unreadable.ts";

interface ActualRow extends DeltaRow {
  /** Its new version, or its last if it was deleted. */
  readonly latest: Image;
}

export interface ActualDelta extends AnyDelta {
  readonly rows: readonly ActualRow[];
  /** The columns that the plan marked as settled only by the apply. */
  readonly unsettled: readonly string[];
}

export interface Actual extends Pick<Observation, "uncounted" | "managed"> {
  /** With an `origin`, they are a statement's own. */
  readonly unseen: readonly (Unseen & Pick<AnyDelta, "origin">)[];
  /** For a change of which nothing was predicted: what its own writes turned out to be. */
  readonly heading?: Pick<Effect, "table" | "operation" | "columns" | "writes">;
  readonly deltas: readonly ActualDelta[];
  /** The table that the main write names. */
  readonly mainTable?: Relation;
  /** Every predicted row was written with its predicted values, and nothing else was. */
  readonly isAsPredicted: boolean;
}

export const isByTrigger = ({ origin, cascade }: Pick<AnyDelta, "origin" | "cascade">): boolean =>
  origin === undefined && !cascade;

export const unseenMainRows = ({ unseen }: Actual): number =>
  unseen.reduce((sum, { origin, count }) => sum + (origin === 0 ? count : 0), 0);

export const mainRowCount = (actual: Actual): number =>
  countRows(actual.deltas.filter(({ origin }) => origin === 0)) + unseenMainRows(actual);

/** A row of the statement's own stays one when a cascade changes it again. */
export function originOf(log: ChangeLog<Relation>, { origin, rows: [row] }: AnyDelta): number | undefined {
  return origin ?? (row && log.history(idOf(row))[0]?.delta.origin);
}

export function actualOf(plan: WritePlan, observation: Observation): Actual {
  const { changes, unseen, uncounted, managed } = withUnreadableRows(plan, observation);
  const log = new ChangeLog(plan.deltas);
  const unmatched = new Unmatched(changes);
  const matches: Matches = new Map();
  const planned = log.outcome.map((delta, at) => ({
    ...delta,
    origin: originOf(log, delta),
    unsettled: [...delta.deferred, ...(plan.stamps[at] ?? [])],
  }));
  const settledOf = ({ table, columns, unsettled }: Planned): string[] =>
    columnNames(
      table.columns.filter(({ name, generated }) => !generated && columns.includes(name) && !unsettled.includes(name)),
    );

  const inserts = planned.filter(({ operation }) => operation === "insert");
  for (const delta of planned) if (delta.operation !== "insert") matchExisting(matches, delta, unmatched);
  for (const delta of inserts) matchNew(matches, delta, settledOf(delta), unmatched);
  for (const delta of planned) if (delta.operation === "update") joinMoves(matches, delta, unmatched);
  // A trigger may have changed a new row's values, and even its key.
  for (const delta of inserts) matchNew(matches, delta, knownKey(delta) ?? [], unmatched);
  for (const delta of inserts) matchNew(matches, delta, [], unmatched);

  let isAsPredicted = unseen.length === 0 && uncounted.length === 0;
  const others = unmatched.rest;
  const own = planned.flatMap((delta) => {
    const holdsPrediction = predictionTest(delta);
    const written: RowChange[] = [];
    for (const row of delta.rows) {
      const change = matches.get(row);
      const isSameOperation = change && operationOf(change) === delta.operation;
      if (change) (isSameOperation ? written : others).push(change);
      isAsPredicted &&= !!isSameOperation && holdsPrediction(row, change);
    }
    return deltasOf(written, delta);
  });
  return {
    deltas: [...own, ...deltasOf(others)],
    mainTable: plan.deltas.find(({ origin }) => origin === 0)?.table,
    unseen: unseen.map((part) => ({ ...part, origin: unreadableWrites(plan, part)[0]?.origin })),
    uncounted,
    managed,
    isAsPredicted: isAsPredicted && others.length === 0,
  };
}

type Planned = AnyDelta & Pick<ActualDelta, "unsettled">;

/** A column has its predicted value, or else the one that it had. Generated columns follow from the others. */
function predictionTest(delta: Planned): (row: DeltaRow, change: RowChange) => boolean {
  const readers = new Map(delta.columns.map((name) => [name, newValue(delta, name)]));
  return (row, { table, before, after }) =>
    (table.oid === delta.table.oid || reportedName(table) === reportedName(delta.table)) &&
    table.columns.every(({ name, generated }, at) => {
      if (!after || generated || delta.unsettled.includes(name)) return true;
      const predicted = readers.get(name);
      return after.cells[at] === (predicted ? predicted(row) : before?.cells[at]);
    });
}

export function deltasOf(changes: readonly RowChange[], planned?: Planned): ActualDelta[] {
  const groups = groupedBy(
    changes,
    (change) => `${change.table.oid} ${reportedName(change.table)} ${operationOf(change)}`,
  );
  return [...groups.values()].map((group) => deltaOf(group, planned));
}

/** The changes are of one table and operation. An update keeps only the columns that it changed, and those that name the row. */
export function deltaOf(changes: readonly RowChange[], planned?: Planned): ActualDelta {
  const first = changes[0] as RowChange;
  const [{ table }, operation] = [first, operationOf(first)];
  const all = columnNames(table.columns);
  const changed = all.filter((_, at) => changes.some(({ before, after }) => before?.cells[at] !== after?.cells[at]));
  const columns =
    operation === "delete" ? [] : all.filter((name) => changed.includes(name) || planned?.written.includes(name));
  const naming = [...identityColumns(table), labelOf(table, columns)];
  const kept =
    operation === "insert"
      ? []
      : readable(table, all).filter((name) => operation === "delete" || [...columns, ...naming].includes(name));
  const cells = (names: readonly string[]): ((image?: Image) => DeltaRow["before"]) => {
    const readers = names.map((name) => cellReader(table, name));
    return (image) => (image ? readers.map((read) => read(image)) : []);
  };
  const [oldCells, newCells] = [cells(kept), cells(columns)];
  // An undo's cascade takes back only what the foreign key did.
  const follows = planned?.cascade?.follows === true && changed.every((name) => planned.columns.includes(name));
  return {
    table,
    operation,
    written:
      planned && operation === "insert"
        ? planned.written
        : columnNames(table.columns.filter(({ name, generated }) => !generated && columns.includes(name))),
    columns,
    kept,
    deferred: [],
    unsettled: planned?.unsettled ?? [],
    origin: planned?.origin,
    cascade: planned?.cascade && { ...planned.cascade, follows },
    rows: changes.map(({ before, after }) => ({
      leaf: before?.leaf ?? null,
      ctid: before?.ctid ?? null,
      version: before?.version ?? null,
      into: after?.leaf ?? null,
      before: oldCells(before),
      after: newCells(after),
      latest: (after ?? before) as Image,
    })),
  };
}
