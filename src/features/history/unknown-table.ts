// An empty answer about a misspelt table would read as "nobody changed it".
import { nearest } from "../../catalog/nearest.ts";
import type { Facts } from "../../proposals/history/entries.ts";
import { readingsOf } from "../../sql/names.ts";

/** Near names are looked for only among the newest entries, so that a long history answers soon. */
const MOST_ENTRIES = 5000;

/** The entries that the caller may see, with only the tables that it may know of. */
type VisibleEntries = (filter: { readonly table?: string }) => Promise<AsyncIterable<Pick<Facts, "tables">>>;

/** Undefined if some entry names the table. */
export async function unknownTableHint(table: string, entries: VisibleEntries): Promise<string | undefined> {
  for await (const _ of await entries({ table })) return undefined;
  const known = new Set<string>();
  let count = 0;
  for await (const { tables } of await entries({})) {
    for (const each of tables) known.add(each);
    if (++count === MOST_ENTRIES) break;
  }
  // A name without a schema is as a refused request spelt it, and may be no table's.
  const candidates = [...known]
    .filter((text) => text.includes("."))
    .map((text) => ({ name: text.slice(text.indexOf(".") + 1), text, is_near: true }));
  const near = nearest(readingsOf(table)[0].name, candidates);
  const next = near.length > 0 ? `Did you mean ${near.join(" or ")}?` : "Check its spelling and case.";
  return `No entry of the history names a table ${table}. ${next}`;
}
