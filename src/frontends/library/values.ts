// Between JavaScript's values and the exact JSON of requests and frames.
import { isSafeNumber } from "lossless-json";
import { Failure } from "../../protocol/errors.ts";
import { type Json, parseJson } from "../../protocol/json.ts";
import { MAX_NESTING, MAX_PARAMS_BYTES, tooLarge } from "../../protocol/limits.ts";
import { RawJson } from "../../protocol/raw-json.ts";

/** A number that a double can't hold. `String(n)` gives every digit, and as a parameter it is that number again. */
export class ExactNumber extends RawJson {
  toJSON(): string {
    return this.toString();
  }
}

/** Finds, in compact JSON, every number that JSON.parse might alter: one with many digits or an exponent. */
const DOUBTFUL_NUMBER = /[:,[]-?(?:[\d.]{16}|[\d.]+e)/i;

export function decoded<T>(json: string): T {
  return DOUBTFUL_NUMBER.test(json) ? (withNumbers(parseJson(json)) as T) : JSON.parse(json);
}

function withNumbers(value: Json): unknown {
  if (value instanceof RawJson) {
    const digits = value.toString();
    return isSafeNumber(digits) ? Number(digits) : new ExactNumber(digits);
  }
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withNumbers);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withNumbers(member)]));
}

/** What any value counts for beside its text, so that a list of many small ones has a limit too. */
const VALUE_BYTES = 16;

/** What to pass in place of a value that is refused, by its kind. */
const INSTEAD: Readonly<Record<string, string>> = {
  Undefined: "Pass null for SQL NULL.",
  Map: "Pass a plain object, as Object.fromEntries(map) gives.",
  Set: "Pass an array, as [...set] gives.",
  Promise: "Await it first.",
  Date: "Check the text or number that the Date was made from.",
};
const ANY_PARAMETER =
  "Pass null, a boolean, a number, a bigint, a string, a Date, a Uint8Array, an array or a plain object.";

/** Whatever JSON.stringify would silently turn into null or `{}` is written properly or refused. */
export function encodedParams(params: readonly unknown[]): Json[] {
  if (!Array.isArray(params)) throw new Failure("invalid_params", "the parameters must be an array");
  let room = MAX_PARAMS_BYTES;
  const spend = (bytes: number): void => {
    room -= bytes;
    if (room < 0)
      throw tooLarge("the text of the parameters", MAX_PARAMS_BYTES, "Send the data in several statements.");
  };
  return Array.from(params, (value, index) => encoded(value, `$${index + 1}`, spend));
}

function encoded(value: unknown, name: string, spend: (bytes: number) => void, depth = 0): Json {
  if (depth > MAX_NESTING) {
    throw new Failure("invalid_params", `parameter ${name} nests deeper than the limit of ${MAX_NESTING} levels`, {
      hint: "Pass a deeper value as a string. A value that contains itself can't be sent.",
    });
  }
  spend(VALUE_BYTES + textBytes(value));
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (value instanceof RawJson) return value;
  if (typeof value === "bigint") return new RawJson(String(value));
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString("hex")}`;
  if (Array.isArray(value)) return Array.from(value, (item) => encoded(item, name, spend, depth + 1));
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object") {
    const what = kind === "Date" ? "an invalid Date" : value === undefined ? "undefined" : `a ${kind}`;
    throw new Failure("invalid_params", `parameter ${name} holds ${what}`, { hint: INSTEAD[kind] ?? ANY_PARAMETER });
  }
  const object = value as { readonly toJSON?: unknown };
  if (typeof object.toJSON === "function") return encoded(object.toJSON(), name, spend, depth + 1);
  const members = Object.entries(object).filter(([, member]) => member !== undefined);
  for (const [key] of members) spend(textBytes(key));
  return Object.fromEntries(members.map(([key, member]) => [key, encoded(member, name, spend, depth + 1)]));
}

function textBytes(value: unknown): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  return value instanceof Uint8Array ? 2 * value.length : 0;
}
