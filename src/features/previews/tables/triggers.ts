import type { Operation } from "../../../protocol/effect.ts";
import { groupedBy } from "../grouped.ts";
import { columnNames, columnOf, overlaps, type TableInfo, type TriggerInfo } from "./table.ts";

/** A trigger, with what can be told about it without running it. */
export interface Firing extends Omit<TriggerInfo, "member"> {
  /** The OIDs of the table and of the partitions that have it. */
  readonly members: readonly string[];
  /** Columns of the new row that it assigns. There may be more unless it `onlyStamps`. */
  readonly sets: readonly string[];
  /** It does nothing but fill those columns, so it can't skip the row, fail, or write elsewhere. */
  readonly onlyStamps: boolean;
}

const STAMPING_FUNCTION = /^(tsvector_update_trigger_by(id|column)|moddatetime)$/;
const ASSIGNMENT = /\bnew\.(?:(\w+)|"([^"]+)")\s*:?=/gi;
const CLOCK = /(?:(?:now|clock_timestamp)\(\)|current_timestamp)/.source;
const MOMENT_TYPE = /^((pg_catalog\.)?date|time(stamp)?(\(\d\))? with(out)? time zone)$/;
// The whole body must be of this form. Anything else is taken to be able to do anything.
const STAMPING_BODY = new RegExp(
  `^\\s*begin\\s+(?:${ASSIGNMENT.source}\\s*${CLOCK}\\s*;\\s*)+return\\s+new\\s*;\\s*end\\s*;?\\s*$`,
  "i",
);

/** The triggers that an operation may fire. `columns` are those that an update assigns. */
export function triggersOf(table: TableInfo, operation: Operation, columns: readonly string[]): Firing[] {
  const mayMove = operation === "update" && overlaps(columns, table.partitionColumns);
  const isNamed = (trigger: Firing): boolean =>
    operation !== "update" || trigger.columns.length === 0 || overlaps(trigger.columns, columns);
  return firingsOf(table).filter((trigger) => mayMove || (trigger.operations.includes(operation) && isNamed(trigger)));
}

const firings = new WeakMap<TableInfo, readonly Firing[]>();

/** Each of thousands of partitions may have a copy of a trigger. Those that are alike are studied as one. */
function firingsOf(table: TableInfo): readonly Firing[] {
  const known = firings.get(table);
  if (known) return known;
  const keys = groupedBy(
    table.foreignKeys.flatMap(({ parent }) => parent.leaves.map((leaf) => ({ leaf, columns: parent.columns }))),
    ({ leaf }) => leaf,
  );
  const referencedIn = (member: string): string[] => [...new Set(keys.get(member)?.flatMap(({ columns }) => columns))];
  const alike = groupedBy(table.triggers, ({ member, ...trigger }) => JSON.stringify([trigger, referencedIn(member)]));
  const all = [...alike.values()].map((copies) => {
    const { member, ...trigger } = copies[0] as TriggerInfo;
    return studied({ ...trigger, members: copies.map((copy) => copy.member) }, table, referencedIn(member));
  });
  firings.set(table, all);
  return all;
}

/** `referenced` are the columns that foreign keys refer to, in the members that have the trigger. */
function studied(
  trigger: Omit<Firing, "sets" | "onlyStamps">,
  table: TableInfo,
  referenced: readonly string[],
): Firing {
  if (!trigger.before) return { ...trigger, sets: [], onlyStamps: false };
  const isBuiltIn = trigger.perRow && STAMPING_FUNCTION.test(trigger.symbol ?? "");
  const source = trigger.source ?? "";
  const named = isBuiltIn
    ? [trigger.firstArgument]
    : [...source.matchAll(ASSIGNMENT)].map(([, bare, quoted]) => quoted ?? (bare as string).toLowerCase());
  const sets = named.filter((name) => columnNames(table.columns).includes(name));
  const dependent = columnNames(table.columns.filter(({ reads }) => overlaps(reads, sets)));
  const keepsPlace = !overlaps(
    [...sets, ...dependent],
    [...table.key.map(({ column }) => column), ...table.partitionColumns, ...referenced],
  );
  // A cast to any other type, or to a domain, may run any function.
  const isClock = STAMPING_BODY.test(source) && sets.every((name) => MOMENT_TYPE.test(columnOf(table, name).type));
  const isUnderstood = sets.length === named.length && !trigger.mayCallOthers && (isBuiltIn || isClock);
  return { ...trigger, sets: [...sets, ...dependent], onlyStamps: isUnderstood && keepsPlace };
}

export const columnsSetBy = (triggers: readonly Firing[]): string[] => triggers.flatMap(({ sets }) => sets);

// The next two go by a body's words. They only decide on a warning: an undo checks what it really wrote.
const STRING_OR_COMMENT = /'[^']*'|--.*/g;
const REWRITE = /\b(?:update|delete\s+from|merge\s+into)\s+(?:only\s+)?(?:\S+\.)?"?([^\s"]+)/gi;
const RAISES_ERROR = /\b(assert|raise(?!\s+(debug|log|info|notice|warning)\b))\b/i;

const wordsOf = ({ source }: Firing): string => source?.replace(STRING_OR_COMMENT, "''") ?? "";
const rewrittenBy = (trigger: Firing): string[] =>
  [...wordsOf(trigger).matchAll(REWRITE)].map(([, name = ""]) => name.toLowerCase());

/** It may refuse a write to its table, or leave a row other than it was written. */
export function mayOverride(trigger: Firing, { name }: TableInfo): boolean {
  if (trigger.before) return trigger.perRow && !trigger.onlyStamps;
  return RAISES_ERROR.test(wordsOf(trigger)) || rewrittenBy(trigger).includes(name.toLowerCase());
}

export const mayChangeHiddenRows = (trigger: Firing): boolean => trigger.runsAsOther && rewrittenBy(trigger).length > 0;
