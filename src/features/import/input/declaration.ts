// Reads NAME(column type, …)=FILE.
import { Failure } from "../../../protocol/errors.ts";
import { type Token, tokensOf } from "../../../sql/lexer.ts";
import { ident } from "../../../sql/quote.ts";

export interface DeclaredColumn {
  readonly name: string;
  /** As SQL. Its brackets are balanced and it holds no string or comment, so it can't be more than a type. */
  readonly type: string;
}

export interface InputDeclaration {
  readonly name: string;
  /** Without them, the header names the columns and all are text. */
  readonly columns?: readonly DeclaredColumn[];
  readonly path: string;
}

export const TEXT_TYPE = "pg_catalog.text";

const SHAPE = /^((?:"[^"]*"|[^"(=])+)(?:\(((?:"[^"]*"|[^"=])*)\)\s*)?=(.+)$/s;
const WORDS = "w(?:\\.?w)*";
/** Over a letter for each token: `timestamp(3) with time zone[]` is `w(n)www[]`. */
const TYPE = new RegExp(String.raw`^(?:${WORDS}(?:\([nw](?:,[nw])*\)w*)?(?:\[n?\])*)?$`);

const isName = ({ kind }: Token): boolean => kind === "word" || kind === "quoted";
const letterOf = (token: Token): string =>
  isName(token) ? "w" : token.kind === "number" ? "n" : token.kind === "punctuation" ? token.text : "?";

export function readDeclaration(text: string): InputDeclaration {
  const malformed = (why: string): Failure =>
    new Failure("invalid_request", `the input ${text.slice(0, 200)} ${why}`, {
      hint: 'Write it as prices(sku text, "unit price" numeric)=prices.csv, or as prices=prices.csv for columns of text.',
    });
  const [, head = "", list, path] = SHAPE.exec(text) ?? [];
  const [name, another] = tokensOf(head);
  if (!path || !name || !isName(name) || another) throw malformed("is not of the form NAME(column type, …)=FILE");
  if (list === undefined) return { name: name.text, path };

  const columns = itemsOf(tokensOf(list)).map(([column, ...type], index): DeclaredColumn => {
    if (!column || !isName(column) || !TYPE.test(type.map(letterOf).join(""))) {
      throw malformed(`has no name and type for its column ${index + 1}`);
    }
    const sql = type.map(({ kind, text }) => (kind === "quoted" ? ident(text) : text)).join(" ");
    return { name: column.text, type: sql || TEXT_TYPE };
  });
  const twice = columns.find(({ name }, index) => columns.findIndex((each) => each.name === name) < index);
  if (twice) throw malformed(`lists the column ${twice.name} twice`);
  return { name: name.text, columns, path };
}

/** Cuts at the commas outside parentheses. */
function itemsOf(tokens: readonly Token[]): Token[][] {
  const items: Token[][] = [[]];
  let depth = 0;
  for (const token of tokens) {
    const letter = letterOf(token);
    depth += Number(letter === "(") - Number(letter === ")");
    if (letter === "," && depth === 0) items.push([]);
    else items.at(-1)?.push(token);
  }
  return items;
}
