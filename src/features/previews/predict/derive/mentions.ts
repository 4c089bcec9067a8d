import type { Node } from "libpg-query";
import { as, nodesOf } from "../../../../sql/parser.ts";

/** The dotted names of a column reference. */
export const dottedNames = (node: Node | undefined): string[] | undefined =>
  as("ColumnRef", node)?.fields?.map((field) => as("String", field)?.sval ?? "*");

/** The references to a WITH item in a tree. */
export const readersOf = (item: string, tree: object): Node[] =>
  [...nodesOf(tree)].filter((node) => as("RangeVar", node)?.relname === item && !as("RangeVar", node)?.schemaname);

/** The first of `columns` that the tree may read, by name or with the whole row. `row` is the name of that row. */
export function mentioned(
  tree: object,
  columns: readonly string[],
  row: string,
  onlyQualified = true,
): string | undefined {
  for (const node of nodesOf(tree)) {
    const names = dottedNames(node);
    if (!names || (onlyQualified && names[0] !== row)) continue;
    const last = names.at(-1) as string;
    const found = last === "*" || last === row ? columns[0] : columns.find((column) => column === last);
    if (found) return found;
  }
  return undefined;
}
