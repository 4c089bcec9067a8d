import type { AlterTableCmd, ColumnDef, Constraint, Node } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { nameOf, nameParts, optionOf } from "../names.ts";
import { addConstraint, type CommandScope, markNotNull, notNullOf, reachedWhile } from "./constraints.ts";
import { isConstrained } from "./conversions.ts";
import { dropObjects } from "./drops.ts";
import { columnsIn, isNullConstant, isVolatile, objectsUsedBy } from "./expressions.ts";
import { type Forecast, workIf } from "./forecast.ts";
import { generatedName } from "./naming.ts";
import { type DeclaredType, SchemaColumn, SchemaObject, type SchemaRelation } from "./objects.ts";

const SERIALS = new Map(
  Object.entries({
    smallserial: "int2",
    serial2: "int2",
    serial: "int4",
    serial4: "int4",
    bigserial: "int8",
    serial8: "int8",
  }),
);

/** Of extensions that the files may have yet to install. None is a domain. */
const EXTENSION_TYPES = /^(citext|hstore|ltree|cube|vector|halfvec|sparsevec|geometry|geography)$/;

export const constraintsOf = ({ constraints = [] }: ColumnDef): Constraint[] =>
  constraints.map((node, at) => {
    const isUnenforced = as("Constraint", constraints[at + 1])?.contype === "CONSTR_ATTR_NOT_ENFORCED";
    return { ...as("Constraint", node), ...(isUnenforced && { skip_validation: true }) };
  });

const clauseOf = (definition: ColumnDef, type: string): Constraint | undefined =>
  constraintsOf(definition).find(({ contype }) => contype === `CONSTR_${type}`);

const serialTypeOf = ({ typeName }: ColumnDef): string | undefined => SERIALS.get(nameParts(typeName).join("."));

export function setType(column: SchemaColumn, declared: DeclaredType | undefined, { collClause }: ColumnDef): void {
  if (column.declared) column.release([column.declared.type]);
  column.declared = declared;
  column.collation = nameParts(collClause?.collname).at(-1) ?? declared?.type.collation;
  column.dependOn([declared?.type]);
}

/** Everything but its keys and checks, which may name columns that come later. */
export function defineColumn(
  definition: ColumnDef,
  table: SchemaRelation,
  forecast: Forecast,
  isInherited = false,
): SchemaColumn {
  const { model } = forecast;
  const column = table.column(definition.colname) ?? new SchemaColumn(definition.colname ?? "", table);
  const serial = serialTypeOf(definition);
  const typeName = serial
    ? { names: [{ String: { sval: "pg_catalog" } }, { String: { sval: serial } }] }
    : definition.typeName;
  if (typeName) setType(column, model.declared(typeName), definition);
  const identity = clauseOf(definition, "IDENTITY");
  const generated = clauseOf(definition, "GENERATED");
  const notNull = clauseOf(definition, "NOTNULL");
  column.generated ??= generated?.generated_kind;
  if (generated) setExpression(column, generated.raw_expr, forecast);
  if (notNull || serial || identity) markNotNull(column, forecast, notNull?.conname);
  const value = clauseOf(definition, "DEFAULT")?.raw_expr;
  if (value) setDefault(column, value, forecast);
  if (isInherited) return column;
  column.isOwn = !table.partitionOf;
  if (identity) addIdentity(column, identity, forecast);
  if (serial) setDefault(column, { A_Const: {} }, forecast)?.dependOn([addSequence(column, undefined, forecast)]);
  return column;
}

export function addIdentity(column: SchemaColumn, { options }: Constraint, forecast: Forecast): void {
  column.isIdentity = true;
  addSequence(column, nameOf("relation", optionOf(options, "sequence_name")).name || undefined, forecast);
}

function addSequence(column: SchemaColumn, name: string | undefined, forecast: Forecast): SchemaRelation {
  const { model } = forecast;
  const { table } = column;
  const sequence = model.addRelation(name ?? generatedName(table, [column.name], "seq", model), table.schema, "S");
  forecast.lock([sequence], "AccessExclusiveLock");
  return sequence.dependOn([column], "auto");
}

export function setDefault(
  column: SchemaColumn,
  value: Node | undefined,
  { model }: Forecast,
): SchemaObject | undefined {
  if (column.default) model.remove(column.default);
  const cast = as("TypeCast", value);
  const isString = as("A_Const", cast?.arg ?? value)?.sval !== undefined;
  column.defaultType = !isString ? undefined : cast ? model.declared(cast.typeName) : column.declared;
  if (!value || isNullConstant(value)) return undefined;
  const type = column.defaultType?.type;
  return new SchemaObject("default value", column.name, undefined, column.table)
    .dependOn([column], "auto")
    .dependOn([type, ...objectsUsedBy(value, model)]);
}

