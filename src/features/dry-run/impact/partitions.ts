import type { Node, PartitionBoundSpec, PartitionCmd } from "libpg-query";
import { as, textOf } from "../../../sql/parser.ts";
import { nameParts } from "../names.ts";
import { constrain } from "./constraints.ts";
import { columnNameOf, conjunctsOf, uncast } from "./expressions.ts";
import { type Forecast, workIf } from "./forecast.ts";
import { keysPointingAt } from "./foreign-keys.ts";
import { indexLike } from "./indexes.ts";
import { generatedName } from "./naming.ts";
import { only, type SchemaConstraint, SchemaIndex, type SchemaRelation, SchemaTrigger } from "./objects.ts";

const foreignKeysOf = (table: SchemaRelation): SchemaConstraint[] =>
  table.withAncestors.flatMap(({ constraints }) => constraints.filter(({ target }) => target));

/** See ATExecAttachPartition. */
export function attachPartition({ name, bound = {} }: PartitionCmd, parent: SchemaRelation, forecast: Forecast): void {
  const partition = forecast.model.relation(name);
  if (!partition) {
    forecast.giveUp();
    return;
  }
  forecast.lock(partition.family, "AccessExclusiveLock");
  forecast.lock(parent.withAncestors, "AccessShareLock");
  const isAlone = bound.is_default && parent.children.size === 0 && !parent.partitionOf;
  for (const each of isAlone ? [] : partition.family)
    forecast.workIfSure(each, workIf(needsBoundCheck(each, parent, bound), "scan"));
  for (const key of foreignKeysOf(parent)) {
    const own = partition.constraints.find(({ target }) => target === key.target);
    forecast.work(partition.family, own ? "unknown" : "scan");
    if (own) forecast.giveUp();
  }
  joinParent(partition, parent, bound, forecast);
}

/** What a table gets from its parent, and what that does to others, whether it is attached or created as a partition. */
export function joinParent(
  partition: SchemaRelation,
  parent: SchemaRelation,
  bound: PartitionBoundSpec,
  forecast: Forecast,
): void {
  const rest = parent.defaultPartition?.family ?? [];
  forecast.lock(rest, "AccessExclusiveLock");
  for (const each of rest) forecast.workIfSure(each, checksOnKey(each, parent).length > 0 ? "unknown" : "scan");
  forecast.lock(
    foreignKeysOf(parent).flatMap(({ target }) => target?.withPartitions ?? []),
    "ShareRowExclusiveLock",
  );
  forecast.lock(
    keysPointingAt(parent).map(({ table }) => table),
    "ShareRowExclusiveLock",
  );
  partition.inherit(parent);
  partition.isDefaultPartition = bound.is_default === true;
  for (const column of partition.columns) column.isOwn = false;
  for (const index of parent.indexes) adoptIndex(index, partition, forecast);
  for (const { name, isForEachRow, dependencies } of only(SchemaTrigger, parent.parts)) {
    if (isForEachRow)
      Object.assign(new SchemaTrigger(name, partition), { isForEachRow }).dependOn(
        dependencies.filter(({ kind }) => kind === "function"),
      );
  }
}

function adoptIndex(index: SchemaIndex, partition: SchemaRelation, forecast: Forecast): void {
  const alike = indexLike(index, partition, index.constraint !== undefined);
  if (!alike) forecast.work(partition.family, alike === null ? "scan" : "unknown");
  const child = (alike ?? copyIndex(index, partition, forecast)).dependOn([index], "auto");
  child.constraint?.dependOn([index.constraint], "auto");
}

const KEY_SUFFIXES: Readonly<Record<string, string>> = { p: "pkey", u: "key", x: "excl" };

export function copyIndex(index: SchemaIndex, table: SchemaRelation, forecast: Forecast): SchemaIndex {
  const { model } = forecast;
  const { method, isUnique, isPlain, signature, constraint } = index;
  const names = constraint?.form === "p" ? [] : index.keys.map(({ column }) => column?.name ?? "expr");
  const copy = model.add(
    new SchemaIndex(generatedName(table, names, KEY_SUFFIXES[constraint?.form ?? ""] ?? "idx", model), table),
  );
  const keys = index.keys.map((key) => ({ ...key, column: table.column(key.column?.name) }));
  const used = [...index.dependencies, ...(constraint?.dependencies ?? [])].filter(({ kind }) => kind === "column");
  Object.assign(copy, { method, isUnique, isPlain, signature, keys }).dependOn(
    used.map(({ name }) => table.column(name)),
    "auto",
  );
  if (constraint) constrain(copy, constraint.form, forecast);
  return copy;
}

function checksOnKey(table: SchemaRelation, parent: SchemaRelation): SchemaConstraint[] {
  const isKey = (name: string): boolean => parent.partitionKey.some((key) => !key || key.name === name);
  return table.constraints.filter(
    ({ form, isValid, columns }) => form === "c" && isValid && columns.some(({ name }) => isKey(name)),
  );
}

/** PostgreSQL skips the scan if a CHECK implies the bound. Only a CHECK that repeats the bound is recognised here. */
function needsBoundCheck(
  table: SchemaRelation,
  parent: SchemaRelation,
  bound: PartitionBoundSpec,
): boolean | undefined {
  const checks = checksOnKey(table, parent);
  if (checks.length === 0 || bound.strategy === "h") return true;
  const [key, another] = parent.partitionKey;
  const column = table.column(key?.name);
  if (!column || another || parent.partitionOf || bound.is_default) return undefined;
  if (!column.isNotNull && !checks.some(({ notNull }) => notNull?.includes(column)))
    return bound.strategy === "r" && checks.every(({ notNull }) => notNull) ? true : undefined;
  const terms = checks.flatMap(({ check }) => conjunctsOf(check)).map((term) => as("A_Expr", term) ?? {});
  const says = (operator: string, [limit, more]: readonly Node[] = []): boolean =>
    !more &&
    terms.some(
      ({ kind, name, lexpr, rexpr }) =>
        kind === "AEXPR_OP" &&
        nameParts(name).join() === operator &&
        columnNameOf(uncast(lexpr)) === column.name &&
        textOf(limit) !== undefined &&
        textOf(rexpr)?.replace(/ 00:00:00$/, "") === textOf(limit),
    );
  const isImplied =
    bound.strategy === "r"
      ? says(">=", bound.lowerdatums) && says("<", bound.upperdatums)
      : says("=", bound.listdatums);
  return isImplied ? false : undefined;
}

export function detachPartition({ name, concurrent }: PartitionCmd, parent: SchemaRelation, forecast: Forecast): void {
  const partition = forecast.model.relation(name);
  if (!partition) {
    forecast.giveUp();
    return;
  }
  forecast.lock(partition.family, concurrent ? "ShareUpdateExclusiveLock" : "AccessExclusiveLock");
  forecast.lock([parent.defaultPartition], "AccessExclusiveLock");
  const keys = foreignKeysOf(parent);
  forecast.lock(
    keys.flatMap(({ target }) => target?.withPartitions ?? []),
    "ShareRowExclusiveLock",
  );
  // Rows that point into the partition are looked for, and its copies of foreign keys become its own.
  if (keysPointingAt(parent).length > 0) forecast.giveUp();
  if (keys.length > 0) forecast.model.doubted.add(partition);
  partition.disinherit(parent);
  partition.isDefaultPartition = false;
  for (const column of partition.columns) column.isOwn = true;
  for (const part of partition.parts) {
    if (part instanceof SchemaTrigger && parent.part("trigger", part.name)) forecast.model.remove(part);
    else part.release(part.dependencies.filter((each) => each === parent || each.table === parent));
  }
}
