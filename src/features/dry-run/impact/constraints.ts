import type { AlterTableCmd, Constraint, IndexStmt, Node } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { nameParts } from "../names.ts";
import { isAlien } from "./conversions.ts";
import { dropObjects } from "./drops.ts";
import { columnsIn, objectsUsedBy, provenNotNull } from "./expressions.ts";
import { type Forecast, type SlowPart, workIf } from "./forecast.ts";
import { buildIndex } from "./indexes.ts";
import { generatedName, indexColumnNames } from "./naming.ts";
import { only, SchemaColumn, SchemaConstraint, SchemaIndex, type SchemaRelation } from "./objects.ts";

/** The table of a command, and those that it reaches: its heirs too, unless it says ONLY. */
export interface CommandScope {
  readonly table: SchemaRelation;
  readonly tables: readonly SchemaRelation[];
}

/** For a command that goes down a level at a time, and no further than an heir for which `goesOn` is false. */
export function reachedWhile(
  { table, tables }: CommandScope,
  goesOn: (heir: SchemaRelation) => boolean,
): SchemaRelation[] {
  const reached = new Set([table]);
  for (const each of reached) {
    if (each === table || (tables.length > 1 && goesOn(each))) for (const child of each.children) reached.add(child);
  }
  return [...reached];
}

/** `column` is the one in whose definition it stands. `isEmpty` says that the column holds only nulls. */
export function addConstraint(
  constraint: Constraint,
  scope: CommandScope,
  forecast: Forecast,
  column?: SchemaColumn,
  isEmpty = false,
): void {
  const { contype, conname, indexname } = constraint;
  const { table } = scope;
  // An heir's own CHECK may be merged with one that it inherits.
  if (table.constraint(conname) && table.parents.size === 0 && !indexname && contype !== "CONSTR_NOTNULL") {
    const isKey = /PRIMARY|UNIQUE|EXCLUSION/.test(contype ?? "") && forecast.model.index([table.schema, conname]);
    forecast.fail(
      [table],
      isKey ? "42P07" : "42710",
      `constraint "${conname}" for relation "${table.name}" already exists`,
    );
  }
  if (contype === "CONSTR_CHECK") addCheck(constraint, scope, forecast, column);
  else if (contype === "CONSTR_FOREIGN") addForeignKey(constraint, table, forecast, column, isEmpty);
  else if (/PRIMARY|UNIQUE|EXCLUSION/.test(contype ?? "")) addKey(constraint, scope, forecast, column);
  else if (contype === "CONSTR_NOTNULL" && !column) addNotNull(constraint, scope, forecast);
}

const columnsNamed = (names: readonly Node[] | undefined, table: SchemaRelation): SchemaColumn[] =>
  nameParts(names).flatMap((name) => table.column(name) ?? []);

function addCheck(
  constraint: Constraint,
  { table, tables }: CommandScope,
  forecast: Forecast,
  column?: SchemaColumn,
): void {
  const { model } = forecast;
  const { raw_expr, is_no_inherit, skip_validation } = constraint;
  const used = columnsIn(raw_expr, table).map(({ name }) => name);
  const name = constraint.conname ?? generatedName(table, used.length === 1 ? used : [], "check", model);
  const part = { constraint, name, column, nullable: [] };
  const reached = is_no_inherit ? [table] : reachedWhile({ table, tables }, (each) => !each.constraint(name));
  forecast.lock(reached, "AccessExclusiveLock");
  for (const each of reached) {
    if (each.constraint(name)) continue;
    const check = model.add(new SchemaConstraint(name, each, "c"));
    check.columns = columnsIn(raw_expr, each);
    check.isValid = !skip_validation || (table.isNew && "CreateStmt" in forecast.statement);
    check.isInheritable = !is_no_inherit;
    check.check = raw_expr;
    check.notNull = provenNotNull(raw_expr as Node, each);
    check.dependOn(check.columns, "auto").dependOn(objectsUsedBy(raw_expr, model));
    forecast.work([each], workIf(!skip_validation, "scan"), part);
  }
}

