// Functional dependencies. Pseudonyms can't tell whether two joined texts are equal, as 'x' || 'yz' and 'xy' || 'z' are.
// Grouping by such a value is still exact where the other keys leave it only one value in each group.
import type { A_Expr, Node } from "libpg-query";
import { as, kindOf, nodesOf } from "../../sql/parser.ts";
import { resolved } from "./columns.ts";
import { type Field, type Namespace, namesIn } from "./namespace.ts";
import { hasSpellings, isGroupable, type Output } from "./taint.ts";

/** Each gives one value for a row, and reads no other row. */
const SCALAR_FUNCTION =
  /^(concat(_ws)?|format|lower|upper|initcap|[blr]trim|left|right|to_char|to_jsonb?|jsonb?_build_(object|array))$/;

const isScalar = (node: Node): boolean =>
  "FuncCall" in node
    ? SCALAR_FUNCTION.test(namesIn(node.FuncCall.funcname).at(-1) ?? "")
    : !/^(SubLink|GroupingFunc|Json\w+Agg|JsonArrayQuery\w+)$/.test(kindOf(node));

/** The column that it copies, if that is all it does. */
export function copiedField({ node, field }: Output, namespace: Namespace): Field | undefined {
  const ref = as("ColumnRef", node);
  return ref ? resolved(ref, namespace)?.[0] : field;
}

/** The two columns of a condition that is just `a = b`. */
export function equated(expr: A_Expr | undefined, namespace: Namespace): readonly [Field, Field] | undefined {
  if (expr?.kind !== "AEXPR_OP" || namesIn(expr.name).at(-1) !== "=") return undefined;
  const [one, other] = [expr.lexpr, expr.rexpr].map((node) => copiedField({ node }, namespace));
  return one && other && [one, other];
}

/** It is the same in all rows that have equal `keys`. */
export function isDetermined(output: Output, keys: readonly Output[], namespace: Namespace): boolean {
  // A grouping set makes some of a row's columns null.
  if (namespace.grouped?.hasSets) return false;
  const exact = keys.filter(({ taint }) => !taint || isGroupable(taint));
  const fixed = new Set(exact.flatMap((key) => copiedField(key, namespace) ?? []));
  const isKeyed = ({ source }: Field): boolean =>
    source?.use.relation.isKeyUnique === true &&
    source.use.relation.primaryKey.every((column) =>
      [...fixed].some((each) => each.source?.use === source.use && each.source.column === column),
    );
  const followsInView = ({ source }: Field): boolean => {
    const given = [...fixed].flatMap((each) =>
      each.source && each.source.use === source?.use ? each.source.column : [],
    );
    return source?.use.relation.isDetermined?.(source.column, given) === true;
  };
  for (let size = 0; size < fixed.size; ) {
    size = fixed.size;
    for (const [from, to] of namespace.dependencies ?? []) if (fixed.has(from) || isKeyed(from)) fixed.add(to);
  }
  const follows = (field: Field | undefined): boolean => {
    if (!field) return false;
    if (isKeyed(field) || (fixed.has(field) && !(field.taint && hasSpellings(field.taint)))) return true;
    if (followsInView(field)) return true;
    const siblings = [...fixed].flatMap(({ inner }) => (inner && inner.item === field.inner?.item ? inner.output : []));
    return siblings.length > 0 && field.inner?.output.isDeterminedBy?.(siblings) === true;
  };
  if (!output.node) return follows(output.field);
  return [...nodesOf(output.node)].every((node) =>
    "ColumnRef" in node ? follows(resolved(node.ColumnRef, namespace)?.[0]) : isScalar(node),
  );
}
