// The triggers and rules that a write sets off. A preview can't run them, so they become warnings.
import type { Operation, Warning } from "../../../protocol/effect.ts";
import { shown } from "../queries/sql-text.ts";
import { overlaps, type TableInfo } from "../tables/table.ts";
import { type Firing, triggersOf } from "../tables/triggers.ts";
import type { TableDelta } from "./delta.ts";

interface Occasion {
  readonly table: string;
  readonly operation: Operation;
}

export interface SideEffects {
  readonly triggers: readonly (Firing & Occasion)[];
  readonly rules: readonly (TableInfo["rules"][number] & Occasion)[];
}

export function sideEffectsOf(deltas: readonly TableDelta[]): SideEffects {
  const triggers = deltas.flatMap(({ table, operation, written, columns, deferred, rows }) => {
    const members = new Set<string | null>([table.oid]);
    for (const { leaf, into } of table.members.length > 1 ? rows : []) members.add(leaf).add(into);
    // With a deferred partition key, any partition may take the row.
    const isUnrouted = overlaps(deferred, table.partitionColumns);
    return triggersOf(table, operation, [...written, ...columns, ...deferred])
      .filter((trigger) => isUnrouted || trigger.members.some((member) => members.has(member)))
      .map((trigger) => ({ ...trigger, table: shown(table), operation }));
  });
  const rules = deltas.flatMap(({ table, operation }) =>
    table.rules.filter((rule) => rule.operation === operation).map((rule) => ({ ...rule, table: shown(table) })),
  );
  return { triggers, rules };
}

/** Nothing can skip a row or write another, so an apply that doesn't match the preview means changed data. */
export const isPredictable = ({ triggers, rules }: SideEffects): boolean =>
  rules.length === 0 && triggers.every(({ onlyStamps }) => onlyStamps);

export function sideEffectWarnings({ triggers, rules }: SideEffects): Warning[] {
  const does = ({ onlyStamps, sets, before }: Firing): string => {
    if (onlyStamps) return `sets ${sets.join(", ")}`;
    return before ? "may change or skip rows, or write elsewhere" : "may write elsewhere";
  };
  return [
    ...triggers.map((trigger) => ({
      code: "trigger",
      message: `the ${trigger.before ? "BEFORE" : "AFTER"} trigger ${trigger.name} on ${trigger.table} ${does(trigger)}`,
    })),
    ...rules.map(({ name, table, instead, operation }) => ({
      code: "rule",
      message: `the rule ${name} on ${table} runs other SQL ${instead ? "instead of" : "along with"} the ${operation}`,
    })),
  ];
}
