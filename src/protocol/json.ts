import { parse } from "lossless-json";
import { Failure } from "./errors.ts";
import { MAX_NESTING } from "./limits.ts";
import { RawJson } from "./raw-json.ts";

export type Json = null | boolean | number | string | RawJson | readonly Json[] | { readonly [key: string]: Json };

/**
 * Parses JSON and keeps each number as RawJson. Of two equal keys the last wins, as in PostgreSQL. On Node 20, JSON.parse
 * doesn't give a number's text, and lossless-json's strings take 32 bytes a character.
 */
export function parseJson(text: string): Json {
  const { indexed, numbers } = withIndexedNumbers(text);
  try {
    return withExactNumbers(JSON.parse(indexed), numbers) as Json;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new SyntaxError(`not valid JSON${placeOfFault(text)}`);
  }
}

const MAX_SEARCHED_LENGTH = 2 ** 20;

/** V8's own message may have no position, and may quote a secret. */
function placeOfFault(text: string): string {
  try {
    if (text.length <= MAX_SEARCHED_LENGTH) parse(text, null, { onDuplicateKey: () => undefined });
    return "";
  } catch (error) {
    return / at position \d+$/.exec((error as Error).message)?.[0] ?? "";
  }
}

/** Moves each number but the small natural ones, which a double holds exactly, to `numbers`. -1, -2… take their places. */
function withIndexedNumbers(text: string): { indexed: string; numbers: string[] } {
  const token = /"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
  const numbers: string[] = [];
  let parts: string[] = [];
  let [indexed, copied] = ["", 0];
  for (let found = token.exec(text); found; found = token.exec(text)) {
    const digits = found[0];
    if (digits === '"') token.lastIndex = closingQuote(text, found.index) + 1;
    else if (!/^\d{1,15}$/.test(digits)) {
      // The spaces keep a malformed number, such as 1.0.5, from becoming a valid one.
      parts.push(text.slice(copied, found.index), ` -${numbers.push(digits)} `);
      copied = token.lastIndex;
      // Small parts take several times the size of their text.
      if (parts.length > 1000) [indexed, parts] = [indexed + parts.join(""), []];
    }
  }
  return { indexed: indexed + parts.join("") + text.slice(copied), numbers };
}

/** Changes `value` in place. A reviver would take several times as long. */
function withExactNumbers(value: unknown, numbers: readonly string[]): unknown {
  if (typeof value === "number") return new RawJson(value < 0 ? (numbers[-value - 1] as string) : String(value));
  if (typeof value !== "object" || value === null) return value;
  const members = value as Record<string, unknown>;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value))
    members[key] = withExactNumbers(members[key], numbers);
  return value;
}

/** The end of the text, if the string is never closed. A pattern would run out of stack on many escapes. */
function closingQuote(text: string, opening: number): number {
  for (let quote = text.indexOf('"', opening + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote;
  }
  return text.length;
}

/** Refuses input that is too deep to parse. `what` names it in the error. */
export function checkNesting(text: string, what: string): void {
  if (text.length <= MAX_NESTING || nestingOf(text) <= MAX_NESTING) return;
  throw new Failure(
    "invalid_request",
    `${what} is not valid JSON within the limit of ${MAX_NESTING} levels of nesting`,
    {
      hint: "Pass a deeper value as a string.",
    },
  );
}

/** Calls `visit` for each bracket and comma outside a string, with the depth that follows it. */
function walk(text: string, visit: (index: number, depth: number) => void): void {
  let depth = 0;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') index = closingQuote(text, index);
    else if (character === "[" || character === "{") visit(index, ++depth);
    else if (character === "]" || character === "}") visit(index, --depth);
    else if (character === ",") visit(index, depth);
  }
}

function nestingOf(text: string): number {
  let deepest = 0;
  walk(text, (_, depth) => {
    deepest = Math.max(deepest, depth);
  });
  return deepest;
}

/** Cuts a JSON array into arrays of about `length` characters. Parsed whole, it would take many times its size. */
export function slicesOf(array: string, length: number): string[] {
  const slices: string[] = [];
  let start = 0;
  walk(array, (index, depth) => {
    if (depth > 0 && (depth > 1 || array[index] !== "," || index - start < length)) return;
    slices.push(`[${array.slice(start + 1, index)}]`);
    start = index;
  });
  return slices;
}

/** A parsed number, or those of an array, as `--numbers string` gives them. */
export function numbersAsStrings(value: Json): Json {
  if (Array.isArray(value)) return value.map(numbersAsStrings);
  return value instanceof RawJson ? value.toString() : value;
}

/** Compact JSON, as JSON.stringify writes it, with RawJson and bigint written exactly. */
export function encodeJson(value: unknown): string {
  return isPlain(value) ? (JSON.stringify(value) ?? "null") : encodedExactly(value);
}

/** Whether JSON.stringify, which takes half the time, writes all of a value exactly. */
function isPlain(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return typeof value !== "bigint";
  if (Array.isArray(value)) {
    for (const item of value) if (!isPlain(item)) return false;
    return true;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) if (!isPlain((value as Record<string, unknown>)[key])) return false;
  return true;
}

function encodedExactly(value: unknown): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "bigint" || value instanceof RawJson) return value.toString();
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  let members = "";
  if (Array.isArray(value)) {
    for (const item of value) members += `${members && ","}${encodedExactly(item)}`;
    return `[${members}]`;
  }
  for (const key in value) {
    const member = (value as Record<string, unknown>)[key];
    if (member !== undefined) members += `${members && ","}${quoted(key)}:${encodedExactly(member)}`;
  }
  return `{${members}}`;
}

/** Most strings in a frame are plain names, for which JSON.stringify's set-up is the whole cost. */
function quoted(text: string): string {
  return /^[\w ]*$/.test(text) ? `"${text}"` : JSON.stringify(text);
}
