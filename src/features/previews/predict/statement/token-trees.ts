// A statement's own tokens, nested by their brackets, so that derived SQL can be spliced from the user's text.
import type { ScanToken } from "libpg-query";
import { portable } from "../../../../sql/quote.ts";

/** A token, or a bracketed group of pieces. */
interface TokenTree {
  /** A keyword in lower case, or a mark such as "," or "(". Empty for a name or a constant. */
  readonly word: string;
  /** With the space before it, if there was one. A comment counts as a space. */
  readonly text: string;
  /** The byte offset of its end, to compare with the locations in a parse tree. */
  readonly end: number;
  readonly inner?: TokenTrees;
}

export type TokenTrees = readonly TokenTree[];

export function tokenTreesOf(sql: string, tokens: readonly ScanToken[]): TokenTrees {
  const bytes = Buffer.from(sql);
  const open: { readonly opener: TokenTree; readonly outer: TokenTree[] }[] = [];
  let level: TokenTree[] = [];
  let last: TokenTree | undefined;
  for (const token of tokens) {
    const spelled = bytes.toString("utf8", token.start, token.end);
    const text = spelled.startsWith("'") ? portable(spelled) : spelled;
    if (token.tokenName.endsWith("_COMMENT") || text === ";") continue;
    // After a dot or AS, even a reserved word is a name.
    const isKeyword = token.keywordKind > 0 && last?.word !== "." && last?.word !== "as";
    const word = isKeyword || /^[()[\],.=:*]$/.test(text) ? text.toLowerCase() : "";
    last = { word, text: token.start === last?.end ? text : ` ${text}`, end: token.end };
    const group = word === ")" || word === "]" ? open.pop() : undefined;
    if (group) {
      const inner = withoutLocking(level);
      level = group.outer;
      level.push({
        word: group.opener.word,
        text: group.opener.text + sourceText(inner) + text,
        end: token.end,
        inner,
      });
    } else if (word === "(" || word === "[") {
      open.push({ opener: last, outer: level });
      level = [];
    } else level.push(last);
  }
  return withoutLocking(level);
}

const LOCK_STRENGTHS = ["update", "share", "no", "key"];
const AFTER_LOCKING = ["limit", "offset", "fetch", "on", "returning"];

/** A read can't take row locks, and the apply takes its own. */
function withoutLocking(pieces: TokenTrees): TokenTrees {
  const start = pieces.findIndex(
    ({ word }, at) => word === "for" && LOCK_STRENGTHS.includes(pieces[at + 1]?.word ?? ""),
  );
  if (start < 0 || !pieces.some(({ word }) => word === "select")) return pieces;
  const end = pieces.findIndex(({ word }, at) => at > start && AFTER_LOCKING.includes(word));
  return pieces.toSpliced(start, end < 0 ? pieces.length : end - start);
}

export function sourceText(pieces: TokenTrees): string {
  return pieces
    .map(({ text }) => text)
    .join("")
    .trimStart();
}

/** The pieces from the one that holds `location`. */
export function startingAt(pieces: TokenTrees, location = 0): TokenTrees {
  return pieces.slice(pieces.findIndex(({ end }) => end > location));
}

/** The pieces before and after the first `word`. FROM is passed over in IS DISTINCT FROM. */
export function cut(pieces: TokenTrees, word: string): [before: TokenTrees, after?: TokenTrees] {
  const at = pieces.findIndex(
    (piece, index) => piece.word === word && (word !== "from" || pieces[index - 1]?.word !== "distinct"),
  );
  return at < 0 ? [pieces] : [pieces.slice(0, at), pieces.slice(at + 1)];
}

/** The runs between each `word`, outside any CASE. */
export function split(pieces: TokenTrees, word = ","): TokenTrees[] {
  const runs: TokenTree[][] = [[]];
  let cases = 0;
  for (const piece of pieces) {
    if (piece.word === "case") cases++;
    else if (piece.word === "end") cases--;
    if (piece.word === word && cases === 0) runs.push([]);
    else runs.at(-1)?.push(piece);
  }
  return runs;
}

/** The items of the list in the last brackets. */
export function listIn(pieces: TokenTrees): TokenTrees[] {
  return split(pieces.at(-1)?.inner ?? []);
}

/** The fields of `(a, b)` or `ROW(a, b)`, in any number of parentheses. */
export function rowFields(pieces: TokenTrees): TokenTrees[] {
  const fields = listIn(pieces);
  return pieces.length === 1 && fields.length === 1 ? rowFields(fields[0] as TokenTrees) : fields;
}
