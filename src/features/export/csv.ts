// CSV as COPY reads it: NULL is an empty field, and the empty string is quoted.
import { BACKSLASH, QUOTE, SPACE } from "../../db/values/ascii.ts";
import { JsonBuffer } from "../../db/values/json-buffer.ts";
import type { Writer } from "../../db/values/scalars.ts";
import { looksLikeFormula } from "./formulas.ts";
import { byteTable, isNumeric, type TableStyle, writeAsItIs } from "./table-sink.ts";

const APOSTROPHE = 0x27;
const DOT = 0x2e;
const MONEY = 790;
const INTERVALS = [1186, 1187];
const UUID = 2950;

/** A reader may take a semicolon or a tab for the separator. */
const NEEDS_QUOTES = byteTable((character) => '",;\t\r\n'.includes(character));
/** Spares most values the decoding. 0xef leads the full-width signs. */
const MAY_START_FORMULA = byteTable((character) => looksLikeFormula(`${character}=`) || character === "\xef");

function writeField(out: JsonBuffer, source: Buffer, start: number, end: number, isFormula: boolean): void {
  const bytes = out.reserve(end - start + 1);
  let at = out.length;
  if (isFormula) bytes[at++] = APOSTROPHE;
  let index = start;
  for (; index < end && !NEEDS_QUOTES[source[index] as number]; index++) bytes[at++] = source[index] as number;
  if (index === end && !isMisreadBare(source, start, end)) out.length = at;
  else writeQuoted(out, source, start, end, isFormula);
}

/** Without quotes it would be a NULL, lose its spaces to a reader that trims, or end the data of a COPY. */
const isMisreadBare = (source: Buffer, start: number, end: number): boolean =>
  start === end ||
  source[start] === SPACE ||
  source[end - 1] === SPACE ||
  (end - start === 2 && source[start] === BACKSLASH && source[start + 1] === DOT);

function writeQuoted(out: JsonBuffer, source: Buffer, start: number, end: number, isFormula: boolean): void {
  const bytes = out.reserve(2 * (end - start) + 3);
  let at = out.length;
  bytes[at++] = QUOTE;
  if (isFormula) bytes[at++] = APOSTROPHE;
  for (let index = start; index < end; index++) {
    const byte = source[index] as number;
    if (byte === QUOTE) bytes[at++] = QUOTE;
    bytes[at++] = byte;
  }
  bytes[at++] = QUOTE;
  out.length = at;
}

const writeUnguarded: Writer = (out, source, start, end) => writeField(out, source, start, end, false);

const writeGuarded: Writer = (out, source, start, end) => {
  const mayBeFormula = start < end && MAY_START_FORMULA[source[start] as number] === 1;
  writeField(out, source, start, end, mayBeFormula && looksLikeFormula(source.toString("utf8", start, end)));
};

/** Under IntervalStyle sql_standard, one minus stands for days and time alike. Other styles would read the time as positive. */
const writeInterval: Writer = (out, source, start, end) => {
  const text = Buffer.from(source.toString("latin1", start, end).replace(/(?<=(?:^|")-\d+ )(?=\d)/g, "-"));
  writeUnguarded(out, text, 0, text.length);
};

function heading(name: string): string {
  const out = new JsonBuffer(64);
  const text = Buffer.from(name);
  writeGuarded(out, text, 0, text.length);
  return out.bytes.toString("utf8", 0, out.length);
}

export const CSV: TableStyle = {
  borders: ["", ",", "\n"],
  nullCell: "",
  header: ({ columns }) => `${columns.map(({ name }) => heading(name)).join(",")}\n`,
  writerFor(type, { typeOid }) {
    if (isNumeric(type) || type.kind === "boolean" || type.kind === "moment" || typeOid === UUID) return writeAsItIs;
    if (INTERVALS.includes(typeOid)) return writeInterval;
    // Where these start with a minus, it is a sign.
    return type.kind === "json" || typeOid === MONEY ? writeUnguarded : writeGuarded;
  },
};
