// Reads SET and RESET from tokens, which may be those of a scrap that is completed at run time.
import type { Token } from "../sql/lexer.ts";
import type { SettingMention } from "./mention-kinds.ts";

/** The words that SET has in place of a setting's name. */
const SPELT_OTHERWISE = new Map<string, readonly string[]>([
  ["authorization", ["session_authorization", "role"]],
  ["characteristics", ["default_transaction_isolation", "default_transaction_deferrable"]],
  ["constraints", []],
  ["names", ["client_encoding"]],
  ["schema", ["search_path"]],
  ["time", ["timezone"]],
  ["transaction", []],
  ["xml", ["xmloption"]],
]);

const textAt = (tokens: readonly Token[], at: number, ...kinds: Token["kind"][]): string | undefined => {
  const token = tokens[at];
  return token && kinds.includes(token.kind) ? token.text : undefined;
};

/** What the SET or RESET at `start` changes. */
export function settingsAt(tokens: readonly Token[], start: number): SettingMention[] {
  const isDot = (at: number): boolean => textAt(tokens, at, "punctuation") === ".";
  let at = start + 1;
  const isLocal = textAt(tokens, at, "word") === "local" && !isDot(at + 1);
  while (/^(local|session)$/.test(textAt(tokens, at, "word") ?? "") && !isDot(at + 1)) at++;
  const parts = [textAt(tokens, at, "word", "quoted")];
  for (; isDot(at + 1); at += 2) parts.push(textAt(tokens, at + 2, "word", "quoted"));
  const name = parts.join(".").toLowerCase();
  // As in format('set app.tenant_%s = …').
  const goesOn = textAt(tokens, at + 1, "operator") === "%" && name !== "role";
  if (parts.includes(undefined) || name === "all" || (goesOn && !SPELT_OTHERWISE.has(name))) return [{ isLocal }];
  return (SPELT_OTHERWISE.get(name) ?? [name]).map((each) => ({ name: each, isLocal }));
}

/** One statement, into which `format` puts nothing unquoted. */
const ONE_SET = /^\s*(re)?set\s([^;%]|%(\d+\$)?[IL])*;?\s*$/i;

/** Whether the text of an EXECUTE, which begins at `start`, is sure to be a SET or a RESET. */
export function buildsOnlySet(tokens: readonly Token[], start: number): boolean {
  const markAt = (at: number): string | undefined => textAt(tokens, at, "punctuation");
  const isSet = (at: number): boolean => ONE_SET.test(textAt(tokens, at, "string") ?? "");
  const afterCall = (name: number): number => {
    let [at, depth] = [name + 2, 1];
    for (; depth > 0 && at < tokens.length; at++) depth += Number(markAt(at) === "(") - Number(markAt(at) === ")");
    return at;
  };
  const calls = (at: number, names: RegExp): boolean =>
    names.test(textAt(tokens, at, "word") ?? "") && markAt(at + 1) === "(";
  if (calls(start, /^format$/))
    return isSet(start + 2) && markAt(start + 3) === "," && markAt(afterCall(start)) === ";";
  if (!isSet(start)) return false;
  const isJoined =
    textAt(tokens, start + 1, "operator") === "||" && calls(start + 2, /^quote_(ident|literal|nullable)$/);
  return markAt(isJoined ? afterCall(start + 2) : start + 1) === ";";
}

/** As the second string in `'update ' || name || ' set ' || assignments`. */
export const goesOnFromWrite = (scrap: string, all: readonly (string | undefined)[]): boolean =>
  /^\s+(re)?set\s/i.test(scrap) && all.some((each) => /\b(update|alter)\b/i.test(each ?? ""));
