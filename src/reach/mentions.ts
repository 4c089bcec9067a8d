// What a text may refer to, told from its tokens alone. Where they leave doubt, a name is taken for all that it could be.
import { type Token, tokensOf } from "../sql/lexer.ts";
import type { Dialect, MentionedName, Mentions } from "./mention-kinds.ts";
import { TokenReader } from "./token-reader.ts";

/** One for each way in which the server may read the tokens. */
export function mentionsIn(tokens: readonly Token[], dialect: Dialect): Mentions[] {
  // After a dot, a keyword is a name like any other.
  const named = tokens.map((token, at): Token => {
    const followsDot = tokens[at - 1]?.kind === "punctuation" && tokens[at - 1]?.text === ".";
    return followsDot && token.kind === "word" ? { ...token, kind: "quoted" } : token;
  });
  // In an encoding of single bytes, letters beyond ASCII are folded too.
  const isUnfolded = (at: number): boolean =>
    tokens[at]?.kind === "word" && tokens[at].text !== tokens[at].text.toLowerCase();
  if (!tokens.some((_, at) => isUnfolded(at))) return [new TokenReader(named, dialect).read()];
  const folded = named.map((token, at) => (isUnfolded(at) ? { ...token, text: token.text.toLowerCase() } : token));
  return [named, folded].map((each) => new TokenReader(each, dialect).read());
}

/** For text that was stored, and may be run under either syntax of strings. */
export function mentionsInStored(text: string, dialect: Dialect): Mentions[] {
  const syntaxes = text.includes("\\'") ? [false, true] : [false];
  const all = syntaxes.flatMap((escapesEverywhere) => mentionsIn(tokensOf(text, escapesEverywhere), dialect));
  // A lone word, such as 'copy', is far more often a value than a command.
  const isWord = dialect === "scrap" && /^(?!checkpoint$)\w+$/i.test(text);
  return isWord ? all.map((mentions) => ({ ...mentions, commands: [], settings: [] })) : all;
}

const PART = /[a-z_]\w*|"[ !#-~]+"/i.source;
const PLAIN_NAME = new RegExp(`^(?:(${PART})\\.)?(${PART})$`, "i");

/** The name in a string such as 'public.t', unless it is written in an unusual way or as an OID. */
export function nameIn(literal: string | undefined): MentionedName | undefined {
  const [, schema, name] = (PLAIN_NAME.exec(literal ?? "") ?? []).map((part) => part && tokensOf(part)[0]?.text);
  return name ? { schema, name } : undefined;
}
