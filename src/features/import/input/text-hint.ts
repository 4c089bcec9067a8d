// A statement that compares an input's text with a number fails with an error that doesn't mention the input.
import { SqlError } from "../../../protocol/errors.ts";
import { advice, flag, type Spelling, sentences, spell } from "../../../protocol/hint.ts";
import { ident } from "../../../sql/quote.ts";
import { TEXT_TYPE } from "./declaration.ts";
import type { InputTable } from "./read-input.ts";

/** No such operator or function, and a mismatch of types. */
const WRONG_TYPE = ["42883", "42804"];
/** Only the message names the types that didn't fit. It spells them alike in every language. */
const NAMES_TEXT = /\btext\b/;
const SAMPLE_SIZE = 100;
/** A number with a leading zero is most likely a code. */
const LIKELY_TYPES: readonly (readonly [type: string, pattern: RegExp])[] = [
  ["int", /^-?(0|[1-9]\d{0,8})$/],
  ["numeric", /^-?(0|[1-9]\d*)([.,]\d+)?$/],
  ["date", /^\d{4}-\d\d-\d\d$/],
  ["boolean", /^(true|false)$/i],
  ["uuid", /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i],
];

export function withTextHint(error: unknown, tables: readonly InputTable[], spelling?: Spelling): unknown {
  const untyped = tables.filter(({ columns }) => columns.some(({ type }) => type === TEXT_TYPE));
  if (!(error instanceof SqlError) || !WRONG_TYPE.includes(error.fields.sqlstate) || untyped.length === 0) return error;
  if (!NAMES_TEXT.test(`${error.message} ${error.fields.detail ?? ""}`)) return error;
  const examples = untyped.map(declarationOf).join(" and ");
  const hint = advice`The columns of ${flag("input")} are text unless it gives their types, as in ${examples}`;
  return error.with({ hint: spell(sentences(error.fields.hint, hint), spelling) });
}

const asTyped = (name: string): string => (/^[a-z_][a-z\d_]*$/.test(name) ? name : ident(name));

function declarationOf({ name, columns }: InputTable): string {
  const typed = columns.map((column) => `${asTyped(column.name)} ${likelyType(column)}`);
  return `${asTyped(name)}(${typed.join(", ")})=…`;
}

function likelyType({ type, values }: InputTable["columns"][number]): string {
  if (type !== TEXT_TYPE) return type;
  const sample = values.slice(0, SAMPLE_SIZE).filter((value) => value !== null);
  const fits = (pattern: RegExp): boolean => sample.length > 0 && sample.every((value) => pattern.test(value));
  return LIKELY_TYPES.find(([, pattern]) => fits(pattern))?.[0] ?? "text";
}
