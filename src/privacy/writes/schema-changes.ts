// The statements other than queries and row writes that may run under privacy rules. Any that is not listed is refused.

import type { AlterTableCmd, CopyStmt, CreateStmt, DropStmt, Node, RangeVar, RenameStmt } from "libpg-query";
import { privacyRefused } from "../../protocol/privacy-rules.ts";
import { whyUnsafe } from "../../sql/builtins.ts";
import { callsIn } from "../../sql/calls.ts";
import { tokensOf } from "../../sql/lexer.ts";
import { as, givenName, kindOf, type NodeKind, type NodeOf, nodesOf, textOf } from "../../sql/parser.ts";
import { ruleMatcher } from "../rules.ts";
import { isCommandNumber, whyUncallable } from "../system.ts";
import type { Footprint } from "./footprint.ts";
import { refuseIfCodeUses } from "./fragile-code.ts";
import { insertedPairs, refuseHiddenColumn, tableNamed, writeOf } from "./row-writes.ts";
import { type DefinedTable, levelIn, spoken } from "./surroundings.ts";
import { namesUsed } from "./tokens.ts";

type Fields = Readonly<Record<string, unknown>>;

const refused = (what: string, hint?: string): Error =>
  privacyRefused(`${what} is not available under privacy rules`, hint);

const ONLY_CLEAR = "Name only clear columns of the table itself, without *.";

/** These touch no table's values. */
const HARMLESS: readonly NodeKind[] = ["CreateEnumStmt", "NotifyStmt", "ListenStmt", "UnlistenStmt"];
const ALTERATIONS =
  /^AT_(AddColumn|ColumnDefault|DropNotNull|SetNotNull|DropColumn|AddConstraint|ValidateConstraint|DropConstraint|AlterColumnType|SetStatistics|SetRelOptions|ResetRelOptions|AddIdentity|DropIdentity)$/;
const DROPPED = /^OBJECT_(TABLE|VIEW|MATVIEW|INDEX|SEQUENCE|TYPE|SCHEMA)$/;

export class SchemaChange {
  constructor(
    readonly footprint: Footprint,
    /** Those in which a name without a schema may be created. */
    readonly schemas: readonly string[],
  ) {}

  async admit(statement: Node): Promise<void> {
    const kind = kindOf(statement);
    const judge = this.#judges[kind] as ((fields: unknown) => Promise<unknown> | undefined) | undefined;
    if (!judge && !HARMLESS.includes(kind))
      throw refused(nameOf(kind), kind === "DoStmt" ? "Send its statements as a script." : undefined);
    await judge?.((statement as Fields)[kind]);
    await this.#refuseProbingCalls(statement);
    await refuseIfCodeUses(redefinedBy(statement), this.footprint.surroundings);
  }

