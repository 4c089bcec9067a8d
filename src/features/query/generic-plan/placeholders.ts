// pg_stat_statements puts $n wherever a constant stood, also where SQL takes no parameter or can't tell its type.
import type { ScanToken } from "libpg-query";
import type { SqlError } from "../../../protocol/errors.ts";
import type { Parser } from "../../../sql/parser.ts";

export const isPlaceholder = (token: ScanToken | undefined): boolean => /^\$\d+$/.test(token?.text ?? "");

interface Edit extends Pick<ScanToken, "start" | "end"> {
  readonly text: string;
}

/** The edits are in order, and don't overlap. */
export function edited(sql: string, edits: readonly Edit[]): string {
  const bytes = Buffer.from(sql);
  const before = (index: number, end?: number): string => bytes.toString("utf8", edits[index - 1]?.end ?? 0, end);
  return edits.map(({ start, text }, index) => before(index, start) + text).join("") + before(edits.length);
}

const TYPED_LITERAL =
  /(?:^| )(interval|date|time(?:stamp)?(?:tz| with(?:out)? time zone)?|uuid|jsonb?|inet|numeric|text|bool(?:ean)?)$/;
const INTERVAL_FIELD = /^(year|month|day|hour|minute|second|to)$/i;

/** Mends `interval $1` and `extract($1 from …)`, which our grammar takes and the server doesn't. */
export function parsable(sql: string, parser: Parser): string {
  const tokens = parser.scan(sql);
  const edits = tokens.flatMap((token, index): Edit[] => {
    if (!isPlaceholder(token)) return [];
    const words = tokens.slice(Math.max(index - 4, 0), index).map(({ text }) => text.toLowerCase());
    if (words.slice(-2).join("") === "extract(") return [{ ...token, text: "epoch" }];
    const type = TYPED_LITERAL.exec(words.join(" "))?.[1];
    if (!type) return [];
    let last = index;
    while (type === "interval" && INTERVAL_FIELD.test(tokens[last + 1]?.text ?? "")) last++;
    const { start } = tokens[index - type.split(" ").length] as ScanToken;
    return [{ start, end: (tokens[last] as ScanToken).end, text: `${token.text}::${type}` }];
  });
  return edited(sql, edits);
}

export interface Untyped {
  readonly sql: string;
  /** OIDs for the placeholders, or 0 for the server to infer one. */
  readonly paramTypes: readonly number[];
}

const TEXT_OID = 25;
const INDETERMINATE_TYPE = "42P18";
const GROUPING_ERROR = "42803";
/** No such operator or function, several of them, or a type that doesn't fit. */
const MISMATCHES = ["42883", "42725", "42804"];
const GUESSES = ["int4", "interval", "text"];

/** The statement with one more guess at what its constants were, if the server's error calls for one. */
export function amended({ sql, paramTypes }: Untyped, { fields }: SqlError, parser: Parser): Untyped | undefined {
  const tokens = parser.scan(sql);
  const placeholders = tokens.filter(isPlaceholder);
  if (fields.sqlstate === INDETERMINATE_TYPE) {
    const [name = "", number] = /\$(\d+)/.exec(fields.message) ?? [];
    const uses = placeholders.filter(({ text }) => text === name);
    const types = Array.from({ length: Math.max(Number(number), paramTypes.length) }, (_, at) => paramTypes[at] ?? 0);
    if (!number || types[Number(number) - 1]) return undefined;
    const casts = uses.map((token) => ({ ...token, text: `${name}::pg_catalog.text` }));
    return { sql: edited(sql, casts), paramTypes: types.with(Number(number) - 1, TEXT_OID) };
  }
  const edits = fields.sqlstate === GROUPING_ERROR ? repeats(tokens) : guessNear(sql, tokens, fields);
  return edits.length > 0 ? { sql: edited(sql, edits), paramTypes } : undefined;
}

/** `date_trunc($1, day)` in the select list and `date_trunc($2, day)` in GROUP BY were the same expression. */
function repeats(tokens: readonly ScanToken[]): Edit[] {
  const first = new Map<string, string>();
  return tokens.flatMap((token, index) => {
    if (!isPlaceholder(token)) return [];
    const after = tokens[index - 1]?.text === "(" ? 3 : 0;
    const around = [...tokens.slice(Math.max(index - 2, 0), index), ...tokens.slice(index + 1, index + after)];
    const setting = around.map(({ text }) => text.toLowerCase()).join(" ");
    const text = first.get(setting) ?? token.text;
    first.set(setting, text);
    return text === token.text ? [] : [{ ...token, text }];
  });
}

/** The error points at an operator or a function. The placeholder after it gets the next type that it hasn't had. */
function guessNear(sql: string, tokens: readonly ScanToken[], { sqlstate, position }: SqlError["fields"]): Edit[] {
  if (!MISMATCHES.includes(sqlstate) || !position) return [];
  const offset = Buffer.byteLength([...sql].slice(0, Number(position) - 1).join(""));
  const at = tokens.findIndex(({ start }) => start >= offset);
  // In `day > now() - $1` the server takes $1 for a timestamp, and only the comparison fails.
  const near = [1, 0, 2, -1, 3, 4, 5, 6].map((step) => at + step).filter((index) => isPlaceholder(tokens[index]));
  for (const index of near) {
    const [token, cast, schema, , type] = tokens.slice(index, index + 5) as [ScanToken, ...ScanToken[]];
    const isGuessed = cast?.text === "::" && schema?.text === "pg_catalog";
    const next = isGuessed ? GUESSES[GUESSES.indexOf(type?.text ?? "") + 1] : cast?.text !== "::" && GUESSES[0];
    const end = isGuessed && type ? type.end : token.end;
    if (next) return [{ start: token.start, end, text: `${token.text}::pg_catalog.${next}` }];
  }
  return [];
}
