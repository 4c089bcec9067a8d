// Works out which columns a change has to carry.

import type { Operation } from "../../../protocol/effect.ts";
import {
  columnNames,
  type ForeignKeyInfo,
  identityColumns,
  overlaps,
  readable,
  type TableInfo,
} from "../tables/table.ts";
import { columnsSetBy, triggersOf } from "../tables/triggers.ts";
import type { Change } from "./delta.ts";
import { labelOf } from "./label.ts";

/** `unknown` are those of the written columns whose values are left to the apply. */
export function changeOf(
  table: TableInfo,
  operation: Operation,
  written: readonly string[] = [],
  unknown: readonly string[] = [],
): Change {
  const all = columnNames(table.columns);
  if (operation === "delete")
    return { table, operation, written, columns: [], deferred: [], kept: readable(table, all) };
  const withGenerated = (names: readonly string[]): string[] => [
    ...new Set([...names, ...columnNames(table.columns.filter(({ reads }) => overlaps(reads, names)))]),
  ];
  const deferred = withGenerated(unknown);
  const changed = operation === "insert" ? all : withGenerated(written);
  const columns = changed.filter((name) => !deferred.includes(name));
  return {
    table,
    operation,
    written,
    columns,
    deferred,
    kept: operation === "insert" ? [] : readable(table, keptBy(table, changed)),
  };
}

/** An update keeps the old values that its checks and its undo need, and leaves the rest of a wide row unread. */
function keptBy(table: TableInfo, changed: readonly string[]): string[] {
  const all = columnNames(table.columns);
  const triggers = triggersOf(table, "update", changed).filter(({ before }) => before);
  if (overlaps(changed, table.partitionColumns) || triggers.some(({ onlyStamps }) => !onlyStamps)) return all;
  const constraints = [
    ...table.members.flatMap(({ checks, indexes }) => [...checks, ...indexes]),
    ...incoming(table).map(({ parent }) => parent),
    ...outgoing(table).map(({ child }) => child),
  ].filter((each) => overlaps(each.columns, changed) || ("validated" in each && !each.validated));
  const needed = new Set([
    ...changed,
    ...identityColumns(table),
    ...(table.hidden ? [] : columnsSetBy(triggers)),
    ...constraints.flatMap(({ columns }) => columns),
    labelOf(table, changed),
  ]);
  return all.filter((name) => needed.has(name));
}

const keysOn = (table: TableInfo, side: "parent" | "child"): ForeignKeyInfo[] =>
  table.foreignKeys.filter(
    (key) => key[side].enforced && table.members.some(({ oid }) => key[side].leaves.includes(oid)),
  );

export const incoming = (table: TableInfo): ForeignKeyInfo[] => keysOn(table, "parent");
export const outgoing = (table: TableInfo): ForeignKeyInfo[] => keysOn(table, "child");