  readonly #judges: { readonly [Kind in NodeKind]?: (fields: NodeOf<Kind>) => Promise<unknown> | undefined } = {
    CreateStmt: (create) => this.#createTable(create),
    AlterTableStmt: async ({ relation, cmds = [], objtype }) => {
      if (objtype !== "OBJECT_TABLE") throw refused("this ALTER");
      const table = await this.#table(relation);
      if (table && table.kind !== "r" && table.kind !== "p") throw refused("this ALTER");
      for (const command of cmds)
        await this.#alter(relation as RangeVar, table, as("AlterTableCmd", command) as AlterTableCmd);
    },
    IndexStmt: async ({ relation, indexParams, indexIncludingParams, whereClause }) =>
      refusePrivateIn([indexParams, indexIncludingParams, whereClause], await this.#table(relation), "an index"),
    ViewStmt: async ({ view, query, replace, aliases }) => {
      if (replace) await this.#plainTable(view, "replacing");
      const sources = [...nodesOf(query as Node)].flatMap((node) => as("RangeVar", node) ?? []);
      for (const source of sources) {
        const table = await this.#table(source);
        if (!table?.privacy.isPrivate && !/^(pg_|information_schema$)/.test(table?.schema ?? "")) continue;
        // A read follows views, so one may name the columns that anyone can read.
        if (table?.kind === "v" || !table?.privacy.isPrivate)
          throw refused(`a view of ${spoken(table as DefinedTable)}`, "Make it of the clear columns of tables.");
        refusePrivateIn(query, table, "a view");
      }
      this.refuseRuledOutputs(view as RangeVar, query, aliases);
    },
    // A materialized view keeps its query, as a view does.
    CreateTableAsStmt: ({ objtype, into, query }) =>
      objtype === "OBJECT_MATVIEW"
        ? this.admit({ ViewStmt: { view: into?.rel, query, aliases: into?.colNames } })
        : Promise.reject(refused("CREATE TABLE … AS EXECUTE")),
    RenameStmt: (rename) => this.#rename(rename),
    DropStmt: (drop) => this.#drop(drop),
    TruncateStmt: async ({ relations = [] }) => {
      for (const relation of relations) {
        const table = await this.#table(as("RangeVar", relation));
        if (table) await this.footprint.addOwn(writeOf(table, "truncate", []));
      }
    },
    CopyStmt: (copy) => this.#copyFrom(copy),
    CommentStmt: async ({ objtype, object }) => {
      const parts = as("List", object)?.items ?? [];
      if (!/^OBJECT_(TABLE|VIEW|MATVIEW|COLUMN)$/.test(objtype ?? "")) throw refused("this COMMENT");
      const table = await this.#table(relationOf(objtype === "OBJECT_COLUMN" ? parts.slice(0, -1) : parts));
      if (table && objtype === "OBJECT_COLUMN") refuseHiddenColumn(table, textOf(parts.at(-1)) ?? "");
    },
    VacuumStmt: async ({ rels = [], options = [] }) => {
      if (options.some((option) => as("DefElem", option)?.defname === "verbose")) throw refused("VERBOSE");
      for (const each of rels) {
        const { relation, va_cols } = as("VacuumRelation", each) ?? {};
        refusePrivateIn(va_cols, await this.#table(relation), "an ANALYZE");
      }
    },
    LockStmt: async ({ relations = [] }) => {
      for (const relation of relations) await this.#table(as("RangeVar", relation));
    },
    RefreshMatViewStmt: ({ relation }) => this.#plainTable(relation, "refreshing"),
    CreateSchemaStmt: ({ schemaElts }) =>
      schemaElts ? Promise.reject(refused("CREATE SCHEMA with elements")) : undefined,
    CreateSeqStmt: ({ options = [] }) =>
      options.some((option) => as("DefElem", option)?.defname === "owned_by")
        ? Promise.reject(refused("OWNED BY"))
        : undefined,
    // Renaming a label would show which rows have it, since a pseudonym is made from a value's text.
    AlterEnumStmt: ({ oldVal }) => (oldVal ? Promise.reject(refused("renaming a label")) : undefined),
    CallStmt: ({ funccall }) =>
      [...nodesOf(funccall ?? {})].some((node) => as("SubLink", node))
        ? Promise.reject(refused("a subquery in CALL"))
        : this.footprint.addCalls([], [textOf(funccall?.funcname?.at(-1)) ?? ""]),
  };

  /** A new column that a rule masks would give a pseudonym to any value that is put in it. */
  refuseRuledOutputs(relation: RangeVar, query: Node | undefined, aliases: readonly Node[] = []): void {
    const parts = [...nodesOf([query ?? {}, aliases])] as Fields[];
    const named = parts.flatMap((part) =>
      [part.name, part.sval, part.aliasname, part.colname].filter((each) => typeof each === "string"),
    );
    // PostgreSQL names a column itself if nothing else does, and a star brings names from elsewhere.
    const hasStar = parts.some((part) => "A_Star" in part);
    this.#refuseRuledNames(relation, hasStar ? undefined : [...named, "?column?", "column1", "case", "array", "row"]);
  }

  /** `columns` is undefined if they may have any name. */
  #refuseRuledNames({ schemaname, relname = "" }: RangeVar, columns: readonly string[] | undefined): void {
    const { rules } = this.footprint.surroundings.privacy;
    const lastParts = [
      ...(rules.mask_columns ?? []),
      ...(rules.lookup_columns ?? []),
      ...(rules.hide_columns ?? []),
      ...(rules.added_masks ?? []),
    ].map((pattern) => pattern.slice(pattern.lastIndexOf(".") + 1).replaceAll('"', ""));
    const schemas = schemaname ? [schemaname] : this.schemas;
    const matcher = ruleMatcher(rules);
    const isRuled = (schema: string): boolean =>
      matcher.hidesTable(schema, relname) ||
      (columns ?? lastParts).some((column) => matcher.levelOf(schema, relname, column) !== "clear");
    if (schemas.some(isRuled))
      throw privacyRefused(
        `a privacy rule would cover ${relname}, or a column of it`,
        "Choose other names, and list the columns.",
      );
  }

