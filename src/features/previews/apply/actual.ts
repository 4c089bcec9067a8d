// What an apply really wrote, in the form of a plan's batches. A batch with neither `origin` nor `reach` is a trigger's.
import { type AnyBatch, idOf, newValue, type Row } from "../batch.ts";
import { identityOf, namesOf, type Relation, reportedName } from "../catalog/table.ts";
import { labelOf } from "../change.ts";
import { groupedBy } from "../grouped.ts";
import { Ledger } from "../ledger.ts";
import type { Observation } from "../observe/observer.ts";
import { cellReader, operationOf, type RowChange } from "../observe/search.ts";
import type { Image } from "../observe/versions.ts";
import type { Plan } from "../plan.ts";
import { joinMoves, knownKey, type Matches, matchExisting, matchNew, Unmatched } from "./matching.ts";

export interface ActualRow extends Row {
  /** Its new version, or its last if it was deleted. */
  readonly latest: Image;
}

export interface ActualBatch extends AnyBatch {
  readonly rows: readonly ActualRow[];
  /** The columns that the plan marked as settled only by the apply. */
  readonly unsettled: readonly string[];
}

export interface Actual extends Pick<Observation, "unseen" | "uncounted" | "managed"> {
  readonly batches: readonly ActualBatch[];
  /** The table that the main write names. */
  readonly mainTable?: Relation;
  /** Every predicted row was written with its predicted values, and nothing else was. */
  readonly isAsPredicted: boolean;
}

export const isByTrigger = ({ origin, reach }: Pick<AnyBatch, "origin" | "reach">): boolean =>
  origin === undefined && !reach;

/** A row of the statement's own stays one when a cascade changes it again. */
export function originOf(ledger: Ledger<Relation>, { origin, rows: [row] }: AnyBatch): number | undefined {
  return origin ?? (row && ledger.history(idOf(row))[0]?.batch.origin);
}

export function actualOf(plan: Plan, { changes, unseen, uncounted, managed }: Observation): Actual {
  const ledger = new Ledger(plan.batches);
  const unmatched = new Unmatched(changes);
  const matches: Matches = new Map();
  const planned = ledger.outcome.map((batch, at) => ({
    ...batch,
    origin: originOf(ledger, batch),
    unsettled: [...batch.deferred, ...(plan.stamps[at] ?? [])],
  }));
  const settledOf = ({ table, columns, unsettled }: Planned): string[] =>
    namesOf(
      table.columns.filter(({ name, generated }) => !generated && columns.includes(name) && !unsettled.includes(name)),
    );

  const inserts = planned.filter(({ operation }) => operation === "insert");
  for (const batch of planned) if (batch.operation !== "insert") matchExisting(matches, batch, unmatched);
  for (const batch of inserts) matchNew(matches, batch, settledOf(batch), unmatched);
  for (const batch of planned) if (batch.operation === "update") joinMoves(matches, batch, unmatched);
  // A trigger may have changed a new row's values, and even its key.
  for (const batch of inserts) matchNew(matches, batch, knownKey(batch) ?? [], unmatched);
  for (const batch of inserts) matchNew(matches, batch, [], unmatched);

  let isAsPredicted = unseen.length === 0 && uncounted.length === 0;
  const others = unmatched.rest;
  const own = planned.flatMap((batch) => {
    const holdsPrediction = predictionTest(batch);
    const written: RowChange[] = [];
    for (const row of batch.rows) {
      const change = matches.get(row);
      const isSameOperation = change && operationOf(change) === batch.operation;
      if (change) (isSameOperation ? written : others).push(change);
      isAsPredicted &&= !!isSameOperation && holdsPrediction(row, change);
    }
    return batchesOf(written, batch);
  });
  return {
    batches: [...own, ...batchesOf(others)],
    mainTable: plan.batches.find(({ origin }) => origin === 0)?.table,
    unseen,
    uncounted,
    managed,
    isAsPredicted: isAsPredicted && others.length === 0,
  };
}

type Planned = AnyBatch & Pick<ActualBatch, "unsettled">;

/** A column has its predicted value, or else the one that it had. Generated columns follow from the others. */
function predictionTest(batch: Planned): (row: Row, change: RowChange) => boolean {
  const readers = new Map(batch.columns.map((name) => [name, newValue(batch, name)]));
  return (row, { table, before, after }) =>
    (table.oid === batch.table.oid || reportedName(table) === reportedName(batch.table)) &&
    table.columns.every(({ name, generated }, at) => {
      if (!after || generated || batch.unsettled.includes(name)) return true;
      const predicted = readers.get(name);
      return after.cells[at] === (predicted ? predicted(row) : before?.cells[at]);
    });
}

function batchesOf(changes: readonly RowChange[], planned?: Planned): ActualBatch[] {
  const groups = groupedBy(
    changes,
    (change) => `${change.table.oid} ${reportedName(change.table)} ${operationOf(change)}`,
  );
  return [...groups.values()].map((group) => batchOf(group, planned));
}

/** The changes are of one table and operation. An update keeps only the columns that it changed, and those that name the row. */
export function batchOf(changes: readonly RowChange[], planned?: Planned): ActualBatch {
  const first = changes[0] as RowChange;
  const [{ table }, operation] = [first, operationOf(first)];
  const all = namesOf(table.columns);
  const changed = all.filter((_, at) => changes.some(({ before, after }) => before?.cells[at] !== after?.cells[at]));
  const columns =
    operation === "delete" ? [] : all.filter((name) => changed.includes(name) || planned?.written.includes(name));
  const naming = [...identityOf(table), labelOf(table)];
  const kept =
    operation === "insert"
      ? []
      : all.filter((name) => operation === "delete" || [...columns, ...naming].includes(name));
  const cells = (names: readonly string[]): ((image?: Image) => Row["before"]) => {
    const readers = names.map((name) => cellReader(table, name));
    return (image) => (image ? readers.map((read) => read(image)) : []);
  };
  const [oldCells, newCells] = [cells(kept), cells(columns)];
  // An undo's cascade takes back only what the foreign key did.
  const follows = planned?.reach?.follows === true && changed.every((name) => planned.columns.includes(name));
  return {
    table,
    operation,
    written:
      planned && operation === "insert"
        ? planned.written
        : namesOf(table.columns.filter(({ name, generated }) => !generated && columns.includes(name))),
    columns,
    kept,
    deferred: [],
    unsettled: planned?.unsettled ?? [],
    origin: planned?.origin,
    reach: planned?.reach && { ...planned.reach, follows },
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
