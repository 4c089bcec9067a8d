// What a statement creates, and what it is about: the objects of a DROP, the table of an ALTER.
import type { AlterTableCmd, CreateStmt, Node, SelectStmt } from "libpg-query";
import { as, kindOf, type NodeKind } from "../../sql/parser.ts";
import {
  type NodeFields,
  nameOf,
  nameParts,
  nodeFields,
  type ObjectKind,
  type ObjectName,
  optionOf,
  type PartKind,
  type Reference,
} from "./names.ts";

interface Form {
  readonly noun: string;
  readonly relkinds: string;
}

const FORMS: Readonly<Record<string, Form>> = {
  OBJECT_TABLE: { noun: "a table", relkinds: "rp" },
  OBJECT_VIEW: { noun: "a view", relkinds: "v" },
  OBJECT_MATVIEW: { noun: "a materialized view", relkinds: "m" },
  OBJECT_INDEX: { noun: "an index", relkinds: "iI" },
  OBJECT_SEQUENCE: { noun: "a sequence", relkinds: "S" },
  OBJECT_FOREIGN_TABLE: { noun: "a foreign table", relkinds: "f" },
};

const KINDS: Readonly<Record<string, ObjectKind>> = {
  ...Object.fromEntries(Object.keys(FORMS).map((type) => [type, "relation"])),
  OBJECT_TYPE: "type",
  OBJECT_DOMAIN: "type",
  OBJECT_FUNCTION: "function",
  OBJECT_PROCEDURE: "function",
  OBJECT_ROUTINE: "function",
  OBJECT_AGGREGATE: "function",
  OBJECT_SCHEMA: "schema",
  OBJECT_ROLE: "role",
  OBJECT_EXTENSION: "extension",
  OBJECT_LANGUAGE: "language",
  OBJECT_COLLATION: "collation",
  OBJECT_ACCESS_METHOD: "access method",
  OBJECT_STATISTIC_EXT: "statistics object",
  OBJECT_EVENT_TRIGGER: "event trigger",
  OBJECT_PUBLICATION: "publication",
  OBJECT_FOREIGN_SERVER: "server",
  OBJECT_TABLESPACE: "tablespace",
  OBJECT_DATABASE: "database",
};

const PARTS: Readonly<Record<string, PartKind>> = {
  OBJECT_COLUMN: "column",
  OBJECT_ATTRIBUTE: "column",
  OBJECT_TABCONSTRAINT: "constraint",
  OBJECT_DOMCONSTRAINT: "constraint",
  OBJECT_TRIGGER: "trigger",
  OBJECT_POLICY: "policy",
  OBJECT_RULE: "rule",
};

/** For each statement, the kind of its subjects and the field that names them. */
const SUBJECTS: Partial<Record<NodeKind, readonly [ObjectKind, string]>> = {
  AlterTableStmt: ["relation", "relation"],
  AlterSeqStmt: ["relation", "sequence"],
  AlterEnumStmt: ["type", "typeName"],
  AlterDomainStmt: ["type", "typeName"],
  AlterTypeStmt: ["type", "typeName"],
  AlterStatsStmt: ["statistics object", "defnames"],
  AlterEventTrigStmt: ["event trigger", "trigname"],
  DropdbStmt: ["database", "dbname"],
  DropTableSpaceStmt: ["tablespace", "tablespacename"],
};

const CREATIONS: Partial<Record<NodeKind, readonly [ObjectKind, string]>> = {
  CreateSeqStmt: ["relation", "sequence"],
  ViewStmt: ["relation", "view"],
  CompositeTypeStmt: ["relation", "typevar"],
  CreateEnumStmt: ["type", "typeName"],
  CreateRangeStmt: ["type", "typeName"],
  CreateDomainStmt: ["type", "domainname"],
  CreateFunctionStmt: ["function", "funcname"],
  CreateRoleStmt: ["role", "role"],
  CreateExtensionStmt: ["extension", "extname"],
  CreatePLangStmt: ["language", "plname"],
  CreateAmStmt: ["access method", "amname"],
  CreateOpClassStmt: ["operator class", "opclassname"],
  CreateStatsStmt: ["statistics object", "defnames"],
  CreateEventTrigStmt: ["event trigger", "trigname"],
  CreatePublicationStmt: ["publication", "pubname"],
  CreateForeignServerStmt: ["server", "servername"],
  CreateTableSpaceStmt: ["tablespace", "tablespacename"],
  CreatedbStmt: ["database", "dbname"],
};

