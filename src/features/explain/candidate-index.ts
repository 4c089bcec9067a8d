import type { Node } from "libpg-query";
import { as, nodesOf, type Parser, textOf } from "../../sql/parser.ts";
import type { PlanNode } from "./nodes.ts";
import type { PlanTable } from "./tables.ts";

const MAX_KEYS = 3;
/** How a plan prints the value of a subquery, which is not SQL. */
const SUBPLAN = /\((?:hashed )?(?:Sub|Init)Plan \w+\)(?:\.col\d+)?/g;

interface Test {
  /** As SQL. */
  readonly key: string;
  readonly isEquality: boolean;
}

/** A B-tree index for a scan's conditions: the keys tested for equality, then one tested for a range. */
export function candidateIndex(scan: PlanNode, table: PlanTable, parser: Parser): string | undefined {
  const conditions = [scan["Index Cond"], scan["Recheck Cond"], scan.Filter].flatMap((text) =>
    conjunctsOf(text, parser),
  );
  const tests = conditions.flatMap((condition) => testIn(condition, table) ?? []);
  const equal = tests.filter((test) => test.isEquality);
  const range = tests.filter((test) => !test.isEquality).slice(0, 1);
  const keys = [...new Set([...equal, ...range].map((test) => test.key))].slice(0, MAX_KEYS);
  const covers = (index: readonly string[]): boolean => {
    const leading = index.slice(0, keys.length).map((key) => key.replace("::text)", ")"));
    return keys.every((key) => leading.includes(key));
  };
  if (keys.length === 0 || table.indexes?.some(covers)) return undefined;
  return `CREATE INDEX ${table.concurrently ? "CONCURRENTLY " : ""}ON ${table.root} (${keys.join(", ")})`;
}

function conjunctsOf(condition: string | undefined, parser: Parser): Node[] {
  if (!condition) return [];
  try {
    const where = as(
      "SelectStmt",
      parser.parse(`SELECT WHERE ${condition.replace(SUBPLAN, () => "$1")}`)[0]?.stmt,
    )?.whereClause;
    const logic = as("BoolExpr", where);
    return logic?.boolop === "AND_EXPR" ? (logic.args ?? []) : where ? [where] : [];
  } catch {
    // Some conditions are printed in a form that doesn't parse, and those suggest nothing.
    return [];
  }
}

function testIn(condition: Node, table: PlanTable): Test | undefined {
  const nullTest = as("NullTest", condition);
  const { kind, name = [], lexpr, rexpr } = as("A_Expr", condition) ?? {};
  const operator = nullTest?.nulltesttype === "IS_NULL" ? "=" : (textOf(name[0]) ?? "");
  if (!/^(=|[<>]=?)$/.test(operator) || (kind && kind !== "AEXPR_OP" && kind !== "AEXPR_OP_ANY")) return undefined;
  const isReversed = kind === "AEXPR_OP" && !usesOwnColumn(lexpr);
  const [tested, value] = isReversed ? [rexpr, lexpr] : [nullTest?.arg ?? lexpr, rexpr];
  const key = usesOwnColumn(value) ? undefined : keyOf(tested, table);
  return key ? { key, isEquality: operator === "=" } : undefined;
}

/** In a scan's conditions, only the columns of other tables are qualified. */
function usesOwnColumn(expression: Node | undefined): boolean {
  return [...nodesOf([expression])].some((node) => as("ColumnRef", node)?.fields?.length === 1);
}

function keyOf(expression: Node | undefined, table: PlanTable): string | undefined {
  const call = as("FuncCall", expression);
  const folding = call?.funcname
    ?.map(textOf)
    .join(".")
    .match(/^(lower|upper)$/)?.[0];
  const inner = folding && keyOf(call?.args?.[0], table);
  if (inner) return `${folding}(${inner})`;

  const cast = as("TypeCast", expression);
  const fields = as("ColumnRef", cast?.arg ?? expression)?.fields ?? [];
  const column = table.columns?.find(({ name }) => fields.length === 1 && name === textOf(fields[0]));
  // A varchar is always compared as text. Any other cast keeps an index on the column from being used.
  const isUsable = !cast || (column?.is_varchar && textOf(cast.typeName?.names?.[0]) === "text");
  return isUsable ? column?.quoted : undefined;
}
