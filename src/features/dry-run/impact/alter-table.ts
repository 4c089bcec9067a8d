// ALTER TABLE, and its forms for indexes, views and sequences. See AlterTableGetLockLevel and ATPrepCmd.
import type { AlterTableCmd, AlterTableStmt, AlterTableType } from "libpg-query";
import { type LockMode, strongestLock } from "../../../sql/locks.ts";
import { as } from "../../../sql/parser.ts";
import { commandsOf } from "../subjects.ts";
import { alterColumnType } from "./column-types.ts";
import { addColumn, addIdentity, dropColumn, dropNotNull, setDefault, setExpression } from "./columns.ts";
import { setTableType, typedTablesFor } from "./composites.ts";
import { addConstraint, type CommandScope, dropConstraint, setNotNull, validateConstraint } from "./constraints.ts";
import { dropObjects } from "./drops.ts";
import { type Forecast, workIf } from "./forecast.ts";
import { keysPointingAt } from "./foreign-keys.ts";
import { only, type SchemaColumn, type SchemaIndex, type SchemaRelation, SchemaTrigger } from "./objects.ts";
import { attachPartition, detachPartition } from "./partitions.ts";

const LIGHT =
  /^AT_(SetStatistics|ClusterOn|DropCluster|(Set|Reset)Options|ValidateConstraint|AttachPartition|DetachPartitionFinalize)$/;
const HEAVY_OPTIONS =
  /^(user_catalog_table|security_(barrier|invoker)|check_option|fastupdate|gin_pending_list_limit|buffering|pages_per_range|autosummarize)$/;
const ON_TRIGGERS = /^AT_(Enable|Disable)\w*Trig/;
/** These lock every heir as they lock the table. */
const RECURSES = /^AT_(ColumnDefault|SetExpression|DropExpression|SetStatistics|SetStorage|AlterColumnType)$/;
/** Drops come first, and then changes of type, new columns, and the rest. */
const PASSES = [
  /^AT_Drop(Column|Constraint|NotNull|Expression|Identity)$/,
  /^AT_AlterColumnType$/,
  /^AT_AddColumn$/,
  /^AT_SetNotNull$/,
  /^/,
];

function modeFor({ subtype, def }: AlterTableCmd): LockMode {
  const type = subtype ?? "";
  if (LIGHT.test(type) || as("PartitionCmd", def)?.concurrent) return "ShareUpdateExclusiveLock";
  if (ON_TRIGGERS.test(type) || as("Constraint", def)?.contype === "CONSTR_FOREIGN") return "ShareRowExclusiveLock";
  const options = /RelOptions$/.test(type) ? as("List", def)?.items : undefined;
  const isLight = options?.every((option) => !HEAVY_OPTIONS.test(as("DefElem", option)?.defname ?? ""));
  return isLight ? "ShareUpdateExclusiveLock" : "AccessExclusiveLock";
}

function passOf({ subtype, def }: AlterTableCmd): number {
  if (subtype === "AT_ColumnDefault" && !def) return 0;
  // A foreign key may refer to a key that the same statement adds.
  if (as("Constraint", def)?.contype === "CONSTR_FOREIGN" || subtype === "AT_ValidateConstraint") return PASSES.length;
  return PASSES.findIndex((pass) => pass.test(subtype ?? ""));
}