function objectTypeOf(statement: Node): string | undefined {
  const fields = nodeFields(statement);
  return (fields.removeType ?? fields.renameType ?? fields.objectType ?? fields.objtype) as string | undefined;
}

/** It is about a kind of object, such as an operator or a cast, that the inventory doesn't hold. */
export function isAboutOtherKind(statement: Node): boolean {
  const type = objectTypeOf(statement);
  return type !== undefined && !KINDS[type] && !PARTS[type];
}

/** DROP and COMMENT insist on the right word for a relation. */
export function formWanted(statement: Node): Form | undefined {
  const type = as("DropStmt", statement)?.removeType ?? as("CommentStmt", statement)?.objtype ?? "";
  return FORMS[type];
}

export function subjectsOf(statement: Node): Reference[] {
  const fields = nodeFields(statement);
  const known = SUBJECTS[kindOf(statement)];
  if (known) return [nameOf(known[0], fields[known[1]])];
  const roles = as("DropRoleStmt", statement)?.roles;
  if (roles) return roles.map((role) => nameOf("role", role));

  const type = fields.targtype === "ACL_TARGET_ALL_IN_SCHEMA" ? "OBJECT_SCHEMA" : (objectTypeOf(statement) ?? "");
  const objects = (fields.objects as Node[]) ?? [[fields.relation, fields.object, fields.func, fields.subname]];
  return objects.flatMap((object): Reference[] => {
    const pieces = nameParts(object);
    const [kind, part] = [KINDS[type], PARTS[type]];
    if (pieces.length === 0) return [];
    if (!part) return kind ? [nameOf(kind, pieces)] : [];
    const holder = nameOf(type === "OBJECT_DOMCONSTRAINT" ? "type" : "relation", pieces.slice(0, -1));
    return [{ ...holder, part: { kind: part, name: pieces.at(-1) as string } }];
  });
}

export interface Creation extends ObjectName {
  /** For an index, which goes into its table's schema. */
  readonly table?: ObjectName;
  readonly ifNotExists: boolean;
}

export function creationOf(statement: Node): Creation | undefined {
  const [kind, value] = createdIn(statement);
  if (!value) return undefined;
  const name = nameOf(kind, value);
  const table = as("IndexStmt", statement)?.relation;
  return {
    ...name,
    schema: (value as NodeFields).relpersistence === "t" ? "pg_temp" : name.schema,
    table: table && nameOf("relation", table),
    ifNotExists: (tableOf(statement) ?? nodeFields(statement)).if_not_exists === true,
  };
}

function createdIn(statement: Node): readonly [ObjectKind, unknown] {
  const fields = nodeFields(statement);
  const known = CREATIONS[kindOf(statement)];
  if (known) return [known[0], fields[known[1]]];
  const defined = KINDS[as("DefineStmt", statement)?.kind ?? ""];
  if (defined) return [defined, fields.defnames];
  if ("CreateSchemaStmt" in statement) return ["schema", fields.schemaname ?? fields.authrole];
  const into = firstSelectOf(statement)?.intoClause ?? as("CreateTableAsStmt", statement)?.into;
  return ["relation", into?.rel ?? tableOf(statement)?.relation ?? fields.idxname];
}

/** The type that a C function returns need not exist: that is how a base type is begun. */
export function shellTypeOf(statement: Node): ObjectName | undefined {
  const { options, returnType } = as("CreateFunctionStmt", statement) ?? {};
  const isCompiled = /^(c|internal)$/i.test(nameParts(optionOf(options, "language")).join());
  return isCompiled && returnType ? nameOf("type", returnType) : undefined;
}

export function tableOf(statement: Node): CreateStmt | undefined {
  return as("CreateStmt", statement) ?? as("CreateForeignTableStmt", statement)?.base;
}

export function commandsOf(statement: Node): AlterTableCmd[] {
  return (as("AlterTableStmt", statement)?.cmds ?? []).map((node) => as("AlterTableCmd", node) ?? {});
}

/** PostgreSQL does these first, wherever they stand in their statement. */
export const dropsPart = ({ subtype }: AlterTableCmd): boolean =>
  subtype === "AT_DropColumn" || subtype === "AT_DropConstraint";

/** In a UNION, the first SELECT names the columns. */
export function firstSelectOf(query: Node | undefined): SelectStmt | undefined {
  let select = as("SelectStmt", query);
  while (select?.larg) select = select.larg;
  return select;
}