function addForeignKey(
  constraint: Constraint,
  table: SchemaRelation,
  forecast: Forecast,
  column: SchemaColumn | undefined,
  isEmpty: boolean,
): void {
  const { model } = forecast;
  const target = model.relation(constraint.pktable);
  forecast.lock([...table.withPartitions, ...(target?.withPartitions ?? [])], "ShareRowExclusiveLock");
  const columns = column ? [column] : columnsNamed(constraint.fk_attrs, table);
  const name =
    constraint.conname ??
    generatedName(
      table,
      columns.map((each) => each.name),
      "fkey",
      model,
    );
  const key = Object.assign(model.add(new SchemaConstraint(name, table, "f")), { columns, target });
  key.isValid = !constraint.skip_validation || "CreateStmt" in forecast.statement;
  key.cascadesDeletes = constraint.fk_del_action === "c";
  key.dependOn(columns, "auto");
  const isChecked = !constraint.skip_validation && !isEmpty;
  forecast.work(table.withPartitions, workIf(isChecked, "scan"), { constraint, name, column, nullable: [] });
  if (!target) return;

  const referenced = constraint.pk_attrs ? columnsNamed(constraint.pk_attrs, target) : primaryKeyOf(target)?.columns;
  const fits = ({ isUnique, isPlain, keys }: SchemaIndex): boolean =>
    isUnique &&
    isPlain &&
    keys.length === referenced?.length &&
    keys.every((each) => referenced.includes(each.column as SchemaColumn));
  const index = target.indexes.find((each) => fits(each) && (constraint.pk_attrs || each.constraint?.form === "p"));
  key.dependOn([index, ...(referenced ?? [])]);
  if (index) refuseMismatch(key, forecast);
  if (index || constraint.pk_with_period) return;
  if (!constraint.pk_attrs)
    forecast.fail([target], "42704", `there is no primary key for referenced table "${target.name}"`);
  else
    forecast.fail(
      [target],
      "42830",
      `there is no unique constraint matching given keys for referenced table "${target.name}"`,
    );
}

/** A foreign key needs an equality between its two sides. Only one of a single, built-in type on each side is judged. */
export function refuseMismatch(key: SchemaConstraint, forecast: Forecast): void {
  const [own, another] = key.columns;
  const referenced = only(SchemaColumn, key.dependencies).find((column) => column !== own);
  if (!own || another || !referenced) return;
  const [from, to] = [own.declared, referenced.declared];
  if (from?.type.schema !== "pg_catalog" || to?.type.schema !== "pg_catalog") return;
  if (!isAlien(from, to) && !isAlien(to, from)) return;
  forecast.fail([own, referenced], "42804", `foreign key constraint "${key.name}" cannot be implemented`, {
    detail: `${forecast.model.fullName(own)} is of type ${from.type.name}, and ${forecast.model.fullName(referenced)} of type ${to.type.name}.`,
  });
}

const primaryKeyOf = (table: SchemaRelation): SchemaConstraint | undefined =>
  table.constraints.find(({ form }) => form === "p");

const KEY_LABELS: Readonly<Record<string, readonly [form: string, label: string]>> = {
  CONSTR_PRIMARY: ["p", "pkey"],
  CONSTR_UNIQUE: ["u", "key"],
  CONSTR_EXCLUSION: ["x", "excl"],
};

function addKey(
  constraint: Constraint,
  { table, tables }: CommandScope,
  forecast: Forecast,
  column?: SchemaColumn,
): void {
  const { model } = forecast;
  const [form, label] = KEY_LABELS[constraint.contype ?? ""] as readonly [string, string];

  const existing = constraint.indexname ? model.index([table.schema, constraint.indexname]) : undefined;
  if (constraint.indexname && existing?.table !== table) {
    forecast.giveUp();
    return;
  }
  if (form === "p" && primaryKeyOf(table)) {
    forecast.fail([table], "42P16", `multiple primary keys for table "${table.name}" are not allowed`);
  }
  const definition = indexFor(constraint, column, tables.length > 1);
  const elements = [...(definition.indexParams ?? []), ...(definition.indexIncludingParams ?? [])].map(
    (node) => as("IndexElem", node) ?? {},
  );
  const name =
    constraint.conname ??
    existing?.name ??
    generatedName(table, form === "p" ? [] : indexColumnNames(elements), label, model);
  const keyed =
    existing?.keys.flatMap((key) => key.column ?? []) ?? (column ? [column] : columnsNamed(constraint.keys, table));
  const nullable = form === "p" ? keyed.filter(({ isNotNull }) => !isNotNull) : [];
  const part = { constraint, name, column, nullable };

  for (const each of form === "p" ? keyed : []) setNotNull(each.name, tables, forecast, part);

  // A deferrable key has a trigger.
  if (table.isPartitioned) forecast.lock(tables, constraint.deferrable ? "ShareRowExclusiveLock" : "ShareLock");
  if (existing) model.rename(existing, name);
  constrain(existing ?? buildIndex(table, { ...definition, idxname: name }, label, forecast, part), form, forecast);
}

/** Puts a constraint over the index and over its partitions' indexes. */
export function constrain(index: SchemaIndex, form: string, forecast: Forecast): void {
  const key = index.constraint ?? forecast.model.add(new SchemaConstraint(index.name, index.table, form));
  key.columns = index.keys.flatMap(({ column }) => column ?? []);
  key.dependOn(
    index.dependencies.filter(({ kind }) => kind === "column"),
    "auto",
  );
  index.dependOn([key], "auto");
  for (const child of only(SchemaIndex, index.dependents.keys())) {
    constrain(child, form, forecast);
    child.constraint?.dependOn([key], "auto");
  }
}

