// ALTER COLUMN TYPE. See ATPrepAlterColumnType and ATPostAlterTypeCleanup.
import type { AlterTableCmd, Node } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { setType } from "./columns.ts";
import { refuseStoredRowType } from "./composites.ts";
import { type CommandScope, refuseMismatch } from "./constraints.ts";
import {
  type CastContext,
  castBetween,
  isAlien,
  isPolymorphic,
  isSameType,
  keepsBytes,
  losesDetail,
  sharesOperatorClass,
} from "./conversions.ts";
import { columnNameOf } from "./expressions.ts";
import { type Forecast, workIf } from "./forecast.ts";
import {
  type DeclaredType,
  only,
  type SchemaColumn,
  SchemaConstraint,
  SchemaIndex,
  type SchemaRelation,
} from "./objects.ts";

export function alterColumnType(
  { name, def }: AlterTableCmd,
  { table, tables }: CommandScope,
  forecast: Forecast,
): void {
  const definition = as("ColumnDef", def) ?? {};
  const target = forecast.model.declared(definition.typeName);
  const column = table.column(name);
  if (!column) {
    forecast.work(tables, "unknown");
    return;
  }
  forecast.model.blankColumns.delete(column);
  const rewrites = judgeConversion(column, definition.raw_default, target, forecast);
  refuseDependents(column, target, forecast);
  if (rewrites || table.form !== "r") refuseStoredRowType(table, forecast);
  if (column.isIdentity) forecast.lock(column.sequences, "ShareRowExclusiveLock");
  for (const each of tables.flatMap((member) => member.column(name) ?? [])) {
    const before = { declared: each.declared, collation: each.collation };
    setType(each, target, definition);
    const isStored = each.generated !== "v";
    forecast.workIfSure(each.table, workIf(isStored && rewrites, "rewrite"));
    rebuildDependents(each, before, rewrites, forecast);
  }
}

/** Whether the table is rewritten. */
function judgeConversion(
  column: SchemaColumn,
  using: Node | undefined,
  target: DeclaredType | undefined,
  forecast: Forecast,
): boolean | undefined {
  const { model } = forecast;
  const casts: [DeclaredType | undefined, CastContext][] = [[target, "assignment"]];
  let value = using;
  for (
    ;
    value && ("TypeCast" in value || "CollateClause" in value);
    value = (as("TypeCast", value) ?? as("CollateClause", value))?.arg
  ) {
    if ("TypeCast" in value) casts.unshift([model.declared(value.TypeCast.typeName), "explicit"]);
  }
  const source = value ? column.table.column(columnNameOf(value)) : column;
  // A call may be a cast, as `text(c)` is.
  const call = as("FuncCall", value);
  const keeps: (boolean | undefined)[] = [call && model.type(call.funcname) ? undefined : source === column];
  let from = source?.declared;
  for (const [to, context] of casts) {
    if (from && to && /[rp]/.test(column.table.form) && castBetween(from, to, context) === "none")
      refuseCast(column, from, to, context, forecast);
    if (from && to && !column.isNew && losesDetail(from, to, context)) {
      forecast.lose(`what ${nameOfType(to)} can't hold of ${model.describe(column)}`, column.table.family);
    }
    keeps.push(from && to && keepsBytes(from, to, forecast.circumstances.timeZone));
    from = to;
  }
  return keeps.includes(false) ? true : keeps.includes(undefined) ? undefined : false;
}

const nameOfType = ({ type, modifiers, isArray }: DeclaredType): string =>
  `${type.name}${modifiers.length > 0 ? `(${modifiers})` : ""}${isArray ? "[]" : ""}`;

function refuseCast(
  column: SchemaColumn,
  from: DeclaredType,
  to: DeclaredType,
  context: CastContext,
  forecast: Forecast,
): void {
  const about = [column, from.type, to.type];
  const through = castBetween(from, to, "explicit") === "none" ? "::text" : "";
  const type = `${forecast.model.fullName(to.type).replace(/^pg_catalog\./, "")}${to.isArray ? "[]" : ""}`;
  const hint = `Try USING ${forecast.model.quoted(column.name)}${through}::${type}.`;
  if (context === "explicit")
    forecast.fail(about, "42846", `cannot cast type ${nameOfType(from)} to ${nameOfType(to)}`, { hint });
  else
    forecast.fail(about, "42804", `column "${column.name}" cannot be cast automatically to type ${nameOfType(to)}`, {
      hint,
    });
}

