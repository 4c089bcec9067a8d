// Sorts the rows of a change that was only observed into its own, those of foreign keys and those of triggers. A row doesn't
// say who wrote it, so this goes by its table. It decides how rows are listed and which an undo leaves, never whether they match.
import type { Effect, Operation, Write } from "../../../protocol/effect.ts";
import { type CascadePath, newValue } from "../changes/delta.ts";
import { type NamedWrite, planSteps, type WritePlan } from "../changes/write-plan.ts";
import { groupedBy } from "../grouped.ts";
import type { Observation } from "../observe/observer.ts";
import { changesChildren } from "../predict/cascades.ts";
import { overlaps, reportedName, type TableInfo } from "../tables/table.ts";
import { triggersOf } from "../tables/triggers.ts";
import { type Actual, type ActualDelta, deltasOf } from "./actual.ts";

/** One operation on one table, whether or not its rows could be read. */
interface Part extends Write {
  readonly delta?: ActualDelta;
  readonly info?: TableInfo;
}

const covers = (statement: Effect["operation"], operation: Operation): boolean =>
  statement === operation || statement === "merge" || (statement === "upsert" && operation !== "delete");

export function unpredictedActual(plan: WritePlan, { changes, tables = [], ...observation }: Observation): Actual {
  const statements = planSteps(plan).map(({ statement }) => statement?.writes ?? []);
  const named = statements.flat();
  const parts: Part[] = [
    ...deltasOf(changes).map((delta) => partOf(delta, tables, named)),
    ...observation.unseen.map(({ table, operation, count }) => {
      const assigned = named.filter((write) => write.table === table || write.isView);
      return { table, operation, row_count: count, columns: assigned.flatMap(({ columns }) => columns) };
    }),
  ].sort((one, other) => `${one.table} ${one.operation}`.localeCompare(`${other.table} ${other.operation}`, "en"));

  // A view or a function doesn't name the tables that it writes.
  const isIndirect = statements.some((writes) => writes.length === 0 || writes.some(({ isView }) => isView));
  const isNamed = (part: Part): boolean => named.some(({ table }) => table === part.table);
  const cascades = new Map(parts.map((part) => [part, isNamed(part) ? undefined : cascadeInto(part, parts)]));
  const others = parts.filter((part) => !cascades.get(part));
  const hasTriggers = parts.some((part) => !part.info || part.info.rules.length > 0 || opaqueTriggers(part).length > 0);
  const direct = others.filter((part) => isNamed(part) || (isIndirect ? !isTriggersTable(part, parts) : !hasTriggers));
  const own = direct.length > 0 || !isIndirect ? direct : others;

  const main = mainWrite(named[0], own);
  const isMain = ({ table, operation }: Part): boolean => table === main?.table && covers(main.operation, operation);
  const originOf = (part: Part): number | undefined => (own.includes(part) ? Number(!isMain(part)) : undefined);
  const writes = [...groupedBy(own, ({ table, operation }) => `${table} ${operation}`).values()].map(summed);
  const isPlain = own.every((part) => isMain(part) && part.operation === main?.operation);
  return {
    ...observation,
    deltas: parts
      .flatMap((part) => (part.delta ? { ...part.delta, origin: originOf(part), cascade: cascades.get(part) } : []))
      .sort((one, other) => (one.origin ?? 2) - (other.origin ?? 2)),
    unseen: parts.flatMap((part) => (part.delta ? [] : { ...part, count: part.row_count, origin: originOf(part) })),
    heading: main && {
      ...main,
      columns: [...new Set([main, ...own.filter(isMain)].flatMap(({ columns }) => columns))],
      writes: isPlain ? undefined : writes,
    },
    isAsPredicted: false,
  };
}

function partOf(delta: ActualDelta, tables: readonly TableInfo[], named: readonly NamedWrite[]): Part {
  const { table, operation, rows, written } = delta;
  const stamps = operation === "update" ? (table.stamped ?? []) : [];
  const given = named.filter((write) => write.table === reportedName(table) && covers(write.operation, operation));
  const isFilled = (name: string): boolean =>
    given.some(({ columns }) => columns.includes(name)) ||
    rows.map(newValue(delta, name)).some((cell) => cell !== null);
  const assigned = operation === "insert" ? written.filter(isFilled) : written;
  return {
    table: reportedName(table),
    operation,
    row_count: rows.length,
    columns: assigned.filter((name) => !stamps.includes(name)),
    delta: { ...delta, unsettled: stamps },
    info: tables.find(({ oid }) => oid === table.oid),
  };
}

function summed(parts: readonly Part[]): Write {
  const { table, operation } = parts[0] as Part;
  const row_count = parts.reduce((sum, part) => sum + part.row_count, 0);
  return { table, operation, row_count, columns: [...new Set(parts.flatMap(({ columns }) => columns))] };
}

/** The first write that names a table, or else the likeliest of those that were found. */
function mainWrite(first: NamedWrite | undefined, own: readonly Part[]): Omit<NamedWrite, "isView"> | undefined {
  const alike = own.filter(({ operation }) => first && covers(first.operation, operation));
  const found = first && !first.isView ? undefined : (alike[0] ?? own[0]);
  if (!found) return first && { table: first.table, operation: first.operation, columns: first.columns };
  const operation = first && alike.length > 0 ? first.operation : found.operation;
  return { table: found.table, operation, columns: found.columns };
}

/** How a foreign key from the part's table to another that changed would have written it. */
function cascadeInto(part: Part, parts: readonly Part[]): CascadePath | undefined {
  const { info, operation, columns } = part;
  const isOn = ({ leaves }: { readonly leaves: readonly string[] }, table?: TableInfo): boolean =>
    !!table?.members.some(({ oid }) => leaves.includes(oid));
  for (const { child, parent, on } of info?.foreignKeys ?? []) {
    for (const cause of parts) {
      if (cause.operation === "insert" || cause.table === part.table || !isOn(child, info) || !isOn(parent, cause.info))
        continue;
      const action = on[cause.operation];
      if (!changesChildren(action) || (cause.operation === "update" && !overlaps(cause.columns, parent.columns)))
        continue;
      const deletes = cause.operation === "delete" && action === "cascade";
      const setsKey = operation === "update" && columns.every((name) => child.columns.includes(name));
      // Rows that were pointed at another parent first look nothing like nulls.
      const fits = deletes ? operation === "delete" : setsKey && (action !== "set null" || holdsNulls(part));
      if (fits) return { action, level: 1, via: [], follows: false };
    }
  }
  return undefined;
}

function holdsNulls({ delta, columns }: Part): boolean {
  const places = columns.map((name) => delta?.columns.indexOf(name) ?? -1);
  return !!delta?.rows.every(({ after }) => places.every((at) => after[at] === null));
}

const opaqueTriggers = ({ info, operation, columns }: Part): ReturnType<typeof triggersOf> =>
  info ? triggersOf(info, operation, columns).filter(({ onlyStamps }) => !onlyStamps) : [];

/** A trigger of another table that was written has this one's name in its body. */
function isTriggersTable({ table }: Part, parts: readonly Part[]): boolean {
  const name = table.slice(table.indexOf(".") + 1).toLowerCase();
  return parts
    .filter((other) => other.table !== table)
    .flatMap(opaqueTriggers)
    .some(({ source }) =>
      source
        ?.toLowerCase()
        .split(/[\s.(),;"]+/)
        .includes(name),
    );
}