  async #table(relation: RangeVar | undefined): Promise<DefinedTable | undefined> {
    return relation && tableNamed(relation, this.footprint.surroundings);
  }

  async #plainTable(relation: RangeVar | undefined, doing: string): Promise<DefinedTable | undefined> {
    const table = await this.#table(relation);
    if (table?.privacy.isPrivate) throw refused(`${doing} ${spoken(table)}, which has private data,`);
    return table;
  }

  async #createTable({ relation, tableElts = [], inhRelations = [], ofTypename }: CreateStmt): Promise<void> {
    if (ofTypename) throw refused("CREATE TABLE … OF");
    const sources = [
      ...inhRelations.map((each) => as("RangeVar", each)),
      ...tableElts.map((each) => as("TableLikeClause", each)?.relation),
    ];
    const columns: string[] = [];
    for (const source of sources) {
      const table = await this.#plainTable(source, "a table made from");
      columns.push(...(table?.columns.map(({ name }) => name) ?? []));
    }
    // A default could pass for a random one, and a generated column could be a constant.
    const filled = tableElts.flatMap((each) => {
      const { colname = "", constraints = [] } = as("ColumnDef", each) ?? {};
      const isFilled = constraints.some((one) => /DEFAULT|GENERATED/.test(as("Constraint", one)?.contype ?? ""));
      return isFilled ? colname : [];
    });
    // A child's private columns make its parent's private too.
    this.#refuseRuledNames(relation as RangeVar, [...columns, ...filled]);
    await this.#refusePrivateReferences(tableElts);
  }

  async #alter(
    relation: RangeVar,
    table: DefinedTable | undefined,
    { subtype = "AT_AddColumn", name, def, behavior }: AlterTableCmd,
  ): Promise<void> {
    if (!ALTERATIONS.test(subtype) || behavior === "DROP_CASCADE") throw refused("this kind of ALTER TABLE");
    if (subtype.endsWith("Constraint") && subtype !== "AT_AddConstraint")
      await this.#plainTable(relation, "changing a constraint of");
    const column = as("ColumnDef", def)?.colname;
    if (subtype === "AT_AddColumn")
      this.#refuseRuledNames({ ...relation, schemaname: table?.schema ?? relation.schemaname }, [column ?? ""]);
    if (as("Constraint", def)?.indexname) throw refused("a constraint from an existing index");
    if ([...nodesOf(def ?? {})].some((node) => isCommandNumber(textOf(node))))
      throw refused("a change that involves a system column");
    refusePrivateIn([{ name }, def], table, "a change");
    await this.#refusePrivateReferences([def ?? {}]);
    // Every index, constraint and generated column that has the column is computed again.
    if (table && name && /^AT_(AlterColumnType|DropColumn)$/.test(subtype)) {
      const expressions = [...table.conditions, ...table.columns].map(({ expression }) =>
        namesUsed(tokensOf(expression ?? "")),
      );
      const isTied = expressions.some(
        (names) => names.includes(name) && names.some((each) => levelIn(table, each) !== "clear"),
      );
      // Its foreign keys are checked again too.
      const own = table.keys.filter(({ isOwn, childColumns }) => isOwn && childColumns.includes(name));
      const parents = await this.footprint.surroundings.tables(own.map(({ parent }) => parent));
      const isKey =
        table.keys.some((key) => key.isReferenced && key.parentColumns.includes(name)) ||
        own.some(({ parentColumns }, at) =>
          parentColumns.some((each) => levelIn(parents[at] as DefinedTable, each) !== "clear"),
        );
      if (isTied || isKey) throw refused(`changing ${name}, which a key or a private column depends on,`);
    }
  }

  /** A foreign key tells whether a value is in the column that it refers to. */
  async #refusePrivateReferences(elements: readonly object[]): Promise<void> {
    for (const node of nodesOf(elements)) {
      const { pktable, pk_attrs } = as("Constraint", node) ?? {};
      const table = await this.#table(pktable);
      if (!table?.privacy.isPrivate) continue;
      refusePrivateIn(pk_attrs ?? table.primaryKey.map((name) => ({ name })), table, "a foreign key");
    }
  }

  async #rename({ renameType, relation, subname = "", newname = "" }: RenameStmt): Promise<void> {
    const isColumn = renameType === "OBJECT_COLUMN";
    if (!isColumn && !/^OBJECT_(TABLE|VIEW|MATVIEW)$/.test(renameType ?? "")) throw refused("this RENAME");
    const table = await (isColumn ? this.#table(relation) : this.#plainTable(relation, "renaming"));
    const renamed = { ...relation, schemaname: table?.schema ?? relation?.schemaname };
    if (!isColumn)
      return this.#refuseRuledNames(
        { ...renamed, relname: newname },
        table?.columns.map(({ name }) => name),
      );
    refusePrivateIn([{ name: subname }, { name: newname }], table, "a new name");
    // A rule may name the column in a partition or a child.
    if (table?.hasChildren) await this.#plainTable(relation, "renaming a column of");
    this.#refuseRuledNames(renamed, [newname]);
  }

  async #drop({ removeType = "OBJECT_TABLE", behavior, objects = [] }: DropStmt): Promise<void> {
    if (!DROPPED.test(removeType)) throw refused("this DROP");
    if (behavior === "DROP_CASCADE")
      throw refused("DROP … CASCADE", "Drop what depends on it by name, and leave CASCADE out.");
    for (const parts of objects.flatMap((object) =>
      as("List", object)?.items ? [as("List", object)?.items ?? []] : [],
    )) {
      if (removeType !== "OBJECT_INDEX") await this.#plainTable(relationOf(parts), "dropping");
      else await this.#dropIndex(relationOf(parts));
    }
  }

  async #dropIndex(index: RangeVar): Promise<void> {
    const indexed = await this.footprint.surroundings.indexGivenAs(givenName(index));
    if (indexed?.table.privacy.isHidden) throw refused("dropping this index");
    const names = namesUsed(tokensOf(indexed?.definition ?? ""));
    refusePrivateIn(
      names.map((name) => ({ name })),
      indexed?.table,
      "dropping an index",
    );
  }

  async #copyFrom({ relation, attlist, is_from, filename, whereClause }: CopyStmt): Promise<void> {
    if (!is_from || filename !== undefined) throw refused("COPY with a file or a program on the server");
    const table = await this.#table(relation);
    if (!table) return;
    refusePrivateIn(whereClause, table, "a condition");
    await this.footprint.addOwn(writeOf(table, "insert", insertedPairs(table, attlist, undefined)));
  }

  /** A default, a constraint or an index runs its functions on real rows. */
  async #refuseProbingCalls(statement: Node): Promise<void> {
    const names = callsIn(statement).map(({ name }) => name);
    const opaque = names.find(isOpaque);
    if (opaque) throw refused(`${opaque}() in a definition`);
    // A function can also be called as an operator or a cast.
    const hasExpression = [...nodesOf(statement)].some((node) =>
      /^(A_Expr|TypeCast|ColumnRef|A_Const)$/.test(kindOf(node)),
    );
    const unspelt = hasExpression ? await this.footprint.surroundings.unspeltRoutines() : [];
    await this.footprint.addCalls(unspelt, names);
  }
}

