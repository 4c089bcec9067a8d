// The rule for each kind of statement. A kind that has none, and isn't known to touch no table, is `unknown`.
import type { AlterSeqStmt, Node, RenameStmt, VacuumStmt } from "libpg-query";
import { LOCK_MODES, type LockMode } from "../../../sql/locks.ts";
import { as, kindOf, type NodeKind, type NodeOf, textOf } from "../../../sql/parser.ts";
import { nameOf, nameParts, nodeFields, optionOf } from "../names.ts";
import { firstSelectOf } from "../subjects.ts";
import { alterRelation } from "./alter-table.ts";
import { createFromQuery, createTable, createView, newRelation } from "./create-table.ts";
import { alterDomain, alterEnum, createDomain, newType, refuseFreshLabels } from "./data-types.ts";
import { dropStatement, objectNamed } from "./drops.ts";
import { columnsIn, tablesNamedIn } from "./expressions.ts";
import type { Forecast } from "./forecast.ts";
import { createIndex } from "./indexes.ts";
import { cluster, reindex } from "./maintenance.ts";
import {
  DataType,
  only,
  SchemaConstraint,
  SchemaIndex,
  SchemaObject,
  SchemaRelation,
  SchemaTrigger,
  StoredRoutine,
} from "./objects.ts";
import { dependenciesOf, lockQuery, runRows, sourcesOfView } from "./queries.ts";
import { createRoutine, runBlock } from "./routines.ts";
import { truncate } from "./row-removal.ts";

const TOUCHES_NO_TABLE =
  /^(Grant(Role)?|(Create|Alter|Drop)Role|AlterRoleSet|AlterDefaultPrivileges|AlterOwner|AlterDatabase(Set)?|Create(Extension|Am|Conversion|PLang|OpClass|OpFamily)|(Create|Alter)(EventTrig|Fdw|ForeignServer|UserMapping)|DropUserMapping|Define|AlterStats|AlterTS\w+|AlterSystem|(Create|Drop)(db|TableSpace))Stmt$/;

/** They neither change the schema nor write rows. */
export const isIncidental = (statement: Node): boolean =>
  /^(Transaction|Variable(Set|Show)|Explain|Notify|Listen|Unlisten|Prepare|Deallocate|Discard|ConstraintsSet|Fetch|ClosePortal|DeclareCursor|CheckPoint|Load)Stmt$/.test(
    kindOf(statement),
  );

export const isAboutRows = (statement: Node): boolean =>
  /^(Select|Insert|Update|Delete|Merge|Copy|Call|Execute)Stmt$/.test(kindOf(statement)) &&
  !firstSelectOf(statement)?.intoClause;

export function applyRules(forecast: Forecast): void {
  const { statement } = forecast;
  const rule = STATEMENT_RULES[kindOf(statement)] as StatementRule<NodeKind> | undefined;
  refuseFreshLabels(statement, forecast);
  if (isAboutRows(statement)) runRows(statement, forecast);
  else if (rule) rule(nodeFields(statement) as never, forecast);
  else if (!TOUCHES_NO_TABLE.test(kindOf(statement))) forecast.giveUp();
}

type StatementRule<Kind extends NodeKind> = (fields: NodeOf<Kind>, forecast: Forecast) => void;

function loseTrack(_fields: unknown, forecast: Forecast): void {
  forecast.giveUp();
  forecast.model.isStale = true;
}

/** Locks the table that a statement is about, and returns it. */
function lockedTable(name: unknown, mode: LockMode, forecast: Forecast): SchemaRelation | undefined {
  const table = forecast.model.relation(name);
  if (!table) forecast.giveUp();
  forecast.lock([table], mode);
  return table;
}

const lockPublished = (tree: object, forecast: Forecast): void =>
  forecast.lock(
    tablesNamedIn(tree).map((name) => forecast.model.relation(name)),
    "ShareUpdateExclusiveLock",
  );