export function setExpression(column: SchemaColumn, expression: Node | undefined, forecast: Forecast): void {
  column.release(column.dependencies.filter((each) => each !== column.declared?.type));
  column.dependOn(columnsIn(expression, column.table), forecast.major < 15 ? "auto" : "normal");
  column.dependOn(objectsUsedBy(expression, forecast.model));
}

/** See ATExecAddColumn. */
export function addColumn({ def, missing_ok }: AlterTableCmd, scope: CommandScope, forecast: Forecast): void {
  const { table } = scope;
  const definition = as("ColumnDef", def) ?? {};
  if (missing_ok && table.column(definition.colname)) {
    forecast.workIfSure(table, "instant");
    return;
  }
  const tables = reachedWhile(scope, (heir) => !heir.column(definition.colname));
  forecast.lock(tables, "AccessExclusiveLock");
  const lacking = tables.filter((each) => !each.column(definition.colname));
  const [column] = tables.map((each) => defineColumn(definition, each, forecast, each !== table)) as [SchemaColumn];
  const { declared, generated } = column;
  const written = clauseOf(definition, "DEFAULT")?.raw_expr;
  const value = written ?? (declared?.isArray ? undefined : declared?.type.default);
  const isComputed = generated === "s" || column.sequences.length > 0;
  const isNull = !isComputed && !generated && (!value || isNullConstant(value));
  const volatile = value && !generated ? isVolatile(value, forecast.model, forecast.circumstances.parser) : false;

  if (isComputed || isConstrained(declared)) forecast.work(lacking, "rewrite");
  else if (!declared && !EXTENSION_TYPES.test(nameOf("type", definition.typeName).name))
    forecast.work(lacking, "unknown");
  else
    forecast.work(
      lacking,
      workIf(volatile, "rewrite"),
      written && !clauseOf(definition, "NOTNULL")?.conname ? { backfill: column } : undefined,
    );
  if (missing_ok && !forecast.isSureOf(table) && forecast.works.get(table) !== "instant")
    forecast.works.set(table, "unknown");

  const isRequired = column.isNotNull || clauseOf(definition, "PRIMARY") !== undefined;
  if (isRequired && (isNull || generated === "v")) forecast.work(lacking, "scan");
  if (isNull && declared && (isRequired || (declared.type.isNotNull && !declared.isArray)))
    forecast.required.push(column);
  else if (isNull && declared && forecast.isSureOf(table)) forecast.model.blankColumns.add(column);
  // A foreign key on a column that has no default needs no check.
  const isEmpty = !written && !generated && !serialTypeOf(definition);
  forecast.later(() => {
    for (const constraint of constraintsOf(definition)) addConstraint(constraint, scope, forecast, column, isEmpty);
  });
}

export function dropColumn(
  { name, behavior }: AlterTableCmd,
  { table, tables }: CommandScope,
  forecast: Forecast,
): void {
  if (!table.column(name)) return;
  const losesIt = (heir: SchemaRelation): boolean =>
    tables.length > 1 &&
    !heir.column(name)?.isOwn &&
    [...heir.parents].every((parent) => tables.includes(parent) || !parent.column(name));
  const reached = reachedWhile({ table, tables }, losesIt);
  forecast.lock(reached, "AccessExclusiveLock");
  const copies = reached.filter((each) => each === table || losesIt(each)).flatMap((each) => each.column(name) ?? []);
  dropObjects(copies, behavior === "DROP_CASCADE", forecast);
}

export function dropNotNull({ name }: AlterTableCmd, { table, tables }: CommandScope, forecast: Forecast): void {
  const column = table.column(name);
  if (forecast.major < 18 || notNullOf(column))
    forecast.lock([...tables, ...(forecast.major < 18 ? [] : table.children)], "AccessExclusiveLock");
  if (table.partitionOf && (forecast.major < 18 || notNullOf(column)))
    forecast.lock([table.partitionOf], "AccessShareLock");
  if (table.constraints.some(({ form, columns }) => form === "p" && columns.includes(column as SchemaColumn))) {
    forecast.fail([table], "42P16", `column "${name}" is in a primary key`);
  }
  for (const each of tables.flatMap((member) => member.column(name) ?? [])) {
    each.isNotNull = false;
    const constraint = notNullOf(each);
    if (constraint) forecast.model.remove(constraint);
  }
}
