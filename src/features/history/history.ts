import type { Context } from "../../core/context.ts";
import type { Store } from "../../core/store.ts";
import type { Veil } from "../../privacy/veil.ts";
import { type EntryTexts, type Facts, mentioning, readEntries, tableTag } from "../../proposals/history/entries.ts";
import { proposalsWithKey } from "../../proposals/history/keys.ts";
import { clippedSql } from "../../proposals/history/note.ts";
import { mayReach } from "../../proposals/people.ts";
import type { JournalScan } from "../../proposals/store/journal.ts";
import { currentVeil } from "../../proposals/veil/current.ts";
import type { ResultEndFrame, ResultFrame } from "../../protocol/frames.ts";
import { advice, anyOf, FOR_ALL_OF_THEM, flag, sentences } from "../../protocol/hint.ts";
import { readingsOf } from "../../sql/names.ts";
import { HISTORY_COLUMNS } from "./columns.ts";
import { isOnOffer, momentOf, tableTest, visibleTo, wantedKey } from "./filters.ts";
import type { HistoryInputs } from "./inputs.ts";
import { resultOf } from "./rows.ts";
import { unknownTable } from "./unknown-table.ts";
import { unknownTableHint } from "./unknown-table-hint.ts";
import { isFoundBy, isOfHiddenTable, refuseRealKey, shownTables, veiledEntry } from "./veiled.ts";

const WHEN_CUT = sentences(
  "These are the newest entries.",
  advice`Narrow them with ${anyOf(flag("table"), flag("key"), flag("until"))}.`,
  FOR_ALL_OF_THEM,
);

/** A model's reply has room for few characters, and `show` has the rest. */
const BRIEF_LENGTH = 500;

export async function searchHistory(inputs: HistoryInputs, context: Context): Promise<ResultFrame | ResultEndFrame> {
  const { brief, inline_max_bytes, stream_rows } = context.options;
  const maxLength = stream_rows ? Infinity : brief ? BRIEF_LENGTH : inline_max_bytes / 8;
  const frame = await resultOf(HISTORY_COLUMNS, await findEntries(inputs, context, maxLength), context, WHEN_CUT);
  if (inputs.table === undefined || frame.trace?.row_count !== 0 || frame.hint) return frame;
  async function* entries(filter: HistoryInputs): AsyncGenerator<HistoryRow> {
    yield* await findEntries(filter, context);
  }
  const unknown = await unknownTable(inputs.table, entries, context);
  return { ...frame, hint: unknown && unknownTableHint(inputs.table, [unknown]) };
}

/** Those that the caller may see, as `historyRows` gives them. */
export async function findEntries(
  inputs: HistoryInputs,
  context: Context,
  maxLength?: number,
): Promise<AsyncGenerator<HistoryRow>> {
  const { table, key } = inputs;
  const [since, until] = (["since", "until"] as const).map((name) =>
    inputs[name] === undefined ? undefined : momentOf(name, inputs[name]),
  );
  const [from, to] = [since?.toJSON() ?? "", until?.toJSON() ?? "~"];
  const [isTable, isVisible] = [tableTest(table), visibleTo(context)];
  const store = await context.store();
  const veil = await currentVeil(context);
  if (veil && key !== undefined) refuseRealKey(veil, wantedKey(key), table && isTable);
  const matches = key === undefined ? undefined : await proposalsWithKey(store, wantedKey(key), isTable, veil);
  const proposals = matches && new Set(matches.keys());
  const names = table === undefined ? undefined : readingsOf(table).map(({ name }) => JSON.stringify(name).slice(1));
  const { principal } = context.caller;
  const own = principal?.role === "agent" ? [principal.id] : undefined;
  const tagged = table === undefined ? own : readingsOf(table).map(({ name }) => tableTag(name));
  const scan = {
    since,
    until,
    ...(proposals ? mentioning(proposals) : { containing: names && [...new Set(names)], tagged }),
  };
  const isWanted = ({ at, proposal, requester, tables, target, masked }: Facts): boolean =>
    at >= from &&
    at < to &&
    isVisible(target) &&
    mayReach(context.caller, requester) &&
    !isOfHiddenTable(veil, tables) &&
    (matches
      ? isFoundBy(
          matches.get(proposal)?.filter((match) => isTable(match.table, target)),
          tables,
          masked,
        )
      : !names || shownTables(veil, tables).some((each) => isTable(each, target)));
  const rows = historyRows(store, scan, isWanted, maxLength, veil);
  return context.destination.actions?.isOnly ? listedAmong(rows, context) : rows;
}

async function* listedAmong(rows: AsyncIterable<HistoryRow>, context: Context): AsyncGenerator<HistoryRow> {
  for await (const row of rows) if (await isOnOffer(context, row)) yield row;
}

export type HistoryRow = Facts & EntryTexts;

/** Newest first. The SQL and its parameters are cut to `maxLength` characters each. */
export async function* historyRows(
  store: Store,
  scan: JournalScan,
  isWanted: (facts: Facts) => boolean,
  maxLength = Infinity,
  veil?: Veil,
): AsyncGenerator<HistoryRow> {
  // Several processes may each report the one commit that they settled.
  const applied = new Set<string | undefined>();
  for await (const { facts, texts } of readEntries(store, scan, isWanted)) {
    if (facts.event === "applied" && applied.has(facts.receipt)) continue;
    if (facts.event === "applied") applied.add(facts.receipt);
    yield veiledEntry(veil, { ...facts, ...texts, ...clippedSql(texts, maxLength) });
  }
}