/** The names of the relations and types that the statement makes or drops, or whose columns it changes. */
function redefinedBy(statement: Node): string[] {
  const [altered, renamed] = [as("AlterTableStmt", statement), as("RenameStmt", statement)];
  const changesColumns = altered?.cmds?.some((each) =>
    /^AT_(AddColumn|DropColumn|AlterColumnType)$/.test(as("AlterTableCmd", each)?.subtype ?? "AT_AddColumn"),
  );
  const relations = [
    changesColumns ? altered?.relation : renamed?.relation,
    renamed?.renameType === "OBJECT_COLUMN" ? undefined : { relname: renamed?.newname },
    as("CreateStmt", statement)?.relation ??
      as("ViewStmt", statement)?.view ??
      as("CreateSeqStmt", statement)?.sequence,
    ...(as("DropStmt", statement)?.objects ?? []).map((each) =>
      relationOf(as("List", each)?.items ?? as("TypeName", each)?.names ?? []),
    ),
    relationOf(as("CreateEnumStmt", statement)?.typeName ?? []),
  ];
  return relations.flatMap((relation) => relation?.relname ?? []);
}

/** Whatever its arguments are. */
const isOpaque = (name: string): boolean =>
  name.startsWith("pg_") || Boolean(whyUnsafe(name, 2) ?? whyUncallable(name, 2, undefined));

