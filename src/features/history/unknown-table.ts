// An empty answer about a misspelt table, or about a partition, would read as "nobody changed it".
import { nearest } from "../../catalog/nearest.ts";
import type { Context } from "../../core/context.ts";
import type { Facts } from "../../proposals/history/entries.ts";
import { isMadeAt, targetOf } from "../../proposals/target.ts";
import { readingsOf } from "../../sql/names.ts";
import type { UnknownTable } from "./unknown-table-hint.ts";

/** Near names are looked for only among the newest entries, so that a long history answers soon. */
const MOST_ENTRIES = 5000;

/** The entries that the caller may see, with only the tables that it may know of. */
type VisibleEntries = (filter: { readonly table?: string }) => AsyncIterable<Pick<Facts, "tables" | "target">>;

/** Undefined if some entry names the table. */
export async function unknownTable(
  table: string,
  entries: VisibleEntries,
  context: Context,
): Promise<UnknownTable | undefined> {
  for await (const _ of entries({ table })) return undefined;
  const [known, here] = [new Set<string>(), targetOf(context.destination)];
  let [count, isUsedHere] = [0, false];
  for await (const { tables, target } of entries({})) {
    for (const each of tables) known.add(each);
    isUsedHere ||= isMadeAt(target, here);
    if (++count === MOST_ENTRIES) break;
  }
  // A name without a schema is as a refused request spelt it, and may be no table's.
  const candidates = [...known]
    .filter((text) => text.includes("."))
    .map((text) => ({ name: text.slice(text.indexOf(".") + 1), text, is_near: true }));
  const near = nearest(readingsOf(table)[0].name, candidates);
  // A search needs no connection flags, so only the history shows that this database is the one meant.
  const mayLookUp = isUsedHere && !context.destination.actions?.isOnly;
  return { near, ...(mayLookUp && (await lookedUp(table, context))) };
}

/** The search has its answer already, so a database that can't be asked fails nothing. */
async function lookedUp(table: string, context: Context): Promise<Omit<UnknownTable, "near">> {
  const { rootNamed } = await import("../inspect/relation.ts");
  const root = await rootNamed(table, context).catch(() => undefined);
  return { exists: root !== undefined, root: root?.isOfPartition ? `${root.schema}.${root.name}` : undefined };
}
