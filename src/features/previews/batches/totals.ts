// Adds up the effects of batches.
import type { Cascade, Effect, Warning, Write } from "../../../protocol/effect.ts";
import { groupedBy } from "../grouped.ts";

const COUNTED_ROWS = /\d+(?= row\(s\))/;

const total = <T>(items: readonly T[], count: (item: T) => number): number =>
  items.reduce((sum, item) => sum + count(item), 0);

const columnsIn = (parts: readonly Pick<Cascade, "columns">[]): string[] => [
  ...new Set(parts.flatMap(({ columns = [] }) => columns)),
];

const kindOf = (part: Partial<Cascade>): string => JSON.stringify([part.table, part.action, part.operation]);

function added<Part extends Cascade | Write>(parts: readonly Part[]): Part[] {
  return [...groupedBy(parts, kindOf).values()].map((alike) => {
    const first = alike[0] as Part;
    const unseen = total<Partial<Cascade>>(alike, (part) => part.unseen ?? 0);
    return {
      ...first,
      row_count: total(alike, ({ row_count }) => row_count),
      ...(first.columns && { columns: columnsIn(alike) }),
      ...(unseen > 0 && { unseen }),
    };
  });
}

/** Warnings that differ only in their number of rows become one. */
function addedWarnings(warnings: readonly Warning[]): Warning[] {
  return [...groupedBy(warnings, ({ message }) => message.replace(COUNTED_ROWS, "")).values()].map((alike) => {
    const { code, message } = alike[0] as Warning;
    const rows = total(alike, (each) => Number(COUNTED_ROWS.exec(each.message)?.[0]));
    return { code, message: message.replace(COUNTED_ROWS, String(rows)) };
  });
}

export function sumOf(sum: Effect | undefined, effect: Effect): Effect {
  if (!sum) return effect;
  const both = [sum, effect];
  const writes = both.flatMap((each) => each.writes ?? []);
  return {
    ...sum,
    row_count: total(both, ({ row_count }) => row_count),
    columns: columnsIn(both),
    cascades: added(both.flatMap(({ cascades }) => cascades)),
    warnings: addedWarnings(both.flatMap(({ warnings }) => warnings)),
    complete: both.every(({ complete }) => complete),
    writes: writes.length > 0 ? added(writes) : undefined,
  };
}

/** The effect of a change of which nothing has been written yet. */
export function nothingOf(effect: Effect): Effect {
  return { ...effect, row_count: 0, cascades: [], warnings: [], writes: undefined, complete: true };
}

/** The effect has no table, operation or column that `ceiling` lacks, and no more rows in any. */
export function isWithin(effect: Effect, ceiling: Effect): boolean {
  const partsOf = (of: Effect): Partial<Cascade>[] => [
    { row_count: of.row_count, columns: of.columns },
    ...of.cascades,
  ];
  const limits = new Map(partsOf(ceiling).map((part) => [kindOf(part), part]));
  return (
    !effect.warnings.some(({ code }) => code === "uncounted") &&
    partsOf(effect).every((part) => {
      const { row_count = 0, unseen = 0, columns = [] } = limits.get(kindOf(part)) ?? {};
      const isNoLarger = (part.row_count ?? 0) <= row_count && (part.unseen ?? 0) <= unseen;
      return isNoLarger && (part.columns ?? []).every((name) => columns.includes(name));
    })
  );
}