function relationOf(parts: readonly Node[]): RangeVar {
  return { schemaname: textOf(parts.at(-2)), relname: textOf(parts.at(-1)) };
}

function nameOf(kind: NodeKind): string {
  const words = kind.replace(/Stmt$/, "").replace(/(?<=[a-z])(?=[A-Z])/g, " ");
  return words.replace("Trig", "Trigger").toUpperCase();
}

/** Throws if anything in the tree could stand for a private column of the table, or for its whole row. */
function refusePrivateIn(tree: object | undefined, table: DefinedTable | undefined, what: string): void {
  if (!table?.privacy.isPrivate || !tree) return;
  const parts = [...nodesOf(tree)] as Fields[];
  const rows = [table.name, ...parts.map((part) => part.aliasname)];
  const isWholeRow = (part: Fields): boolean => {
    const path = as("ColumnRef", part as Node)?.fields?.map(textOf) ?? [];
    const last = path.at(-1);
    // After the table's name, what is no column is a function of the row.
    const isCall = rows.includes(path.at(-2) ?? "") && !table.columns.some(({ name }) => name === last);
    return path.length > 0 && (last === undefined || rows.includes(last) || (isCall && path.at(-2) === table.name));
  };
  const names = parts.flatMap((part) => [part.name, part.colname, as("String", part as Node)?.sval]);
  const column = table.columns.find(({ name }) => names.includes(name) && levelIn(table, name) !== "clear");
  if (column) refuseHiddenColumn(table, column.name);
  // Where a row is stored may follow from its private values.
  if (names.includes("tableoid") || names.includes("ctid")) throw refused(`${what} that involves a system column`);
  // A natural join and a list of aliases reach columns without their names.
  if (column || parts.some((part) => isWholeRow(part) || part.isNatural || part.colnames))
    throw refused(
      `${what} that involves ${column ? `${spoken(table)}.${column.name}` : `whole rows of ${spoken(table)}`}`,
      column ? undefined : ONLY_CLEAR,
    );
}
