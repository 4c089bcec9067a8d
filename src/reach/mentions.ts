// What a text may refer to, told from its tokens alone. Where they leave doubt, a name is taken for all that it could be.
import { type Token, tokensOf } from "../sql/lexer.ts";
import { TokenReader } from "./token-reader.ts";

export interface MentionedName {
  readonly schema?: string;
  readonly name: string;
}

export interface RelationMention extends MentionedName {
  readonly isWritten: boolean;
}

export interface CallMention extends MentionedName {
  /** `(x).f` and `t.f` can both mean `f(…)`, but the second only passes a row. */
  readonly syntax: "call" | "field" | "row";
  /** For each argument, its text if it is a lone string. */
  readonly literals: (string | undefined)[];
  hasNamedArguments?: boolean;
}

export interface OperatorMention extends MentionedName {
  /** For the left and the right operand: it has a type of its own, unlike a string, a null or a parameter. */
  readonly isTyped: readonly [boolean, boolean];
}

export interface Mentions {
  readonly relations: RelationMention[];
  readonly calls: CallMention[];
  readonly operators: OperatorMention[];
  /** The types that it converts values to. */
  readonly types: MentionedName[];
  readonly preparedStatements: string[];
  readonly cursors: string[];
  /** The first word of each statement. */
  readonly commands: string[];
  /** Its strings, but for messages. */
  readonly literals: string[];
  /** It runs SQL that is built at run time. */
  isDynamic: boolean;
  /** It may change what later names mean, by setting the search path or the role. */
  changesPath: boolean;
  buildsArrays: boolean;
}

/** A scrap is a string that may become a part of a statement, such as a table's name. */
export type Dialect = "sql" | "plpgsql" | "scrap";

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
  return isWord ? all.map((mentions) => ({ ...mentions, commands: [] })) : all;
}

const PART = /[a-z_]\w*|"[ !#-~]+"/i.source;
const PLAIN_NAME = new RegExp(`^(?:(${PART})\\.)?(${PART})$`, "i");

/** The name in a string such as 'public.t', unless it is written in an unusual way or as an OID. */
export function nameIn(literal: string | undefined): MentionedName | undefined {
  const [, schema, name] = (PLAIN_NAME.exec(literal ?? "") ?? []).map((part) => part && tokensOf(part)[0]?.text);
  return name ? { schema, name } : undefined;
}