const STATEMENT_RULES: { readonly [Kind in NodeKind]?: StatementRule<Kind> } = {
  AlterTableStmt: alterRelation,
  CreateStmt: createTable,
  IndexStmt: createIndex,
  ReindexStmt: reindex,
  ViewStmt: createView,
  DropStmt: dropStatement,
  TruncateStmt: truncate,
  RenameStmt: renameObject,
  VacuumStmt: vacuum,
  AlterEnumStmt: alterEnum,
  CreateDomainStmt: createDomain,
  AlterDomainStmt: alterDomain,
  CreateFunctionStmt: createRoutine,
  CreatePublicationStmt: lockPublished,
  AlterPublicationStmt: lockPublished,
  DropOwnedStmt: loseTrack,
  AlterExtensionStmt: loseTrack,
  DoStmt: ({ args }, forecast) => runBlock(args, forecast),
  CreateEnumStmt: ({ typeName }, forecast) => void newType(typeName, "E", forecast),
  CreateRangeStmt: ({ typeName, params }, forecast) =>
    void newType(typeName, "R", forecast).dependOn([forecast.model.type(optionOf(params, "subtype"))]),
  CreateForeignTableStmt: ({ base = {} }, forecast) => createTable(base, forecast, "f"),
  CompositeTypeStmt({ typevar, coldeflist }, forecast) {
    createTable({ relation: typevar, tableElts: coldeflist }, forecast, "c");
    forecast.model.relation(typevar)?.dependOn([forecast.model.type(typevar)], "auto");
  },
  CreateCastStmt({ sourcetype, targettype, func, inout, context }, { model }) {
    const [source, target] = [model.declared(sourcetype), model.declared(targettype)];
    if (source?.isArray || target?.isArray) model.isStale = true;
    else if (target)
      source?.type.casts.set(target.type, {
        context: context === "COERCION_EXPLICIT" ? "e" : "a",
        method: func || inout ? "f" : "b",
      });
  },
  CreateSchemaStmt: ({ schemaElts }, forecast) => schemaElts && forecast.giveUp(),
  CreateTableAsStmt: ({ into = {}, query = {} as Node, objtype, if_not_exists }, forecast) =>
    createFromQuery(into, query, objtype === "OBJECT_MATVIEW" ? "m" : "r", if_not_exists, forecast),
  SelectStmt: (_fields, forecast) =>
    createFromQuery(firstSelectOf(forecast.statement)?.intoClause ?? {}, forecast.statement, "r", false, forecast),
  CreateSeqStmt: ({ sequence, options, if_not_exists }, forecast) =>
    ownSequence(newRelation(sequence, "S", if_not_exists, forecast), options, forecast),
  AlterSeqStmt({ sequence, options }, forecast) {
    const relation = forecast.model.relation(sequence);
    forecast.lock([relation], "ShareRowExclusiveLock");
    ownSequence(relation, options, forecast);
  },
  AlterFunctionStmt({ func, actions }, { model }) {
    const routine = objectNamed("OBJECT_FUNCTION", { ObjectWithArgs: func }, model);
    const volatility = textOf(optionOf(actions, "volatility"));
    if (routine instanceof StoredRoutine)
      Object.assign(
        routine,
        { inlinable: routine.inlinable && "" },
        volatility && { isVolatile: volatility === "volatile" },
      );
  },
  AlterObjectSchemaStmt({ objectType = "", relation, object, newschema }, forecast) {
    const moved = objectNamed(objectType, relation ?? object, forecast.model);
    if (!moved) return;
    if (!(moved instanceof DataType)) forecast.retire(moved, "moves");
    const [table] = only(SchemaRelation, [moved]);
    const along = table
      ? [
          ...table.indexes,
          ...table.columns.flatMap(({ sequences }) => sequences),
          ...only(DataType, table.dependents.keys()),
        ]
      : [];
    forecast.lock(only(SchemaRelation, [moved, ...along]), "AccessExclusiveLock");
    for (const each of [moved, ...along]) each.schema = newschema;
  },
  CommentStmt({ objtype = "", object }, forecast) {
    const subject = objectNamed(objtype, object, forecast.model);
    if (subject instanceof SchemaRelation || subject?.kind === "column")
      forecast.lock([subject.table ?? (subject as SchemaRelation)], "ShareUpdateExclusiveLock");
    else if (subject && !subject.schema) forecast.lock([subject.table], "AccessShareLock");
    // We don't hold the columns of a new view.
    else if (objtype === "OBJECT_COLUMN")
      lockedTable(nameParts(object).slice(0, -1), "ShareUpdateExclusiveLock", forecast);
  },
  CreateTrigStmt({ relation, trigname = "", funcname, row, columns, whenClause, constrrel }, forecast) {
    const { model } = forecast;
    const table = lockedTable(relation, "ShareRowExclusiveLock", forecast);
    if (constrrel) lockedTable(constrrel, "AccessShareLock", forecast);
    for (const each of table ? (row ? table.withPartitions : [table]) : []) {
      forecast.lock([each], "ShareRowExclusiveLock");
      const replaced = each.part("trigger", trigname);
      if (replaced) model.remove(replaced);
      const used = [...nameParts(columns).map((name) => each.column(name)), ...columnsIn(whenClause, each)];
      const routine = model.routines(funcname).find(({ takes }) => takes.length === 0);
      Object.assign(new SchemaTrigger(trigname, each), { isForEachRow: row === true }).dependOn([routine, ...used]);
    }
  },
  CreatePolicyStmt: ({ table, policy_name, qual, with_check }, forecast) =>
    define("policy", policy_name, table, [qual, with_check], forecast),
  AlterPolicyStmt: ({ table, policy_name, qual, with_check }, forecast) =>
    define("policy", policy_name, table, [qual, with_check], forecast),
  RuleStmt: ({ relation, rulename, actions = [] }, forecast) => define("rule", rulename, relation, actions, forecast),
  CreateStatsStmt({ defnames, relations = [], exprs = [] }, forecast) {
    const table = lockedTable(relations[0], "ShareUpdateExclusiveLock", forecast);
    if (!table || !defnames) return;
    const statistics = new SchemaObject(
      "statistics object",
      nameOf("relation", defnames).name,
      forecast.model.homeOf(defnames),
      table,
    );
    forecast.model.add(statistics).dependOn(
      exprs.map((node) => table.column(as("StatsElem", node)?.name)),
      "auto",
    );
  },
  LockStmt({ relations = [], mode = LOCK_MODES.length }, forecast) {
    const locked = relations.flatMap((name) =>
      as("RangeVar", name)?.inh ? lockQuery(name, "planned", forecast) : [forecast.model.relation(name)],
    );
    forecast.lock(locked, LOCK_MODES[mode - 1] as LockMode);
  },
  ClusterStmt: cluster,
  RefreshMatViewStmt({ relation, concurrent, skipData }, forecast) {
    const view = lockedTable(relation, concurrent ? "ExclusiveLock" : "AccessExclusiveLock", forecast);
    if (!view) return;
    forecast.work([view], concurrent ? "scan" : "rewrite");
    const sources = skipData
      ? []
      : sourcesOfView(view).map(({ schema, name }) => ({ schemaname: schema, relname: name }));
    forecast.work(lockQuery(sources, "planned", forecast), "scan");
  },
};

