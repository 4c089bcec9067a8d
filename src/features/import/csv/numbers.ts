import { type Spelt, Unreadable } from "./spellings.ts";

/** As PostgreSQL prints them. */
export const PLAIN_INTEGER = String.raw`-?\d+`;
export const PLAIN_NUMBER = String.raw`-?\d+(?:\.\d+)?(?:e[-+]?\d+)?`;

/** Thousands in threes, or as in India: 12,34,567. */
const written = (decimal: string, marks: string): RegExp =>
  new RegExp(
    String.raw`^(\d*|[1-9]\d{0,2}([${marks}'’ ])(?:(?:\d{3}\2)*|(?:\d\d\2)+)\d{3})(?:[${decimal}](\d*))?(e[-+]?\d+)?$`,
    "i",
  );

const WITH_POINT = written(".", ",");
const WITH_COMMA = written(",", ".");
const SPECIAL = /^(nan|[-+]?inf(inity)?)$/i;
const SIGNED = /^(?:([-+])\s*(.*)|\((.*)\)|(.*)-)$/;

export function readNumber(cell: string): Spelt {
  if (/^-?\d+$/.test(cell) || SPECIAL.test(cell)) return cell;
  // Most numbers have one mark, which can't be grouping thousands.
  if (/^-?\d+[.,](\d\d?|\d{4,})$/.test(cell)) {
    return cell.includes(".") ? { point: cell, comma: undefined } : { point: undefined, comma: cell.replace(",", ".") };
  }
  const text = /^[ -~]*$/.test(cell) ? cell : cell.replace(/[０-９．，－\s]/g, (wide) => wide.normalize("NFKC"));
  const [signed, sign = "-", ...rest] = SIGNED.exec(text.replace("−", "-")) ?? [];
  const digits = signed ? rest.join("") : text;
  const read = (pattern: RegExp): string | undefined => {
    const [matched, whole = "", , fraction = "", exponent = ""] = pattern.exec(digits) ?? [];
    if (!matched || whole + fraction === "") return undefined;
    const minus = signed && sign === "-" ? "-" : "";
    return `${minus}${whole.replace(/\D/g, "") || 0}${fraction && "."}${fraction}${exponent}`;
  };
  const [point, comma] = [read(WITH_POINT), read(WITH_COMMA)];
  if (point !== comma) return { point, comma };
  if (point !== undefined) return point;
  const hasUnit = /^\D{0,4}\d[\d\s.,'’]*\D*$/.test(text) && /[\p{L}\p{Sc}%]/u.test(text);
  return new Unreadable(hasUnit ? "is not a number: it has a unit or a word beside it" : "is not a number");
}

/** A spreadsheet writes 12 as 12.0, and rounds a long id to 1.23457E+15. */
export function wholeNumber(number: string): string | Unreadable {
  return /^(-?\d+)(?:\.0*)?$/.exec(number)?.[1] ?? new Unreadable("is not written as a whole number");
}
