// What is wrong with a statement's names, by the inventory alone.
import type { AlterTableCmd, Node } from "libpg-query";
import { as } from "../../sql/parser.ts";
import { qualifiedColumns, SYSTEM_COLUMN, strayNames } from "./columns.ts";
import { type Inventory, type InventoryEntry, partKey } from "./inventory.ts";
import { nameOf, nodeFields, type ObjectName, type Part, type Reference } from "./names.ts";
import type { Knowledge } from "./pending-changes.ts";
import { partNamedBy, referencesOf } from "./references.ts";
import type { StatementOrigin } from "./statement-origin.ts";
import { commandsOf, creationOf, dropsPart, formWanted, shellTypeOf, subjectsOf, tableOf } from "./subjects.ts";
import { partsDefinedBy, sourcesOf } from "./table-changes.ts";

export interface Problem {
  readonly about: ObjectName | Part;
  readonly sqlstate: string;
  readonly message: string;
  /** The statement that may have put it right. */
  readonly unless?: StatementOrigin;
}

const UNDEFINED: Readonly<Record<string, string>> = {
  relation: "42P01",
  column: "42703",
  function: "42883",
  schema: "3F000",
  database: "3D000",
  "enum label": "22023",
  "available extension": "0A000",
};

const DUPLICATE: Readonly<Record<string, string>> = {
  relation: "42P07",
  schema: "42P06",
  type: "42710",
  role: "42710",
  extension: "42710",
};

/** IF EXISTS or IF NOT EXISTS makes PostgreSQL pass over the statement, whatever else it names. */
export function isSkipped(statement: Node, inventory: Inventory): boolean {
  const created = creationOf(statement);
  if (created?.ifNotExists) return !created.table && inventory.occupant(created) !== undefined;
  if (!nodeFields(statement).missing_ok || "AlterDomainStmt" in statement) return false;
  const subjects = "DropStmt" in statement ? [] : subjectsOf(statement);
  return subjects.length === 0 || subjects.some((subject) => !inventory.find(subject));
}

/** The statement without the parts that aren't looked up on their own terms, or that PostgreSQL passes over. */
export function essenceOf(statement: Node, inventory: Inventory): Node {
  // The statements inside CREATE SCHEMA have a search path of their own.
  const schema = as("CreateSchemaStmt", statement);
  if (schema) return { CreateSchemaStmt: { ...schema, schemaElts: [] } };
  const alter = as("AlterTableStmt", statement);
  if (!alter) return statement;
  const table = inventory.find(nameOf("relation", alter.relation));
  const isThere = ({ missing_ok, def }: AlterTableCmd): boolean | undefined =>
    missing_ok && table?.has({ kind: "column", name: as("ColumnDef", def)?.colname ?? "" });
  const needed = commandsOf(statement).filter((command) => !isThere(command));
  return { AlterTableStmt: { ...alter, cmds: needed.map((command) => ({ AlterTableCmd: command })) } };
}

/** Everything that the statement must find. */
export function needsOf(statement: Node): Reference[] {
  const shell = shellTypeOf(statement);
  const references = referencesOf(statement).filter(({ location }) => !shell || location !== shell.location);
  return [...subjectsOf(statement), ...references, ...qualifiedColumns(statement)];
}

export function missingNames(statement: Node, needs: readonly Reference[], knowledge: Knowledge): Problem[] {
  const { inventory, pending } = knowledge;
  const created = creationOf(statement);
  const defined = new Set(partsDefinedBy(statement).map(partKey));
  // What is dropped and added again must have been there.
  for (const command of commandsOf(statement)) {
    if (dropsPart(command) && !command.missing_ok) defined.delete(partKey(partNamedBy(command) as Part));
  }
  const isOwn = ({ kind, name }: ObjectName): boolean => kind === created?.kind && name === created.name;
  const models = sourcesOf(statement, inventory).map(({ source }) => source);
  /** A holder that is missing has been reported. One whose columns are not all known leaves a doubt. */
  const lacking = (
    about: ObjectName | Part,
    holders: readonly (InventoryEntry | undefined)[],
    of?: ObjectName,
  ): Problem[] => {
    if (holders.includes(undefined)) return [];
    const open = holders.find((holder) => holder?.isOpen);
    const problem = absent(about, knowledge, of);
    return [open ? { ...problem, unless: pending.objects.get(open.name) } : problem];
  };

  const problems = needs.flatMap(({ part, ...object }): Problem[] => {
    if (!isOwn(object) && !exists(object, inventory)) return [absent(object, knowledge)];
    if (!part || defined.has(partKey(part)) || mayBeNoColumn(part, inventory)) return [];
    const holders = isOwn(object) && tableOf(statement) ? models : [inventory.find(object)];
    return holders.some((holder) => holder?.has(part)) ? [] : lacking(part, holders, object);
  });
  const named = needs.filter((each) => each.kind === "relation" && (!isOwn(each) || inventory.find(each)));
  const tables = [...new Set([...named.map((table) => inventory.find(table)), ...models])];
  return [...problems, ...strayNames(statement, tables).flatMap((stray) => lacking(stray, tables))];
}

