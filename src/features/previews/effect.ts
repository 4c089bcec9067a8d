// Sums a ledger up, without any row's values.
import type { Cascade, Effect, Operation, Warning, Write } from "../../protocol/effect.ts";
import { type AnyBatch, type Batch, countRows, idOf } from "./batch.ts";
import { columnOf, reportedName } from "./catalog/table.ts";
import { triggersOf } from "./catalog/triggers.ts";
import { groupedBy } from "./grouped.ts";
import { interferenceWarnings, interferenceWith, isPredictable } from "./interference.ts";
import type { Ledger } from "./ledger.ts";
import { shown } from "./sql-text.ts";

export const columnsOf = (batches: readonly AnyBatch[]): string[] => [
  ...new Set(batches.flatMap(({ written }) => written)),
];

function groups(batches: readonly AnyBatch[]): [AnyBatch, AnyBatch[]][] {
  const grouped = groupedBy(
    batches,
    ({ table, operation, reach }) => `${reportedName(table)} ${operation} ${reach?.action}`,
  );
  return [...grouped.values()].map((group) => [group[0] as AnyBatch, group]);
}

export function writesOf(batches: readonly AnyBatch[]): Write[] {
  return groups(batches).map(([{ table, operation }, group]) => ({
    table: reportedName(table),
    operation,
    row_count: countRows(group),
    columns: columnsOf(group),
  }));
}

export function cascadesOf(batches: readonly AnyBatch[]): Cascade[] {
  return groups(batches).map(([{ table, operation, reach }, group]) => ({
    table: reportedName(table),
    action: reach?.action ?? operation,
    row_count: countRows(group),
    operation,
  }));
}

export const distinct = (warnings: readonly Warning[]): Warning[] => [
  ...new Map(warnings.map((warning) => [warning.message, warning])).values(),
];

export const notRestored = (what: string): Warning => ({ code: "not_restored", message: `not restored: ${what}` });

export const mayNotUndo = (why: string): Warning => ({
  code: "may_not_undo",
  message: `the write may not be undoable: ${why}`,
});

export function effectOf(ledger: Ledger, operation: Effect["operation"], warnings: readonly Warning[]): Effect {
  const own = ledger.batches.filter(({ reach }) => !reach);
  const main = own.filter(({ origin }) => origin === 0);
  const filled = own.filter(({ rows }) => rows.length > 0);
  const reached = ledger.outcome
    .filter(({ reach }) => reach)
    .map((batch) => ({ ...batch, rows: batch.rows.filter((row) => ledger.history(idOf(row))[0]?.batch.reach) }));
  const others = [...own.filter(({ origin }) => origin !== 0), ...reached].filter(({ rows }) => rows.length > 0);
  const interference = interferenceWith(ledger.batches);
  const isPlain = own.every((batch) => batch.origin === 0 && batch.operation === operation);
  return {
    kind: "postgres.write",
    operation,
    table: reportedName((main[0] as Batch).table),
    row_count: countRows(main),
    columns: columnsOf(main),
    cascades: cascadesOf(others),
    complete: isPredictable(interference) && !ledger.batches.some(mayWriteElsewhere),
    warnings: distinct([
      ...interferenceWarnings(interference),
      ...filled.flatMap(deferrals),
      ...warnings,
      ...ledger.batches.filter(({ rows }) => rows.length > 0).flatMap(undoObstacles),
      ...filled.flatMap(hiddenChildren),
    ]),
    writes: isPlain ? undefined : writesOf(filled.length > 0 ? filled : own),
  };
}

/** A default may call a function that writes, and an extension that routes rows may make a table for them. */
function mayWriteElsewhere({ table, operation, deferred }: Batch): boolean {
  return deferred.some((name) => columnOf(table, name).mayWrite) || (table.routed && operation !== "delete");
}

function deferrals({ table, deferred }: Batch): Warning[] {
  if (deferred.length === 0) return [];
  return [{ code: "deferred_default", message: `${deferred.join(", ")} of ${shown(table)} will be set by the apply` }];
}

const INVERSE: Readonly<Record<Operation, Operation>> = { insert: "delete", update: "update", delete: "insert" };

/** What could keep the opposite write from leaving a row as it was. */
function undoObstacles({ table, operation, written }: Batch): Warning[] {
  const inverse = INVERSE[operation];
  const triggers = triggersOf(table, inverse, written).filter(
    ({ before, perRow, onlyStamps }) => before && perRow && !onlyStamps,
  );
  const rules = table.rules.filter((rule) => rule.instead && rule.operation === inverse);
  return [...triggers.map(({ name }) => `trigger ${name}`), ...rules.map(({ name }) => `rule ${name}`)].map(
    (obstacle) => mayNotUndo(`the ${obstacle} on ${shown(table)} may change or skip the ${inverse} that an undo needs`),
  );
}

/** Children by inheritance of which an undo would need more than the role can see. */
function hiddenChildren({ table, operation, rows }: Batch): Warning[] {
  if (operation === "insert" && table.members.some(({ schema }) => schema === "_timescaledb_internal")) {
    return [mayNotUndo(`an undo can't find rows in a compressed chunk of ${shown(table)}`)];
  }
  const leaves = new Set(operation === "delete" && table.inherited ? rows.map(({ leaf }) => leaf) : []);
  return table.members
    .filter(({ oid, readable, ownColumns }) => leaves.has(oid) && !readable && ownColumns.length > 0)
    .map((child) => mayNotUndo(`the role can't read the columns that ${shown(child)} adds`));
}
