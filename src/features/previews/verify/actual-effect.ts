// Sums up what an apply really wrote.
import type { Cascade, Effect, Warning } from "../../../protocol/effect.ts";
import type { AnyDelta } from "../changes/delta.ts";
import { cascadesOf, columnsOf, distinct, mayNotUndo, writesOf } from "../changes/effect.ts";
import { groupedBy } from "../grouped.ts";
import { reportedName } from "../tables/table.ts";
import { type Actual, type ActualDelta, isByTrigger, mainRowCount, unseenMainRows } from "./actual.ts";

/** What a preview could only guess at, and what an earlier run found. */
const OUTDATED = ["may_fail", "row_order", "unseen", "uncounted", "extension"];

/** `predicted` gives the statement's own operation and table. */
export function actualEffect(predicted: Effect, actual: Actual, warnings: readonly Warning[] = []): Effect {
  if (actual.isAsPredicted && warnings.length === 0) return { ...predicted, complete: true };
  const planned = actual.deltas.filter((delta) => !isByTrigger(delta)).map(withoutStamps);
  const main = planned.filter(({ origin }) => origin === 0);
  const own = planned.filter(({ origin }) => origin !== undefined);
  const cascades = [
    ...cascadesOf(planned.filter(({ origin }) => origin !== 0)),
    ...unseenWrites(actual),
    ...triggerCascades(actual),
  ];
  const effect: Effect = {
    ...predicted,
    table: main[0] ? reportedName(main[0].table) : predicted.table,
    row_count: mainRowCount(actual),
    unseen: unseenMainRows(actual) || undefined,
    columns: [...new Set([...predicted.columns, ...columnsOf(main)])],
    cascades,
    writes: predicted.writes && own.length > 0 ? writesOf(own) : predicted.writes,
    ...actual.heading,
    complete: actual.unseen.length === 0 && actual.uncounted.length === 0,
    warnings: [
      ...predicted.warnings.filter(({ code }) => !OUTDATED.includes(code)),
      ...warnings,
      ...actual.unseen.map(({ table, operation, count }) => ({
        code: "unseen",
        message: `the ${operation} of ${count} row(s) in ${table} was counted, but the rows couldn't be read or found`,
      })),
      ...actual.managed.map((table) => ({
        code: "extension",
        message: `rows of ${table}, an extension's own table, change`,
      })),
      ...actual.uncounted.map((what) => ({ code: "uncounted", message: `not all rows can be counted: ${what}` })),
    ],
  };
  const loss = lostRows(effect);
  return { ...effect, warnings: distinct([...effect.warnings, ...(loss ? [mayNotUndo(loss)] : [])]) };
}

/** A stamp is no column that the write sets, here as in a prediction. */
function withoutStamps(delta: ActualDelta): AnyDelta {
  if (delta.operation === "insert") return delta;
  return { ...delta, written: delta.written.filter((name) => !delta.unsettled.includes(name)) };
}

function unseenWrites({ unseen }: Actual): Cascade[] {
  return unseen
    .filter(({ origin }) => origin)
    .map(({ table, operation, count }) => ({ table, action: operation, row_count: count, operation, unseen: count }));
}

function triggerCascades({ deltas, unseen }: Actual): Cascade[] {
  const parts = [
    ...deltas.filter(isByTrigger).map(({ table, operation, rows, written }) => {
      return { table: reportedName(table), operation, count: rows.length, written, unseen: 0 };
    }),
    ...unseen
      .filter(({ origin }) => origin === undefined)
      .map((part) => ({ ...part, written: [], unseen: part.count })),
  ];
  const groups = groupedBy(parts, ({ table, operation }) => `${table} ${operation}`);
  return [...groups.keys()].sort().map((key) => {
    const group = groups.get(key) as typeof parts;
    const { table, operation } = group[0] as (typeof parts)[number];
    const total = (field: "count" | "unseen"): number => group.reduce((sum, part) => sum + part[field], 0);
    return {
      table,
      action: "trigger",
      row_count: total("count"),
      operation,
      columns: operation === "update" ? [...new Set(group.flatMap(({ written }) => written))] : undefined,
      unseen: total("unseen") || undefined,
    };
  });
}

/** Nothing was written to the table but rows that triggers inserted, as to an audit trail. */
export function isOnlyAppended(table: string, effect: Effect): boolean {
  const isAppend = ({ action, operation }: Cascade): boolean => action === "trigger" && operation === "insert";
  const isMain = table === effect.table && effect.row_count > 0;
  return !isMain && effect.cascades.every((cascade) => cascade.table !== table || isAppend(cascade));
}

/** Why the effect's rows can't all be put back, if they can't. Rows that were only appended needn't be. */
export function lostRows(effect: Effect): string | undefined {
  const { cascades, warnings } = effect;
  if (warnings.some(({ code }) => code === "uncounted")) return "not all of its rows can be counted";
  if (warnings.some(({ code }) => code === "extension")) return "it changes rows that an extension keeps for itself";
  const lost = effect.unseen ? effect : cascades.find(({ table, unseen }) => unseen && !isOnlyAppended(table, effect));
  return lost && `it changes rows of ${lost.table} that were not seen`;
}