function define(
  kind: string,
  name: string | undefined,
  on: unknown,
  code: readonly (Node | undefined)[],
  forecast: Forecast,
): void {
  const { model } = forecast;
  const table = lockedTable(on, "AccessExclusiveLock", forecast);
  lockQuery(code, "parsed", forecast);
  if (table)
    model
      .addPart(kind, name ?? "", table)
      .dependOn(dependenciesOf(code, model, table).filter((each) => each !== table));
}

function ownSequence(sequence: SchemaRelation | undefined, options: AlterSeqStmt["options"], forecast: Forecast): void {
  const owner = nameParts(optionOf(options, "owned_by"));
  if (!sequence || owner.length === 0) return;
  const table = forecast.model.relation(owner.slice(0, -1));
  forecast.lock([table], "AccessShareLock");
  sequence.release();
  sequence.dependOn([table?.column(owner.at(-1))], "auto");
}

function vacuum({ rels, options = [], is_vacuumcmd }: VacuumStmt, forecast: Forecast): void {
  const full = options.map((node) => as("DefElem", node)).find((option) => option?.defname === "full");
  const isFull = full !== undefined && !/^(false|off|0)$/i.test(textOf(full.arg) ?? "");
  if (!rels) forecast.giveUp();
  const tables = tablesNamedIn(rels ?? []).flatMap((name) => forecast.model.relation(name)?.withPartitions ?? []);
  forecast.lock(tables, isFull ? "AccessExclusiveLock" : "ShareUpdateExclusiveLock");
  // ANALYZE reads only a sample.
  if (is_vacuumcmd) forecast.work(tables, isFull ? "rewrite" : "scan");
}

function renameObject(
  { renameType = "OBJECT_TABLE", relation, object, subname, newname = "", behavior }: RenameStmt,
  forecast: Forecast,
): void {
  const { model } = forecast;
  if (renameType === "OBJECT_SCHEMA") {
    const contents = model.objects.filter(({ schema }) => schema === subname);
    if (contents.some(({ isNew }) => !isNew))
      forecast.retired.push({ name: subname ?? "", what: `renames schema ${subname}` });
    for (const each of contents) each.schema = newname;
    return;
  }
  // It reaches the tables of that type.
  if (behavior === "DROP_CASCADE") loseTrack(undefined, forecast);
  const subject = objectNamed(renameType, [relation ?? object, subname], model);
  // ALTER TABLE may rename an index too, and then locks it as it would a table.
  if (subject instanceof SchemaIndex)
    forecast.lock([subject], renameType === "OBJECT_INDEX" ? "ShareUpdateExclusiveLock" : "AccessExclusiveLock");
  else if (relation) forecast.lock([model.relation(relation)], "AccessExclusiveLock");
  if (!subject) return;
  if (/^(table|view|materialized view|foreign table|column|function)$/.test(subject.kind))
    forecast.retire(subject, "renames");
  const { table, kind, name } = subject;
  const isInherited =
    kind === "column" || (subject instanceof SchemaConstraint && /[cn]/.test(subject.form) && subject.isInheritable);
  const heirs =
    (isInherited ? table?.family : kind === "trigger" && forecast.major >= 15 ? table?.withPartitions : []) ?? [];
  forecast.lock(heirs, "AccessExclusiveLock");
  // A key and its index share one name, as a table and its row type do.
  const twins = [...subject.dependents.keys(), ...subject.dependencies].filter(
    (each) =>
      each.name === name &&
      /^(index|constraint|type|composite type|default value)$/.test(each.kind) &&
      each.table === table,
  );
  forecast.lock(only(SchemaRelation, twins), "AccessExclusiveLock");
  for (const each of new Set([subject, ...twins, ...heirs.flatMap((heir) => heir.part(kind, name) ?? [])]))
    model.rename(each, newname);
}
