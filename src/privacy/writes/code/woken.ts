// Finds the triggers and rules that a write wakes.

import { changedColumns, type TableWrite } from "../probes.ts";
import type { DefinedRoutine, DefinedTable, DefinedTrigger, RowOperation } from "../surroundings.ts";
import type { CodeLibrary } from "./library.ts";
import { ruleCode, triggerCode, type WokenCode } from "./triggers.ts";

export const TRIGGER_BITS = { insert: 4, delete: 8, update: 16, truncate: 32, instead: 64 };
export const IMPLICIT_CASTS = "::";
const RULE_EVENTS: Readonly<Record<string, RowOperation>> = { 2: "update", 3: "insert", 4: "delete" };

/** For the table and each of its partitions and children, unless nothing wakes there. */
export async function wokenBy(
  library: CodeLibrary,
  write: TableWrite,
  withRules: boolean,
): Promise<(readonly [DefinedTable, WokenCode[]])[]> {
  const { table, operation } = write;
  const { surroundings } = library;
  // Under a BEFORE trigger, every generated column counts as updated.
  const changed = [...changedColumns(write), ...table.columns.flatMap((each) => (each.isGenerated ? each.name : []))];
  const fired = table.triggers.filter(
    ({ events, columns }) =>
      events & TRIGGER_BITS[operation] &&
      (operation !== "update" || columns.length === 0 || columns.some((name) => changed.includes(name))),
  );
  const rules = withRules ? table.rules.filter(({ event }) => RULE_EVENTS[event] === operation) : [];
  if (fired.length + rules.length === 0) return [];
  // The casts are wanted next, and share the round trip.
  const routines = await surroundings.routines(
    fired.map(({ routine }) => routine),
    [IMPLICIT_CASTS],
  );
  // A partition may have its columns in another order.
  const members = await surroundings.tables([...new Set([table.oid, ...fired.map((each) => each.table)])]);
  const above = members.filter(({ oid, kind }) => oid === table.oid || kind === "p").map(({ oid }) => oid);
  const routineOf = ({ routine }: DefinedTrigger): DefinedRoutine =>
    routines.find(({ oid }) => oid === routine) as DefinedRoutine;
  return members.flatMap((member) => {
    const woken = [
      ...fired
        .filter((each) => each.table === member.oid || above.includes(each.table))
        .map((each) => triggerCode(library, member, each, routineOf(each))),
      ...rules.map(({ name, definition }) => ruleCode(library, table, name, definition)),
    ];
    return woken.length > 0 ? [[member, woken] as const] : [];
  });
}
