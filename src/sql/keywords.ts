// Our grammar is the newest, in which some words are keywords that are plain names on an older server.
import type { ScanToken } from "libpg-query";

const SINCE_17 = "json_exists json_query json_scalar json_serialize json_table json_value merge_action".split(" ");
const SINCE_16 = "json json_array json_arrayagg json_object json_objectagg system_user".split(" ");
const RECENT = [...SINCE_16, ...SINCE_17];

/** For each older grammar, the oldest first, the words that it takes for names. Unreserved keywords need no entry. */
export const OLDER_GRAMMARS: readonly (readonly string[])[] = [RECENT, SINCE_17];

/** Text that every grammar may accept, though only the older ones see a column or a user's function in it. */
const AMBIGUOUS = new RegExp(
  String.raw`\b(${RECENT.filter((word) => word !== "json").join("|")})\b|\bjson\s*[(/-]`,
  "i",
);

export const isAmbiguous = (sql: string): boolean => AMBIGUOUS.test(sql);

/** A tree may show these as a column or a function that a newer server has built into its grammar. */
export const isRecentKeyword = (name: string): boolean => RECENT.includes(name);

/** SQL in which some keywords have given way to names of the same length, so that every offset still holds. */
interface Disguise {
  readonly sql: string;
  /** The keyword for each name. */
  readonly keywords: ReadonlyMap<string, string>;
}

export function disguised(sql: string, tokens: readonly ScanToken[], words: readonly string[]): Disguise | undefined {
  const bytes = Buffer.from(sql);
  const names = new Map<string, string>();
  for (const { text, start } of tokens) {
    const word = text.toLowerCase();
    if (!words.includes(word)) continue;
    const name = names.get(word) ?? unusedName(word.length, `${sql.toLowerCase()} ${[...names.values()]}`);
    names.set(word, name);
    bytes.write(name, start);
  }
  if (names.size === 0) return undefined;
  return { sql: bytes.toString(), keywords: new Map([...names].map(([word, name]) => [name, word])) };
}

/** Random, so that the text can't spell it with escapes. No keyword starts with an underscore. */
function unusedName(length: number, text: string): string {
  const letters = Array.from({ length: length - 1 }, () => Math.floor(Math.random() * 36).toString(36));
  const name = `_${letters.join("")}`;
  return text.includes(name) ? unusedName(length, text) : name;
}