const PINS_TYPE = /^(view|materialized view|rule|trigger|policy|function|column)$/;

function refuseDependents(column: SchemaColumn, target: DeclaredType | undefined, forecast: Forecast): void {
  const { model } = forecast;
  const { table, name } = column;
  if (table.partitionKey.includes(column)) {
    forecast.fail(
      [table],
      "42P16",
      `cannot alter column "${name}" because it is part of the partition key of relation "${table.name}"`,
    );
  }
  if (target && !defaultFits(column, target)) {
    const hint = "Drop the default first, and set it again afterwards.";
    forecast.fail(
      [column],
      "42804",
      `default for column "${name}" cannot be cast automatically to type ${nameOfType(target)}`,
      { hint },
    );
  }
  for (const user of column.dependents.keys()) {
    if (!PINS_TYPE.test(user.kind)) continue;
    forecast.fail([column, user], "0A000", `cannot alter type of a column used by ${model.describe(user)}`, {
      hint: "Drop that first, and create it again afterwards.",
    });
  }
}

/** USING doesn't apply to a default, which is cast from the type that it was written in. True if it can't be told. */
function defaultFits({ default: value, defaultType, declared }: SchemaColumn, target: DeclaredType): boolean {
  if (!value) return true;
  if (defaultType) return castBetween(defaultType, target, "assignment") !== "none";
  // A string column takes a default of any type. Any other takes only those of its own category.
  return declared?.type.category === "S" || !isAlien(declared, target);
}

type Before = Pick<SchemaColumn, "declared" | "collation">;

/** Its indexes and constraints are dropped and made again, and only some can keep their earlier work. */
function rebuildDependents(
  column: SchemaColumn,
  before: Before,
  rewrites: boolean | undefined,
  forecast: Forecast,
): void {
  const { table } = column;
  const users = [...column.dependents.keys()];
  const constraints = only(SchemaConstraint, users);
  const indexes = only(SchemaIndex, [...users, ...constraints.flatMap(({ dependents }) => [...dependents.keys()])]);
  const isRebuilt = indexes.some((index) => !survives(index, column, before));
  const isChecked = constraints.some(({ form, isValid }) => form === "c" && isValid);
  forecast.work([table], workIf(isRebuilt || isChecked, "scan"));
  if (column.generated === "v" && column.isNotNull) forecast.work([table], "unknown");
  for (const key of constraints) {
    if (!key.target) continue;
    // The same statement may change the key's other side.
    forecast.later(() => refuseMismatch(key, forecast));
    const referencing: SchemaRelation[] = key.table.withPartitions;
    forecast.lock([...referencing, ...key.target.withPartitions], "AccessExclusiveLock");
    const isAlike = sharesOperatorClass(before.declared, column.declared) && before.collation === column.collation;
    if (key.isValid && rewrites) forecast.work(referencing, "scan");
    else if (key.isValid && !isAlike) forecast.work(referencing, "unknown");
  }
}

/** See CheckIndexCompatible. */
function survives(index: SchemaIndex, column: SchemaColumn, before: Before): boolean {
  const isPartition = only(SchemaIndex, index.dependencies).length > 0;
  if (!index.isPlain || !index.isValid || isPartition) return false;
  return index.keys.every(({ column: keyed, hasOwnClass, hasOwnCollation }) => {
    const keepsType = keyed !== column || isSameType(before.declared, column.declared);
    if (isPolymorphic(keyed?.declared) && !(keepsType && index.method === "btree")) return false;
    if (keyed !== column) return true;
    return (
      (hasOwnClass || sharesOperatorClass(before.declared, column.declared)) &&
      (hasOwnCollation || before.collation === column.collation)
    );
  });
}
