// What CREATE and ALTER do to relations and their parts.
import type { AlterTableCmd, Node } from "libpg-query";
import { as, kindOf, type NodeKind, nodesOf } from "../../sql/parser.ts";
import { outputColumns } from "./columns.ts";
import type { Editor } from "./editor.ts";
import type { Inventory, InventoryEntry } from "./inventory.ts";
import { nameOf, nameParts, nodeFields, type ObjectName, type Part } from "./names.ts";
import { partNamedBy } from "./references.ts";
import { dropsPart, tableOf } from "./subjects.ts";

const FORMS: Partial<Record<NodeKind, string>> = {
  ViewStmt: "v",
  CreateSeqStmt: "S",
  CompositeTypeStmt: "c",
  CreateForeignTableStmt: "f",
};

const HAS_INDEX = /^CONSTR_(PRIMARY|UNIQUE|EXCLUSION)$/;

/** After these, a statement that uses the column reads and plans as it did. */
const KEEPS_MEANING = /^AT_(ColumnDefault|(Set|Drop)NotNull|Set(Statistics|Storage|Compression|Options)|ResetOptions)$/;

/** The columns and constraints that a piece of DDL defines. */
export function partsDefinedBy(tree: object): Part[] {
  return [...nodesOf(tree)].flatMap((node): Part[] => {
    const column = as("ColumnDef", node)?.colname;
    const constraint = as("Constraint", node)?.conname ?? as("Constraint", node)?.indexname;
    if (column) return [{ kind: "column", name: column }];
    return constraint ? [{ kind: "constraint", name: constraint }] : [];
  });
}

export function createRelation(statement: Node, name: ObjectName, editor: Editor): void {
  const fields = nodeFields(statement);
  const table = tableOf(statement);
  const query = "SelectStmt" in statement ? statement : (fields.query as Node | undefined);
  const given = nameParts(fields.aliases ?? as("CreateTableAsStmt", statement)?.into?.colNames);
  const outputs = query ? outputColumns(query, editor.inventory) : [];
  // A shorter list of names replaces the first few, and we don't know the order of those that `*` gives.
  const columns = given.length > 0 && given.length === outputs.length ? given : [...given, ...outputs];
  const sources = sourcesOf(statement, editor.inventory);

  const form = table?.partspec ? "p" : fields.objtype === "OBJECT_MATVIEW" ? "m" : (FORMS[kindOf(statement)] ?? "r");
  const entry = editor.create(name, form);
  entry.isOpen = form === "S" || columns.includes(undefined) || columns.length > outputs.length;
  for (const column of columns) if (column) editor.addPart(entry, { kind: "column", name: column });
  for (const { source, isParent } of sources) {
    if (!source || source.isOpen) entry.isOpen = true;
    for (const key of source?.parts ?? []) entry.parts.add(key);
    if (isParent) source?.adopt(entry);
  }
  if (!query) addDefinitions(entry, statement, editor);
}

/** The tables and types that a new table takes columns from. */
export function sourcesOf(statement: Node, inventory: Inventory): { source?: InventoryEntry; isParent?: boolean }[] {
  const table = tableOf(statement) ?? {};
  const models = [table.ofTypename, ...(table.tableElts ?? []).map((node) => as("TableLikeClause", node)?.relation)];
  const find = (value: unknown): InventoryEntry | undefined => inventory.find(nameOf("relation", value));
  return [
    ...(table.inhRelations ?? []).map((parent) => ({ source: find(parent), isParent: true })),
    ...models.filter(Boolean).map((model) => ({ source: find(model) })),
  ];
}

export function addDefinitions(holder: InventoryEntry, tree: object, editor: Editor): void {
  for (const part of partsDefinedBy(tree)) editor.addPart(holder, part);
  for (const node of nodesOf(tree)) {
    const { contype = "", conname } = as("Constraint", node) ?? {};
    if (conname && HAS_INDEX.test(contype)) attach(holder, conname, "i", editor);
    const option = as("DefElem", node);
    if (option?.defname === "sequence_name") attach(holder, nameOf("relation", option.arg).name, "S", editor);
  }
}

export function attach(table: InventoryEntry, name: string, form: "i" | "S", editor: Editor): void {
  const entry = editor.create({ kind: "relation", schema: table.schema, name }, form);
  entry.isOpen = true;
  table.adopt(entry);
}

export function alterTable(table: InventoryEntry, commands: readonly AlterTableCmd[], editor: Editor): void {
  for (const command of commands.filter(dropsPart)) {
    const part = partNamedBy(command) as Part;
    editor.dropPart(table, part);
    for (const index of table.children) if (part.kind === "constraint" && index.name === part.name) editor.drop(index);
    if (command.behavior === "DROP_CASCADE") editor.noteUntracked("views lost");
  }
  for (const command of commands.filter((command) => !dropsPart(command))) {
    const { subtype = "", def } = command;
    const other = editor.inventory.find(nameOf("relation", as("PartitionCmd", def)?.name ?? def));
    if (subtype === "AT_AttachPartition" && other) {
      table.adopt(other);
      for (const key of table.parts) other.parts.add(key);
    } else if (subtype.startsWith("AT_DetachPartition") && other) table.children.delete(other);
    else if (subtype === "AT_AddInherit") other?.adopt(table);
    else if (subtype === "AT_DropInherit") other?.children.delete(table);
    else if (/Owner|RowSecurity/.test(subtype)) editor.noteUntracked("privileges");
    editor.reshape(table, KEEPS_MEANING.test(subtype) ? undefined : partNamedBy(command));
    addDefinitions(table, command, editor);
  }
}
