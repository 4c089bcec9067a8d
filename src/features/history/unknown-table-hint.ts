/** What is known of a name that no entry of the history has. */
export interface UnknownTable {
  /** Of those that entries do name. */
  readonly near: readonly string[];
  /** It was found in the catalog. */
  readonly exists?: boolean;
  /** For a partition, the table that its changes go by. */
  readonly root?: string;
}

/** `found` has an item for each database that was searched. */
export function unknownTableHint(table: string, found: readonly UnknownTable[]): string {
  const root = found.find((each) => each.root)?.root;
  if (root) return `${table} is a partition, whose changes go by its root's name. Search for ${root}.`;
  const near = [...new Set(found.flatMap((each) => each.near))];
  const guess = near.length > 0 ? `Did you mean ${near.join(" or ")}?` : undefined;
  if (found.some(({ exists }) => exists))
    return `${table} exists, but no entry of the history names it.${guess ? ` ${guess}` : ""}`;
  return `No entry of the history names a table ${table}. ${guess ?? "Check its spelling and case."}`;
}
