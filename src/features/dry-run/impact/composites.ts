// Composite types, and the row types of tables: where their values are stored.
import type { AlterTableCmd, AlterTableType } from "libpg-query";
import type { Forecast } from "./forecast.ts";
import { DataType, only, SchemaColumn, type SchemaObject, SchemaRelation } from "./objects.ts";

/** A table's row type depends on it, and a composite type's relation on the type. */
const rowTypeOf = ({ name, schema, dependents, dependencies }: SchemaRelation): DataType | undefined =>
  only(DataType, [...dependents.keys(), ...dependencies]).find((type) => type.name === name && type.schema === schema);

/** The columns that hold its rows as values: also in arrays, domains, ranges and other composites, at any depth. */
function columnsHolding(relation: SchemaRelation): Set<SchemaColumn> {
  const columns = new Set<SchemaColumn>();
  const holders = new Set<SchemaRelation | DataType>([relation]);
  for (const holder of holders) {
    const type = holder instanceof DataType ? holder : rowTypeOf(holder);
    for (const user of type?.dependents.keys() ?? []) {
      // A default or a generated column's expression may only mention the type.
      if (user instanceof DataType && (!user.isDomain || user.base?.type === type)) holders.add(user);
      if (!(user instanceof SchemaColumn) || user.declared?.type !== type) continue;
      columns.add(user);
      holders.add(user.table);
    }
  }
  return columns;
}

/** A dropped attribute or column goes from every stored value of its row type, though PostgreSQL locks none of those tables. */
export function loseAttribute(attribute: SchemaColumn, doomed: ReadonlySet<SchemaObject>, forecast: Forecast): void {
  if (attribute.isNew) return;
  const { model } = forecast;
  const columns = columnsHolding(attribute.table);
  for (const column of columns) {
    const { table, name, isNew, generated } = column;
    const isInherited = [...table.parents].some((parent) => columns.has(parent.column(name) as SchemaColumn));
    if (isNew || generated || isInherited || doomed.has(column) || doomed.has(table)) continue;
    forecast.lose(`attribute ${model.fullName(attribute)} in ${model.describe(column)}`, table.family);
    forecast.work(table.family, "instant");
  }
}

/** PostgreSQL converts no value of a row type that a table stores. See find_composite_type_dependencies. */
export function refuseStoredRowType(relation: SchemaRelation, forecast: Forecast): void {
  const column = [...columnsHolding(relation)].find(({ table }) => /[rpm]/.test(table.form));
  if (!column) return;
  const user = `column "${column.table.name}.${column.name}"`;
  const message =
    relation.form === "c"
      ? `cannot alter type "${relation.name}" because ${user} uses it`
      : `cannot alter table "${relation.name}" because ${user} uses its row type`;
  forecast.fail([relation, column], "0A000", message);
}

/** The commands that reach a typed table through its type, and how each is refused on the table itself. */
const OF_THE_TYPE_ONLY: Partial<Record<AlterTableType, string>> = {
  AT_AddColumn: "cannot add column to typed table",
  AT_DropColumn: "cannot drop column from typed table",
  AT_AlterColumnType: "cannot alter column type of typed table",
};

/** The tables made `OF` a composite type, to which a command on it applies too. See find_typed_table_dependencies. */
export function typedTablesFor(
  { subtype, behavior }: AlterTableCmd,
  composite: SchemaRelation,
  forecast: Forecast,
): SchemaRelation[] {
  const refusal = subtype && OF_THE_TYPE_ONLY[subtype];
  if (refusal && composite.ofType)
    forecast.fail([composite], "42809", refusal, { hint: "Alter its type, with CASCADE." });
  if (composite.form !== "c" || !refusal) return [];
  const type = rowTypeOf(composite);
  const tables = only(SchemaRelation, type?.dependents.keys() ?? []).filter(({ ofType }) => ofType === type);
  if (behavior === "DROP_CASCADE" || !tables[0]) return tables;
  const message = `cannot alter type "${composite.name}" because it is the type of a typed table`;
  forecast.fail([composite, tables[0]], "2BP01", message, { hint: "Add CASCADE to alter the typed tables too." });
  return [];
}

export function setTableType(table: SchemaRelation, type: DataType | undefined): void {
  if (table.ofType) table.release([table.ofType]);
  table.ofType = type;
  table.dependOn([type]);
}