function indexFor(constraint: Constraint, column: SchemaColumn | undefined, inh: boolean): IndexStmt {
  const elementsOf = (names: readonly string[]): Node[] => names.map((name) => ({ IndexElem: { name } }));
  const excluded = constraint.exclusions?.flatMap((pair) => as("List", pair)?.items?.[0] ?? []);
  return {
    relation: { inh },
    indexParams: excluded ?? elementsOf(column ? [column.name] : nameParts(constraint.keys)),
    indexIncludingParams: constraint.including && elementsOf(nameParts(constraint.including)),
    whereClause: constraint.where_clause,
    accessMethod: constraint.access_method,
    unique: !excluded,
    nulls_not_distinct: constraint.nulls_not_distinct,
  };
}

/** It scans each table where no valid CHECK proves it. See NotNullImpliedByRelConstraints. */
export function setNotNull(
  name: string | undefined,
  tables: readonly SchemaRelation[],
  forecast: Forecast,
  part?: SlowPart,
): void {
  const [root] = tables;
  const sparesHeirs = root?.column(name)?.isNotNull && (root.isPartitioned || forecast.major >= 18);
  if (!sparesHeirs) forecast.lock(tables, "AccessExclusiveLock");
  for (const table of tables) {
    const column = table.column(name);
    if (!column) {
      forecast.work([table], "unknown");
      continue;
    }
    const checks = table.constraints.filter(
      ({ form, isValid, columns }) => form === "c" && isValid && columns.includes(column),
    );
    const isProven = column.isNotNull || checks.some(({ notNull }) => notNull?.includes(column));
    const isUnread = !isProven && checks.some(({ notNull }) => !notNull);
    if (forecast.model.blankColumns.delete(column)) forecast.required.push(column);
    part ??= { notNull: column };
    forecast.workIfSure(table, workIf(isUnread ? undefined : !isProven, "scan"), part);
    markNotNull(column, forecast);
  }
}

/** From 18 on it is a constraint with a name. */
export function markNotNull(column: SchemaColumn, forecast: Forecast, name?: string, isValid = true): void {
  const { model } = forecast;
  const { table } = column;
  column.isNotNull ||= isValid;
  if (forecast.major < 18) return;
  const inherited = [...table.parents].map((parent) => notNullOf(parent.column(column.name))?.name).find(Boolean);
  const constraint =
    notNullOf(column) ??
    model.add(
      new SchemaConstraint(name ?? inherited ?? generatedName(table, [column.name], "not_null", model), table, "n"),
    );
  Object.assign(constraint, { columns: [column], isValid: column.isNotNull }).dependOn([column], "auto");
}

export const notNullOf = (column: SchemaColumn | undefined): SchemaConstraint | undefined =>
  only(SchemaConstraint, column?.dependents.keys() ?? []).find(({ form }) => form === "n");

function addNotNull(
  { keys, conname, skip_validation, is_no_inherit }: Constraint,
  { table, tables }: CommandScope,
  forecast: Forecast,
): void {
  const [name] = nameParts(keys);
  const reached = is_no_inherit ? [table] : tables;
  for (const column of reached.flatMap((each) => each.column(name) ?? []))
    markNotNull(column, forecast, conname, false);
  if (!skip_validation) setNotNull(name, reached, forecast, { isUnavoidable: true });
}

export function validateConstraint({ name }: AlterTableCmd, { table, tables }: CommandScope, forecast: Forecast): void {
  const constraint = table.constraint(name);
  if (!constraint) {
    forecast.work(tables, "unknown");
    return;
  }
  if (constraint.isValid) {
    forecast.workIfSure(table, "instant");
    return;
  }
  const reached = constraint.target ? table.withPartitions : constraint.isInheritable ? tables : [table];
  forecast.lock(reached, "ShareUpdateExclusiveLock");
  forecast.lock([constraint.target], "RowShareLock");
  forecast.lock(constraint.target?.withPartitions ?? [], "AccessShareLock");
  for (const each of reached) {
    const copy = constraint.form === "n" ? notNullOf(each.column(constraint.columns[0]?.name)) : each.constraint(name);
    forecast.workIfSure(each, workIf(!copy?.isValid, "scan"));
    if (copy) copy.isValid = true;
    if (copy?.form === "n") for (const column of copy.columns) column.isNotNull = true;
  }
}

export function dropConstraint(
  { name, behavior }: AlterTableCmd,
  { table, tables }: CommandScope,
  forecast: Forecast,
): void {
  const constraint = table.constraint(name);
  if (table.isPartitioned) forecast.lock(table.family, "AccessExclusiveLock");
  if (!constraint) return;
  const isInherited = /[cn]/.test(constraint.form) && constraint.isInheritable;
  if (isInherited) forecast.lock([...tables, ...table.children], "AccessExclusiveLock");
  const copies = isInherited ? tables.flatMap((each) => each.constraint(name) ?? []) : [constraint];
  for (const { form, columns } of copies) if (form === "n") for (const column of columns) column.isNotNull = false;
  dropObjects(copies, behavior === "DROP_CASCADE", forecast);
}