export function alterRelation({ relation, missing_ok }: AlterTableStmt, forecast: Forecast): void {
  const commands = commandsOf(forecast.statement);
  const index = forecast.model.index(relation);
  const table = forecast.model.relation(relation);
  if (index && !table) {
    alterIndex(index, commands, forecast);
    return;
  }
  if (!table) {
    if (!missing_ok || !forecast.isSureOf()) forecast.giveUp();
    return;
  }
  const scope = { table, tables: relation?.inh ? table.family : [table] };
  const mode = strongestLock(commands.map(modeFor)) as LockMode;
  forecast.lock([table], mode);
  for (const [place, command] of [...commands.entries()].sort(([, a], [, b]) => passOf(a) - passOf(b))) {
    if (passOf(command) === PASSES.length) forecast.catchUp();
    forecast.command = place;
    const recurses =
      RECURSES.test(command.subtype ?? "") || (command.subtype === "AT_AddConstraint" && forecast.major >= 18);
    if (recurses) forecast.lock(scope.tables, mode);
    const rule = RULES[command.subtype as AlterTableType];
    const typedTables = typedTablesFor(command, table, forecast);
    rule?.(command, scope, forecast);
    for (const typed of typedTables) {
      forecast.lock(recurses ? typed.family : [typed], mode);
      rule?.(command, { table: typed, tables: typed.family }, forecast);
    }
  }
  forecast.catchUp();
  // The statement's one lock level holds for each heir that any of its commands reaches, unless only to index it.
  if (commands.length > 1)
    forecast.lock(
      scope.tables.filter((each) => (forecast.locks.get(each) ?? "ShareLock") !== "ShareLock"),
      mode,
    );
}

function alterIndex(index: SchemaIndex, commands: readonly AlterTableCmd[], forecast: Forecast): void {
  for (const command of commands) {
    forecast.lock([index], modeFor(command));
    if (/SetTableSpace|AttachPartition/.test(command.subtype ?? "")) forecast.giveUp();
    forecast.model.index(as("PartitionCmd", command.def)?.name)?.dependOn([index], "auto");
  }
}

type CommandRule = (command: AlterTableCmd, scope: CommandScope, forecast: Forecast) => void;

const columnsOf = ({ name }: AlterTableCmd, { tables }: CommandScope): SchemaColumn[] =>
  tables.flatMap((table) => table.column(name) ?? []);

const sequencesOf = ({ columns }: SchemaRelation): SchemaRelation[] => columns.flatMap(({ sequences }) => sequences);

const setPersistence =
  (isUnlogged: boolean): CommandRule =>
  (_command, { table }, forecast) => {
    const changes = table.isUnlogged !== isUnlogged;
    forecast.workIfSure(table, workIf(changes, "rewrite"));
    if (changes && forecast.major >= 15) forecast.lock(sequencesOf(table), "AccessExclusiveLock");

    table.isUnlogged = isUnlogged;
  };

const switchTriggers: CommandRule = ({ subtype = "", name }, { table, tables }, forecast) => {
  if (!table.isPartitioned) return;
  const hasKeys =
    subtype.endsWith("All") && (table.constraints.some(({ target }) => target) || keysPointingAt(table).length > 0);
  const hasCopies = only(SchemaTrigger, table.parts).some(
    (trigger) => trigger.isForEachRow && (name ?? trigger.name) === trigger.name,
  );
  if (hasKeys || hasCopies) forecast.lock(tables, "ShareRowExclusiveLock");
};

/** From 17 on, partitions share their parent's identity columns. */
function lockForIdentity({ table, tables }: CommandScope, forecast: Forecast): void {
  if (table.isPartitioned && forecast.major >= 17) forecast.lock(tables, "AccessExclusiveLock");
}

