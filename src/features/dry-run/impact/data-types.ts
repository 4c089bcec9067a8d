// Enums and domains.
import type { AlterDomainStmt, AlterEnumStmt, CreateDomainStmt, Node } from "libpg-query";
import { as, nodesOf } from "../../../sql/parser.ts";
import { nameOf, nameParts, nodeFields } from "../names.ts";
import { commandsOf } from "../subjects.ts";
import { constraintsOf } from "./columns.ts";
import { columnNameOf, objectsUsedBy, tablesNamedIn } from "./expressions.ts";
import type { Forecast } from "./forecast.ts";
import { DataType, only, SchemaColumn, SchemaObject, type SchemaRelation } from "./objects.ts";

export function newType(name: unknown, category: string, { model }: Forecast): DataType {
  const type = new DataType(nameOf("type", name).name, model.homeOf(name));
  const replaced = model.type([type.schema, type.name]);
  if (replaced) model.remove(replaced);
  if (category === "E") model.freshEnums.set(type, "created");
  return model.add(Object.assign(type, { category }));
}

export function alterEnum(
  { typeName, oldVal, newVal = "", skipIfNewValExists }: AlterEnumStmt,
  forecast: Forecast,
): void {
  const { model, circumstances } = forecast;
  const type = model.type(typeName);
  if (!type) return;
  const isThere = circumstances.knowledge.inventory
    .find(nameOf("type", typeName))
    ?.has({ kind: "enum label", name: newVal });
  if (isThere && !skipIfNewValExists) forecast.fail([type], "42710", `enum label "${newVal}" already exists`);
  if (oldVal !== undefined) {
    if (type.freshLabels.delete(oldVal)) type.freshLabels.add(newVal);
    else if (!type.isNew)
      forecast.retired.push({ name: oldVal, what: `renames the value '${oldVal}' of ${model.describe(type)}` });
  } else if (!isThere && !(model.freshEnums.get(type) === "created" && forecast.major >= 17)) {
    type.freshLabels.add(newVal);
    if (!model.freshEnums.has(type)) model.freshEnums.set(type, "extended");
  }
}

/** A label can't be used until the transaction that adds it has committed. */
export function refuseFreshLabels(statement: Node, forecast: Forecast): void {
  if (![...forecast.model.freshEnums.keys()].some(({ freshLabels }) => freshLabels.size > 0)) return;
  for (const [type, value] of typedValues(statement, forecast)) {
    for (const each of as("List", value)?.items ?? as("A_ArrayExpr", value)?.elements ?? [value]) {
      const label = as("A_Const", each)?.sval?.sval;
      if (label === undefined || !type?.freshLabels.has(label)) continue;
      forecast.fail([type], "55P04", `unsafe use of new value "${label}" of enum type ${type.name}`, {
        hint: "A new enum value must be committed before it is used. Add it in an earlier file, or commit each statement on its own.",
      });
    }
  }
}

