// A search of the store's history, with a line for each change rather than for each event.

import type { Context } from "../../core/context.ts";
import type { Veil } from "../../privacy/veil.ts";
import { indexedUnder } from "../../proposals/history/entries.ts";
import { currentVeil } from "../../proposals/veil/current.ts";
import { MAX_TTL_MS } from "../../protocol/limits.ts";
import { findEntries, type HistoryRow, historyRows } from "../history/history.ts";
import { wasUndone } from "../history/show.ts";
import type { PastChange } from "./frames.ts";
import type { SearchInputs } from "./inputs.ts";
import { firstOfPast, textTest } from "./source.ts";

/** A refused attempt after one of these leaves the change as it was. */
const LASTING = ["applied", "begun", "denied", "approved", "held", "replaced"];

/** Each change's latest entry that the search finds. */
async function* found(search: SearchInputs, context: Context): AsyncGenerator<HistoryRow> {
  const hasText = textTest(search.text);
  const seen = new Set<string>();
  for await (const row of await findEntries(search, context)) {
    const { proposal, receipt, by, intent, reason, sql, params = [] } = row;
    if (context.signal?.aborted) return;
    if (seen.has(proposal) || !hasText(proposal, receipt, by, intent, reason, sql, ...params)) continue;
    seen.add(proposal);
    yield row;
  }
}

export async function pastInStore(search: SearchInputs, context: Context): Promise<PastChange[]> {
  const listed = await firstOfPast(found(search, context), search);
  const veil = await currentVeil(context);
  return Promise.all(listed.map((row) => summed(row, context, veil)));
}

/** The entry that was found may be neither the change's first nor its last. */
async function summed(row: HistoryRow, context: Context, veil: Veil | undefined): Promise<PastChange> {
  const { proposal: id, at, target, intent, operation, tables, row_count, undoes } = row;
  const store = await context.store();
  const entries: HistoryRow[] = [];
  const scan = { ...indexedUnder(id), since: new Date(Date.parse(at) - MAX_TTL_MS) };
  for await (const entry of historyRows(store, scan, ({ proposal }) => proposal === id, 0, veil)) entries.push(entry);
  const decisive =
    entries.find(({ event }) => event === "applied") ?? entries.find(({ event }) => LASTING.includes(event));
  const { event, by, reason, receipt, at: when } = decisive ?? entries[0] ?? row;
  const isUndone = receipt && (await wasUndone(store, receipt));
  const latest = { at: when, event: isUndone ? "undone" : event, by: event === "held" ? undefined : by, reason };
  return {
    id,
    at,
    target,
    intent,
    operation,
    tables,
    rowCount: row_count,
    isUndo: !!undoes,
    requester: entries.at(-1)?.by,
    latest,
  };
}