const RULES: { readonly [Type in AlterTableType]?: CommandRule } = {
  AT_AddColumn: addColumn,
  AT_DropColumn: dropColumn,
  AT_AlterColumnType: alterColumnType,
  AT_DropNotNull: dropNotNull,
  AT_ValidateConstraint: validateConstraint,
  AT_DropConstraint: dropConstraint,
  AT_SetLogged: setPersistence(false),
  AT_SetUnLogged: setPersistence(true),
  AT_EnableTrig: switchTriggers,
  AT_EnableAlwaysTrig: switchTriggers,
  AT_EnableReplicaTrig: switchTriggers,
  AT_EnableTrigAll: switchTriggers,
  AT_EnableTrigUser: switchTriggers,
  AT_DisableTrig: switchTriggers,
  AT_DisableTrigAll: switchTriggers,
  AT_DisableTrigUser: switchTriggers,
  AT_AddConstraint: ({ def }, scope, forecast) => addConstraint(as("Constraint", def) ?? {}, scope, forecast),
  AT_AttachPartition: ({ def }, { table }, forecast) => attachPartition(as("PartitionCmd", def) ?? {}, table, forecast),
  AT_DetachPartition: ({ def }, { table }, forecast) => detachPartition(as("PartitionCmd", def) ?? {}, table, forecast),
  AT_SetNotNull({ name }, { tables }, forecast) {
    setNotNull(name, tables, forecast);
  },
  AT_ColumnDefault(command, scope, forecast) {
    for (const column of columnsOf(command, scope)) setDefault(column, command.def, forecast);
  },
  AT_SetExpression(command, scope, forecast) {
    for (const column of columnsOf(command, scope)) {
      const isChecked = column.isNotNull || column.table.constraints.some(({ columns }) => columns.includes(column));
      forecast.workIfSure(column.table, column.generated === "s" ? "rewrite" : isChecked ? "unknown" : "instant");
      setExpression(column, command.def, forecast);
    }
  },
  AT_DropExpression(command, scope, forecast) {
    for (const column of columnsOf(command, scope))
      setExpression(Object.assign(column, { generated: undefined }), undefined, forecast);
  },
  AT_AddIdentity({ name, def }, scope, forecast) {
    const column = scope.table.column(name);
    if (column) addIdentity(column, as("Constraint", def) ?? {}, forecast);
    lockForIdentity(scope, forecast);
  },
  AT_SetIdentity({ name, def }, scope, forecast) {
    const altersSequence = as("List", def)?.items?.some((option) => as("DefElem", option)?.defname !== "generated");
    if (altersSequence) forecast.lock(scope.table.column(name)?.sequences ?? [], "ShareRowExclusiveLock");
    lockForIdentity(scope, forecast);
  },
  AT_DropIdentity({ name }, scope, forecast) {
    const column = scope.table.column(name);
    if (!column?.isIdentity) return;
    column.isIdentity = false;
    dropObjects(column.sequences, false, forecast);
    lockForIdentity(scope, forecast);
  },
  AT_AlterConstraint({ def }, { table }, forecast) {
    const { conname, alterEnforceability, alterInheritability } = as("ATAlterConstraint", def) ?? {};
    const isPartitioned = table.isPartitioned || table.constraint(conname)?.target?.isPartitioned;
    if (!alterEnforceability && !alterInheritability && !isPartitioned) return;
    forecast.giveUp();
    forecast.model.doubted.add(table);
  },
  AT_SetTableSpace({ name }, { table }, forecast) {
    forecast.workIfSure(table, workIf(name !== (table.tablespace ?? forecast.model.server.tablespace), "rewrite"));
    table.tablespace = name;
  },
  AT_SetAccessMethod({ name }, { table }, forecast) {
    const method = name ?? forecast.model.server.accessMethod;
    forecast.workIfSure(table, workIf(method !== table.accessMethod, "rewrite"));
    table.accessMethod = method;
  },
  // Unless the owner stays the same, which we can't tell.
  AT_ChangeOwner: (_command, { table }, forecast) => forecast.lock(sequencesOf(table), "AccessExclusiveLock"),
  AT_AddInherit({ def }, { table }, forecast) {
    const parent = forecast.model.relation(def);
    forecast.lock([parent], "ShareUpdateExclusiveLock");
    forecast.lock(table.family, "AccessShareLock");
    if (parent) table.inherit(parent);
  },
  AT_DropInherit({ def }, { table }, forecast) {
    const parent = forecast.model.relation(def);
    forecast.lock([parent], "AccessShareLock");
    if (parent) table.disinherit(parent);
  },
  AT_ForceRowSecurity(_command, { table }) {
    table.hindersUpdates = true;
  },
  AT_AddOf({ def }, { table }, forecast) {
    setTableType(table, forecast.model.type(def));
    forecast.giveUp();
  },
  AT_DropOf: (_command, { table }) => setTableType(table, undefined),
};
