// The history's entries, format 1. Each is a line: its facts as JSON, a tab, and its texts as JSON. Only the texts can
// hold a row's value, so erasing never touches the facts.

import type { Store } from "../../core/store.ts";
import { Failure } from "../../protocol/errors.ts";
import type { ActionCall } from "../../protocol/policy.ts";
import type { WriteTarget } from "../frames.ts";
import type { JournalScan } from "../store/journal.ts";

export const HISTORY_FORMAT = 1;

export type HistoryEvent =
  | "proposed"
  | "allowed"
  | "held"
  | "replaced"
  | "approved"
  | "declined"
  | "denied"
  | "begun"
  | "applied"
  | "refused"
  | "failed"
  | "forgotten";

export interface Facts {
  readonly at: string;
  readonly event: HistoryEvent;
  /** A request that gave no proposal has an id too, by which it can be forgotten. */
  readonly proposal: string;
  readonly receipt?: string;
  readonly replaces?: string;
  readonly undoes?: string;
  readonly command: string;
  /** The name of the action that asked for it. */
  readonly action?: string;
  readonly by?: string;
  /** The id of the server's caller who proposed the change. */
  readonly requester?: string;
  /** The front end. */
  readonly via?: string;
  readonly target?: WriteTarget;
  readonly operation?: string;
  readonly tables: readonly string[];
  readonly row_count?: number | null;
  /** An `error_code`, or a SQLSTATE. */
  readonly error_code?: string;
  /** The digest of the privacy rules under which its texts were written. */
  readonly rules?: string;
  /** The private columns of its tables, by whose values it can't be found. */
  readonly masked?: readonly string[];
}

export interface EntryTexts {
  readonly intent?: string;
  /** A person's or a policy's. */
  readonly reason?: string;
  readonly error?: string;
  readonly sql?: string;
  readonly params?: readonly (string | null)[];
  readonly args?: ActionCall["args"];
  /** The absolute path of a file that holds the proposal. */
  readonly copy?: string;
  readonly forgotten: boolean;
}

export interface StoredEntry {
  readonly facts: Facts;
  readonly texts: EntryTexts;
  /** The new texts must be no longer than the old. */
  rewrite(texts: EntryTexts): Promise<void>;
}

/** The same for a table's name with its schema and without. */
export const tableTag = (table: string): string => `table ${table.slice(table.lastIndexOf(".") + 1)}`;

function tagsOf({ proposal, receipt, replaces, undoes, requester, tables }: Facts): string[] {
  return [
    ...[proposal, receipt, replaces, undoes, requester].filter((id) => id !== undefined),
    ...tables.map(tableTag),
  ];
}

export function addEntry(store: Store, facts: Facts, texts: EntryTexts): Promise<void> {
  const text = `${JSON.stringify({ format: HISTORY_FORMAT, ...facts })}\t${JSON.stringify(texts)}`;
  return store.journal("events").append([{ text, tags: tagsOf(facts) }]);
}

/** Undefined for what a killed process left unfinished. */
export function parsedPart<T>(json: string): T | undefined {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** A line's head, which has the format, and the text after it. */
export function splitLine<Head>(line: string): { head: Head; start: string; rest: string } | undefined {
  const start = line.slice(0, line.indexOf("\t") + 1);
  const parsed = parsedPart<Head & { format: number }>(start);
  if (!parsed) return undefined;
  if (parsed.format <= HISTORY_FORMAT) return { head: parsed, start, rest: line.slice(start.length) };
  throw new Failure(
    "invalid_request",
    `the history has format ${parsed.format}, and this version of afpsql reads formats up to ${HISTORY_FORMAT}`,
  );
}

const BEFORE_TIME = `{"format":${HISTORY_FORMAT},"at":"`;

/** Most lines begin with their time, and needn't be parsed to tell that it is out of range. */
function byTime({ since, until }: JournalScan): JournalScan {
  if (!since && !until) return {};
  const [from, to] = [BEFORE_TIME + (since?.toJSON() ?? ""), BEFORE_TIME + (until?.toJSON() ?? "~")];
  return { mayBegin: (text) => !text.startsWith(BEFORE_TIME) || (text >= from && text < to) };
}

/** Newest first. */
export async function* readEntries(
  store: Store,
  scan: JournalScan,
  isWanted: (facts: Facts) => boolean = () => true,
): AsyncGenerator<StoredEntry> {
  for await (const line of store.journal("events").read({ ...scan, ...byTime(scan) })) {
    const parts = splitLine<Facts>(line.text);
    if (!parts || !isWanted(parts.head)) continue;
    const { head: facts, start, rest } = parts;
    const texts = parsedPart<EntryTexts>(rest);
    yield {
      facts,
      texts: texts ?? { forgotten: true },
      rewrite: (other) => line.overwrite({ text: texts ? start + JSON.stringify(other) : start, tags: tagsOf(facts) }),
    };
  }
}

/** More texts to look for cost a scan more than they save. */
export const MAX_MENTIONS = 16;

export const mentioning = (ids: ReadonlySet<string>): JournalScan => ({
  containing: ids.size > MAX_MENTIONS ? undefined : [...ids],
  tagged: [...ids],
});

/** As `mentioning`, through the index of ids. It may miss a line whose writer was killed. */
export const indexedUnder = (...ids: string[]): JournalScan => ({ containing: ids, tagged: ids, isQuick: true });
