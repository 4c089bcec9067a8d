// The objects, and the parts of objects, that a statement needs to find.
import type { AlterTableCmd, Node } from "libpg-query";
import { isRecentKeyword } from "../../sql/keywords.ts";
import { wholeName } from "../../sql/names.ts";
import { as, kindOf, nodesOf } from "../../sql/parser.ts";
import {
  type NodeFields,
  nameOf,
  nameParts,
  nodeFields,
  type ObjectKind,
  type ObjectName,
  optionOf,
  type Part,
  type Reference,
} from "./names.ts";
import { commandsOf, dropsPart } from "./subjects.ts";

/** The fields that name an object, in whichever node they stand. */
const NAMING_FIELDS: Readonly<Record<string, ObjectKind>> = {
  relname: "relation",
  names: "type",
  funcname: "function",
  rolename: "role",
  newschema: "schema",
  extname: "extension",
  collname: "collation",
  collation: "collation",
  accessMethod: "access method",
  access_method: "access method",
  opclass: "operator class",
  pubname: "publication",
  servername: "server",
  tablespacename: "tablespace",
  tableSpace: "tablespace",
  dbname: "database",
};

/** The options, of functions, types, aggregates and operators among others, that name objects. */
const NAMING_OPTIONS: readonly (readonly [RegExp, ObjectKind])[] = [
  [/^(subtype|m?stype|(left|right)arg|like|element)$/, "type"],
  [/^(\w+func|function|procedure|input|output|canonical|subtype_diff)$/, "function"],
  [/^language$/, "language"],
  [/^schemas?$/, "schema"],
];

const TAKES_NAMING_OPTIONS = /^(Define|Create(Function|Range|Extension)|AlterDefaultPrivileges)Stmt$/;

/** The fields that list columns of their statement's own table. */
const COLUMN_LISTS = [
  ...["cols", "targetList", "indexParams", "indexIncludingParams", "indexElems", "partParams", "exprs"],
  ...["keys", "including", "fk_attrs", "fk_del_set_cols", "columns", "va_cols", "attlist", "exclusions"],
];

/** Where such lists can stand below the node that names the table. */
const SAME_TABLE = [
  ...["onConflictClause", "infer", "mergeWhenClauses", "MergeWhenClause", "privileges", "AccessPriv", "partspec"],
  ...["tableElts", "cmds", "AlterTableCmd", "def", "ColumnDef", "constraints", "Constraint"],
];

const SERIAL = /^(small|big)?serial[248]?$/;

export function commonTableNames(statement: Node): Set<string | undefined> {
  return new Set([...nodesOf(statement)].map((node) => as("CommonTableExpr", node)?.ctename));
}

/** In the order of the text, as far as the parser tells it. */
export function referencesOf(statement: Node): Reference[] {
  const nodes = [...nodesOf(statement)];
  // An option's bare word parses as a type, and the names in FOR UPDATE OF and SET CONSTRAINTS as relations.
  const lookalikes = new Set<unknown>(
    nodes.flatMap((node) => [
      as("TypeName", as("DefElem", node)?.arg),
      ...(as("LockingClause", node)?.lockedRels ?? as("ConstraintsSetStmt", node)?.constraints ?? []).map(nodeFields),
    ]),
  );
  const commonTables = commonTableNames(statement);
  const isReal = ({ kind, schema, name }: ObjectName): boolean => {
    if (schema !== undefined) return true;
    if (kind === "relation") return !commonTables.has(name);
    return kind === "type" ? !SERIAL.test(name) : kind !== "function" || !isRecentKeyword(name);
  };

  const found = (nodes as NodeFields[])
    .filter((node) => !lookalikes.has(node))
    .flatMap((node) => [...objectsNamedBy(node).filter(isReal), ...columnsListedBy(node)]);
  const constants = nodes
    .flatMap((node) => relationInConstant(node) ?? [])
    .filter(({ name }) => !(name.endsWith("_seq") && nodes.some(makesSequence)));
  const place = (reference: Reference): number => reference.part?.location ?? reference.location ?? 0;
  return [...found, ...constants, ...particularsOf(statement)].sort((a, b) => place(a) - place(b));
}

/** As in `'orders'::regclass` and `nextval('orders_id_seq')`. */
export function relationInConstant(node: Node | undefined): ObjectName | undefined {
  const [cast, call] = [as("TypeCast", node), as("FuncCall", node)];
  const takesRelation = cast
    ? nameOf("type", cast.typeName).name === "regclass"
    : call && /^((next|curr|set)val|pg_get_serial_sequence)$/.test(nameOf("function", call.funcname).name);
  const { sval, location } = (takesRelation && as("A_Const", cast?.arg ?? call?.args?.[0])) || {};
  const pieces = sval?.sval && wholeName(sval.sval);
  return pieces ? { ...nameOf("relation", pieces), location } : undefined;
}

function makesSequence(node: Node): boolean {
  const type = nameParts(as("ColumnDef", node)?.typeName).join();
  return SERIAL.test(type) || as("Constraint", node)?.contype === "CONSTR_IDENTITY";
}

function objectsNamedBy(node: NodeFields): Reference[] {
  const location = node.location as number | undefined;
  if (node.pct_type) return [{ ...columnNamedBy(node.names), location }];
  return Object.keys(node).flatMap((field) => {
    const kind = NAMING_FIELDS[field];
    return kind ? [{ ...nameOf(kind, field === "relname" ? node : node[field]), location }] : [];
  });
}