/** The expressions in a statement whose type is given by where they stand. */
function* typedValues(
  statement: Node,
  { model }: Forecast,
): Generator<readonly [DataType | undefined, Node | undefined]> {
  const tables = tablesNamedIn(statement).flatMap((name) => model.relation(name) ?? []);
  const typeOf = (
    name: string | undefined,
    among: readonly (SchemaRelation | undefined)[] = tables,
  ): DataType | undefined => {
    const [type, rival] = new Set(
      among.flatMap((table) => table?.column(name) ?? []).map(({ declared }) => declared?.type),
    );
    return rival ? undefined : type;
  };
  for (const { subtype, name, def } of commandsOf(statement))
    if (subtype === "AT_ColumnDefault") yield [typeOf(name), def];
  for (const node of nodesOf(statement)) {
    if ("TypeCast" in node) yield [model.type(node.TypeCast.typeName), node.TypeCast.arg];
    else if ("ColumnDef" in node) {
      for (const { raw_expr } of constraintsOf(node.ColumnDef)) yield [model.type(node.ColumnDef.typeName), raw_expr];
    } else if ("A_Expr" in node && /^(=|<>|[<>]=?)$/.test(nameParts(node.A_Expr.name).join())) {
      const { lexpr, rexpr } = node.A_Expr;
      yield [typeOf(columnNameOf(lexpr)), rexpr];
      yield [typeOf(columnNameOf(rexpr)), lexpr];
    } else if ("UpdateStmt" in node || "InsertStmt" in node) {
      const table = model.relation(nodeFields(node).relation);
      for (const { name, val } of (as("UpdateStmt", node)?.targetList ?? []).map((each) => as("ResTarget", each) ?? {}))
        yield [typeOf(name, [table]), val];
      const { cols, selectStmt } = as("InsertStmt", node) ?? {};
      const names = cols?.map((each) => as("ResTarget", each)?.name) ?? table?.columns.map(({ name }) => name) ?? [];
      const { valuesLists = [], targetList = [] } = as("SelectStmt", selectStmt) ?? {};
      for (const row of [
        ...valuesLists.map((list) => as("List", list)?.items ?? []),
        targetList.map((each) => as("ResTarget", each)?.val),
      ]) {
        for (const [at, value] of row.entries()) yield [typeOf(names[at], [table]), value];
      }
    }
  }
}

export function createDomain(
  { domainname, typeName, collClause, constraints = [] }: CreateDomainStmt,
  forecast: Forecast,
): void {
  const base = forecast.model.declared(typeName);
  const domain = newType(domainname, "U", forecast).dependOn([base?.type]);
  Object.assign(domain, { base, isDomain: true, default: base?.type.default });
  domain.collation = nameParts(collClause?.collname).at(-1) ?? base?.type.collation;
  if (!base) forecast.model.doubted.add(domain);
  for (const node of constraints) addToDomain(domain, node, forecast);
}

function addToDomain(domain: DataType, node: Node | undefined, { model }: Forecast): void {
  const { contype, conname, raw_expr } = as("Constraint", node) ?? {};
  if (contype === "CONSTR_NOTNULL") domain.isNotNull = true;
  if (contype === "CONSTR_DEFAULT") domain.default = raw_expr;
  if (contype !== "CONSTR_CHECK") return;
  const name = conname ?? `${domain.name}_check${checksOf(domain).length || ""}`;
  new SchemaObject("domain constraint", name)
    .dependOn([domain], "auto")
    .dependOn(objectsUsedBy(raw_expr, model).filter((each) => each !== domain));
}

const checksOf = ({ dependents }: DataType): SchemaObject[] =>
  [...dependents.keys()].filter(({ kind }) => kind === "domain constraint");

export function alterDomain({ subtype, typeName, name, def }: AlterDomainStmt, forecast: Forecast): void {
  const domain = forecast.model.type(typeName);
  if (!domain) {
    forecast.giveUp();
    return;
  }
  const isChecked =
    subtype === "V" ||
    (subtype === "O" && !domain.isNotNull) ||
    (subtype === "C" && !as("Constraint", def)?.skip_validation);
  if (subtype === "T") domain.default = def;
  if (subtype === "N" || subtype === "O") domain.isNotNull = subtype === "O";
  if (subtype === "C") addToDomain(domain, def, forecast);
  if (subtype === "X")
    checksOf(domain)
      .find((check) => check.name === name)
      ?.release();
  if (!isChecked) return;
  const types = new Set([domain]);
  for (const { dependents } of types) for (const each of only(DataType, dependents.keys())) types.add(each);
  const columns = [...types].flatMap(({ dependents }) => only(SchemaColumn, dependents.keys()));
  const tables = columns.map(({ table }) => table).filter(({ hasStorage }) => hasStorage);
  forecast.lock(tables, "ShareLock");
  forecast.work(tables, "scan");
}
