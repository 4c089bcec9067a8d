// What can be told of an expression from its tree.
import type { FuncCall, Node, RangeVar } from "libpg-query";
import { SqlError } from "../../../protocol/errors.ts";
import { as, nodesOf, type Parser } from "../../../sql/parser.ts";
import { nameOf, nameParts } from "../names.ts";
import { relationInConstant } from "../references.ts";
import type { SchemaColumn, SchemaObject, SchemaRelation, StoredRoutine } from "./objects.ts";
import type { SchemaModel } from "./schema.ts";

/** Nothing if the text doesn't parse. */
export function parsedOrNothing(sql: string, parser: Parser): Node[] {
  try {
    return parser.parse(sql).flatMap(({ stmt }) => stmt ?? []);
  } catch (error) {
    if (error instanceof SqlError) return [];
    throw error;
  }
}

export const expressionOf = (text: string | null, parser: Parser): Node | undefined =>
  text === null ? undefined : loneValueOf(parsedOrNothing(`select ${text}`, parser));

/** The expression of `SELECT expression`, if that is all there is. */
function loneValueOf([statement, another]: readonly Node[]): Node | undefined {
  const { targetList = [], op, limitOption, ...clauses } = as("SelectStmt", statement) ?? {};
  const isLone = !another && targetList.length === 1 && Object.keys(clauses).length === 0;
  return isLone ? as("ResTarget", targetList[0])?.val : undefined;
}

export const columnNameOf = (node: Node | undefined): string | undefined =>
  as("String", as("ColumnRef", node)?.fields?.at(-1))?.sval;

export function columnsIn(tree: object | undefined, table: SchemaRelation): SchemaColumn[] {
  return [...new Set([...nodesOf(tree ?? [])].flatMap((node) => table.column(columnNameOf(node)) ?? []))];
}

export const uncast = (node: Node | undefined): Node | undefined =>
  node && "TypeCast" in node ? uncast(node.TypeCast.arg) : node;

export const isNullConstant = (node: Node | undefined): boolean => as("A_Const", uncast(node))?.isnull === true;

export function conjunctsOf(node: Node | undefined): Node[] {
  const { boolop, args = [] } = as("BoolExpr", node) ?? {};
  return boolop === "AND_EXPR" ? args.flatMap(conjunctsOf) : node ? [node] : [];
}

/** The columns of which a CHECK proves NOT NULL. It passes when its value is null, so only a test for null can. */
export function provenNotNull(check: Node, table: SchemaRelation, isNegated = false): SchemaColumn[] {
  const { boolop, args = [] } = as("BoolExpr", check) ?? {};
  if (boolop) {
    const arms = args.map((arm) => provenNotNull(arm, table, isNegated !== (boolop === "NOT_EXPR")));
    const needsAll = boolop === (isNegated ? "AND_EXPR" : "OR_EXPR");
    return arms.flat().filter((column) => !needsAll || arms.every((arm) => arm.includes(column)));
  }
  const { nulltesttype, arg } = as("NullTest", check) ?? {};
  const { kind, lexpr, rexpr } = as("A_Expr", check) ?? {};
  const isDistinct = kind === (isNegated ? "AEXPR_NOT_DISTINCT" : "AEXPR_DISTINCT") && as("A_Const", rexpr)?.isnull;
  const tested = nulltesttype === (isNegated ? "IS_NULL" : "IS_NOT_NULL") ? arg : isDistinct ? lexpr : undefined;
  const column = table.column(columnNameOf(tested));
  // On a row, the test is of its fields.
  return column && (column.declared?.isArray || column.declared?.type.category !== "C") ? [column] : [];
}

/** The relations that a query names, without those that may be its own CTEs. */
export function tablesNamedIn(tree: object): RangeVar[] {
  const nodes = [...nodesOf(tree)];
  const ctes = new Set(nodes.map((node) => as("CommonTableExpr", node)?.ctename));
  return (nodes as RangeVar[]).filter(({ relname, schemaname }) => relname && (schemaname || !ctes.has(relname)));
}

/** The functions, types and sequences that an expression is sure to use. */
export function objectsUsedBy(tree: object | undefined, model: SchemaModel): (SchemaObject | undefined)[] {
  return [...nodesOf(tree ?? [])].flatMap((node) => {
    const call = as("FuncCall", node);
    const [routine, overload] = call ? model.routines(call.funcname) : [];
    const sequence = relationInConstant(node);
    const cast = as("TypeCast", node)?.typeName;
    return [
      overload ? undefined : routine,
      cast && model.type(cast),
      sequence && model.relation([sequence.schema, sequence.name]),
    ];
  });
}

/** Of extensions that the files may have yet to install. */
const KNOWN_VOLATILE = /^(uuid_generate_v(1|1mc|4)|gen_random_bytes|gen_salt)$/;
/** The planner may fold a volatile call away inside these. */
const FOLDS = ["CaseExpr", "CoalesceExpr", "BoolExpr"];

/** Whether it is volatile once planned, or undefined if that can't be told. */
export function isVolatile(tree: Node, model: SchemaModel, parser: Parser, depth = 0): boolean | undefined {
  const nodes = [...nodesOf(tree)];
  const verdicts = nodes.flatMap((node) =>
    "FuncCall" in node ? [callIsVolatile(node.FuncCall, model, parser, depth)] : [],
  );
  if (!verdicts.includes(true)) return verdicts.includes(undefined) ? undefined : false;
  const mayFold = nodes.some((node) => FOLDS.some((kind) => kind in node) || isNullConstant(node));
  return mayFold ? undefined : true;
}

function callIsVolatile(
  { funcname, args = [] }: FuncCall,
  model: SchemaModel,
  parser: Parser,
  depth: number,
): boolean | undefined {
  const routines = model.routines(funcname);
  if (routines.length === 0) return KNOWN_VOLATILE.test(nameOf("function", nameParts(funcname)).name) || undefined;
  const fitting = routines.filter(({ takes }) => takes.length === args.length);
  const verdicts = new Set(
    (fitting.length > 0 ? fitting : routines).map((each) => staysVolatile(each, model, parser, depth)),
  );
  return verdicts.size === 1 ? [...verdicts][0] : undefined;
}

const DEEPEST_INLINING = 4;

/** A SQL function that is one expression is inlined, and then counts as what that is. */
function staysVolatile(routine: StoredRoutine, model: SchemaModel, parser: Parser, depth: number): boolean | undefined {
  if (!routine.isVolatile || routine.inlinable === undefined) return routine.isVolatile;
  if (routine.inlinable === "" || depth > DEEPEST_INLINING) return undefined;
  const body = loneValueOf(parsedOrNothing(routine.inlinable, parser));
  if (!body || [...nodesOf(body)].some((node) => "SubLink" in node)) return true;
  const verdict = isVolatile(body, model, parser, depth + 1);
  return verdict || (routine.takes.length === 0 && as("A_Const", uncast(body)) ? false : undefined);
}