/** From `table.column`. */
export function columnNamedBy(value: unknown): Reference {
  const pieces = nameParts(value);
  return { ...nameOf("relation", pieces.slice(0, -1)), part: { kind: "column", name: pieces.at(-1) ?? "" } };
}

function columnsListedBy(node: NodeFields): Reference[] {
  const of = (table: unknown, parts: readonly Part[]): Reference[] =>
    parts.map((part) => ({ ...nameOf("relation", table), part }));
  if (node.pktable) return of(node.pktable, columnsIn(node.pk_attrs));
  const tables = node.relation ? [node.relation] : ((node.relations ?? node.objects ?? []) as unknown[]);
  return tables.flatMap((table) => of(table, ownColumnsIn(node)));
}

function ownColumnsIn(value: unknown): Part[] {
  if (Array.isArray(value)) return value.flatMap(ownColumnsIn);
  const node = value as NodeFields | undefined;
  if (!node) return [];
  return [
    ...COLUMN_LISTS.flatMap((field) => columnsIn(node[field])),
    ...SAME_TABLE.flatMap((field) => ownColumnsIn(node[field])),
  ];
}

function columnsIn(list: unknown): Part[] {
  return ((list ?? []) as Node[]).flatMap((item) => {
    // An exclusion pairs a column with its operator.
    const { name, sval, location } = nodeFields(as("List", item)?.items?.[0] ?? item) as {
      name?: string;
      sval?: string;
      location?: number;
    };
    const column = name ?? sval;
    return column ? [{ kind: "column", name: column, location }] : [];
  });
}

/** The part of its table that a command of ALTER TABLE names. */
export function partNamedBy({ subtype, name, def }: AlterTableCmd): Part | undefined {
  const constraint = as("ATAlterConstraint", def)?.conname;
  if (constraint) return { kind: "constraint", name: constraint };
  if (!name || !subtype || /TableSpace|AccessMethod|ClusterOn/.test(subtype)) return undefined;
  if (subtype.endsWith("Constraint")) return { kind: "constraint", name };
  return { kind: subtype.endsWith("Trig") ? "trigger" : subtype.endsWith("Rule") ? "rule" : "column", name };
}

/** The index that a command of ALTER TABLE names. */
function indexNamedBy({ subtype, name, def }: AlterTableCmd): string | undefined {
  return subtype === "AT_ClusterOn" ? name : (as("Constraint", def)?.indexname ?? as("ReplicaIdentityStmt", def)?.name);
}

/** Names that only one kind of statement has, in a place of its own. */
function particularsOf(statement: Node): Reference[] {
  const fields = nodeFields(statement);
  const partOf = (kind: ObjectKind, holder: unknown, part: Partial<Part> | undefined): Reference[] =>
    part?.name ? [{ ...nameOf(kind, holder), part: part as Part }] : [];
  const each = (kind: ObjectKind, value: unknown): ObjectName[] => nameParts(value).map((name) => ({ kind, name }));

  const commands = commandsOf(statement).filter((command) => !(command.missing_ok && dropsPart(command)));
  const label = as("AlterEnumStmt", statement);
  const domain = as("AlterDomainStmt", statement);
  // A key that the statement adds brings its own index.
  const added = commands
    .map(({ def }) => as("Constraint", def))
    .map((key) => (key?.indexname ? undefined : key?.conname));
  const indexes = nameParts([commands.map(indexNamedBy), as("ClusterStmt", statement)?.indexname]).filter(
    (name) => !added.includes(name),
  );
  const conflict = as("InsertStmt", statement)?.onConflictClause?.infer;
  const sequence = (as("CreateSeqStmt", statement) ?? as("AlterSeqStmt", statement))?.options;
  const [owner, width] = [optionOf(sequence, "owned_by"), optionOf(sequence, "as")];
  return [
    ...commands.flatMap((command) => partOf("relation", fields.relation, partNamedBy(command))),
    ...partOf("type", label?.typeName, { kind: "enum label", name: label?.oldVal ?? label?.newValNeighbor }),
    ...partOf("type", domain?.typeName, { kind: "constraint", name: domain?.missing_ok ? undefined : domain?.name }),
    ...partOf("relation", fields.table, { kind: "policy", name: as("AlterPolicyStmt", statement)?.policy_name }),
    ...partOf("relation", fields.relation, { kind: "constraint", name: conflict?.conname }),
    ...(width ? [nameOf("type", width)] : []),
    ...(nameParts(owner).length > 1 ? [columnNamedBy(owner)] : []),
    ...each(
      "role",
      as("GrantRoleStmt", statement)?.granted_roles?.map((role) => nodeFields(role).priv_name),
    ),
    ...indexes.map(
      (name): ObjectName => ({ kind: "relation", schema: nameOf("relation", fields.relation).schema, name }),
    ),
    ...optionsNamedBy(statement),
    ...each("available extension", as("CreateExtensionStmt", statement)?.extname),
  ];
}

function optionsNamedBy(statement: Node): ObjectName[] {
  // A text search dictionary's `language` is one that people speak.
  if (!TAKES_NAMING_OPTIONS.test(kindOf(statement)) || as("DefineStmt", statement)?.kind === "OBJECT_TSDICTIONARY")
    return [];
  const { options, definition, params } = nodeFields(statement);
  return ((options ?? definition ?? params ?? []) as Node[]).flatMap((node) => {
    const { defname = "", arg } = as("DefElem", node) ?? {};
    const kind = NAMING_OPTIONS.find(([names]) => names.test(defname))?.[1];
    const values = defname === "schemas" ? nameParts(arg) : [arg];
    return kind ? values.map((value) => nameOf(kind, value)) : [];
  });
}
