// Syntax errors that come from the habits of psql or of a driver.
import { SqlError, SYNTAX_ERROR } from "../protocol/errors.ts";
import { type Token, tokensOf } from "./lexer.ts";
import { COPY_INSTEAD, INSPECT_INSTEAD } from "./split.ts";

const BEFORE_A_VALUE = new Set(["(", ",", "select", "like", "ilike", "between", "and", "limit", "offset"]);

export function withSyntaxHint(error: unknown, sql: string): unknown {
  if (!(error instanceof SqlError) || error.fields.sqlstate !== SYNTAX_ERROR || error.fields.hint) return error;
  const tokens = tokensOf(sql);
  const hint = forMetaCommand(tokens) ?? forPlaceholder(tokens);
  return hint ? error.with({ hint }) : error;
}

function forMetaCommand(tokens: readonly Token[]): string | undefined {
  const at = tokens.findIndex(({ kind, text }) => kind === "punctuation" && text === "\\");
  if (at < 0) return undefined;
  return `A psql meta-command is not SQL. ${tokens[at + 1]?.text === "copy" ? COPY_INSTEAD : INSPECT_INSTEAD}`;
}

/** `?` and `:name` count only where a value belongs: elsewhere they are jsonb's operator and a slice. */
function forPlaceholder(tokens: readonly Token[]): string | undefined {
  const isPlaceholder = ({ kind, text }: Token, at: number): boolean => {
    // The lexer takes `=?` for one operator.
    if (kind === "operator" && /^(=|[<>!]=|<>|[<>])\?$/.test(text)) return true;
    const isMark =
      kind === "operator" ? text === "?" : kind === "punctuation" && text === ":" && tokens[at + 1]?.kind === "word";
    const before = tokens[at - 1];
    return (
      isMark && (before?.kind === "operator" || (before?.kind !== "string" && BEFORE_A_VALUE.has(before?.text ?? "")))
    );
  };
  return tokens.some(isPlaceholder) ? "Write parameters as $1, $2 and so on, in place of ? or :name." : undefined;
}
