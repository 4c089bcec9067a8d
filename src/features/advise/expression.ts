// The expressions in a verbose plan. PostgreSQL prints each operation in parentheses and each column with its alias, so
// tokens are enough to take them apart, and a key keeps the server's own wording.
import type { Parser } from "../../sql/parser.ts";
import { unquotedIdent } from "../../sql/quote.ts";

interface Piece {
  /** With the space before it. */
  readonly spaced: string;
  readonly text: string;
}

export type Expression = readonly Piece[];

export function piecesOf(text: string, parser: Parser): Expression {
  const tokens = parser.scan(text);
  const bytes = Buffer.from(text);
  return tokens.map(({ start, end }, index) => ({
    text: bytes.toString("utf8", start, end),
    spaced: bytes.toString("utf8", tokens[index - 1]?.end ?? 0, end),
  }));
}

/** The positions of the pieces that are inside no brackets. */
function outermost(expression: Expression): number[] {
  let depth = 0;
  return [...expression.keys()].filter((index) => {
    const { text } = expression[index] as Piece;
    if (/^([)\]]|END)$/.test(text)) depth--;
    const isOutside = depth === 0;
    if (/^([([]|CASE)$/.test(text)) depth++;
    return isOutside;
  });
}

export function unwrapped(expression: Expression): Expression {
  const isWrapped = expression[0]?.text === "(" && outermost(expression).length === 2;
  return isWrapped ? unwrapped(expression.slice(1, -1)) : expression;
}

/** The operands of AND or OR, however they are nested. */
export function operands(wrapped: Expression, word: "AND" | "OR"): Expression[] {
  const expression = unwrapped(wrapped);
  const cuts = outermost(expression).filter((index) => expression[index]?.text === word);
  if (cuts.length === 0) return [expression];
  return [-1, ...cuts].flatMap((cut, index) => operands(expression.slice(cut + 1, cuts[index]), word));
}

export const printed = (expression: Expression): string =>
  expression
    .map(({ spaced }) => spaced)
    .join("")
    .trim();

interface Comparison {
  readonly left: Expression;
  /** Such as `=`, `= ANY` or `IS NULL`. */
  readonly operator: string;
  readonly right: Expression;
}

export function comparisonIn(expression: Expression): Comparison | undefined {
  const outer = outermost(expression);
  const at = outer.find(
    (index) => index > 0 && /^([-+*/<>=~!@#%^&|?]+|IS|OPERATOR)$/.test(expression[index]?.text ?? ""),
  );
  if (at === undefined) return undefined;
  const [left, rest] = [expression.slice(0, at), expression.slice(at)];
  if (rest[0]?.text === "IS") return { left, operator: printed(rest), right: [] };
  // Under a search path that hides it, an operator is OPERATOR(pg_catalog.=).
  const length = rest[0]?.text === "OPERATOR" ? 6 : 1;
  const symbol = rest[length === 1 ? 0 : 4]?.text ?? "";
  const right = rest.slice(length);
  const isList = /^(ANY|ALL)$/.test(right[0]?.text ?? "");
  return isList
    ? { left, operator: `${symbol} ${right[0]?.text}`, right: right.slice(1) }
    : { left, operator: symbol, right };
}

export const bareName = (text: string): string => (text.startsWith('"') ? unquotedIdent(text) : text);

function isAlias(expression: Expression, index: number): boolean {
  const [before, dot, after] = [index - 1, index + 1, index + 3].map((at) => expression[at]?.text);
  const isNamed = before === "::" || before === "COLLATE" || expression[index - 2]?.text === "OPERATOR";
  return dot === "." && expression[index]?.text !== ")" && before !== "." && after !== "(" && !isNamed;
}

/** The aliases of the tables whose columns it uses. */
export function aliasesIn(expression: Expression): string[] {
  return [...new Set(expression.flatMap(({ text }, index) => (isAlias(expression, index) ? [bareName(text)] : [])))];
}

export function withoutAliases(expression: Expression): Expression {
  return expression.flatMap((piece, index) => {
    if (isAlias(expression, index) || isAlias(expression, index - 1)) return [];
    const alias = isAlias(expression, index - 2) ? expression[index - 2] : undefined;
    return [alias ? { ...piece, spaced: alias.spaced.slice(0, -alias.text.length) + piece.text } : piece];
  });
}

/** It rests on a placeholder or a subquery. */
export const varies = (expression: Expression): boolean =>
  expression.some(({ text }) => /^(\$\d+|(Sub|Init)Plan|SQL|CURRENT_\w+|LOCALTIME\w*)$/.test(text));

/** The names of the functions that it calls. */
export const functionsIn = (expression: Expression): string[] =>
  expression.flatMap(({ text }, index) =>
    expression[index + 1]?.spaced === "(" && /^["a-z_]/.test(text) ? [bareName(text)] : [],
  );