/** Names that are taken, or that belong to another kind of relation, and a new object's missing schema. */
export function nameConflicts(statement: Node, knowledge: Knowledge): Problem[] {
  const { inventory, pending } = knowledge;
  const schema = creationOf(statement)?.schema;
  if (schema && !inventory.hasSchema(schema)) return [absent({ kind: "schema", name: schema }, knowledge)];
  if (!pending.isComplete) return [];
  return [
    ...takenName(statement, inventory),
    ...takenColumns(statement, inventory),
    ...wrongForms(statement, inventory),
  ];
}

function exists(object: ObjectName, inventory: Inventory): boolean {
  if (object.kind === "schema") return inventory.hasSchema(object.name);
  if (inventory.find(object)) return true;
  // `t(x)` can be a cast to the type `t`, and `_t` is the type of its arrays.
  const isTypeLike = object.kind === "function" || object.kind === "type";
  return isTypeLike && inventory.find({ ...object, kind: "type", name: object.name.replace(/^_/, "") }) !== undefined;
}

/** `t.f` is also a way to call `f(t)`. */
function mayBeNoColumn({ kind, name, mayBeCall }: Part, inventory: Inventory): boolean {
  if (kind === "column" && SYSTEM_COLUMN.test(name)) return true;
  const takesRow = ({ kind, schema }: InventoryEntry): boolean =>
    kind === "function" && (schema !== "pg_catalog" || name.includes("json"));
  return mayBeCall === true && inventory.named(name).some(takesRow);
}

function absent(about: ObjectName | Part, { pending }: Knowledge, holder?: ObjectName): Problem {
  const name = "schema" in about && about.schema ? `${about.schema}.${about.name}` : about.name;
  const message =
    about.kind === "available extension"
      ? `extension "${name}" is not available`
      : `${about.kind} "${name}"${holder ? ` of ${holder.kind} "${holder.name}"` : ""} does not exist`;
  return { about, sqlstate: UNDEFINED[about.kind] ?? "42704", message, unless: pending.mayHaveMade(about) };
}

function takenName(statement: Node, inventory: Inventory): Problem[] {
  const about = creationOf(statement);
  const sqlstate = DUPLICATE[about?.kind ?? ""];
  if (!about || !sqlstate || about.ifNotExists || nodeFields(statement).replace) return [];
  // A temporary table may have gone with its transaction, and a base type is created twice.
  if (about.schema === "pg_temp" || "DefineStmt" in statement || !inventory.occupant(about)) return [];
  return [{ about, sqlstate, message: `${about.kind} "${about.name}" already exists` }];
}

function takenColumns(statement: Node, inventory: Inventory): Problem[] {
  const commands = commandsOf(statement);
  const [table] = subjectsOf(statement).map((subject) => inventory.find(subject));
  if (!table || table.isOpen || commands.some(({ subtype }) => subtype === "AT_DropColumn")) return [];
  return partsDefinedBy(commands.filter((command) => !command.missing_ok))
    .filter((part) => part.kind === "column" && table.has(part))
    .map((about) => ({
      about,
      sqlstate: "42701",
      message: `column "${about.name}" of relation "${table.name}" already exists`,
    }));
}

function wrongForms(statement: Node, inventory: Inventory): Problem[] {
  const wanted = formWanted(statement);
  if (!wanted) return [];
  return subjectsOf(statement)
    .filter((subject) => !wanted.relkinds.includes(inventory.find(subject)?.form ?? ""))
    .map((about) => ({ about, sqlstate: "42809", message: `"${about.name}" is not ${wanted.noun}` }));
}
