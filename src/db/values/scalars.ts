// PostgreSQL's text output of each scalar, rewritten as the JSON that to_json gives.
import { Failure } from "../../protocol/errors.ts";
import {
  BACKSLASH,
  CAPITAL_C,
  CAPITAL_T,
  MINUS,
  NINE,
  PLUS,
  QUOTE,
  SMALL_T,
  SMALL_X,
  SMALL_Y,
  SPACE,
  ZERO,
} from "./ascii.ts";
import { type JsonBuffer, jsonLiteral } from "./json-buffer.ts";

/** Appends the value in `source[start, end)` as JSON. */
export type Writer = (out: JsonBuffer, source: Buffer, start: number, end: number) => void;

const TRUE = jsonLiteral("true");
const FALSE = jsonLiteral("false");
const NO_MINUTES = jsonLiteral(":00");

const isDigit = (byte: number | undefined): boolean => byte !== undefined && byte >= ZERO && byte <= NINE;

export function undecodable(why: string): Failure {
  return new Failure("decode_failed", `a value could not be decoded: ${why}`, { hint: "Cast the column to text." });
}

export const writeText: Writer = (out, source, start, end) => out.string(source, start, end);

export const writeBoolean: Writer = (out, source, start) => out.literal(source[start] === SMALL_T ? TRUE : FALSE);

export const writeNumber: Writer = (out, source, start, end) => {
  // NaN and the infinities end in a letter, and JSON has no number for them.
  if (isDigit(source[end - 1])) out.copy(source, start, end);
  else out.string(source, start, end);
};

/** Drops the white space between tokens, since a frame is one compact line. */
export const writeJson: Writer = (out, source, start, end) => {
  const bytes = out.reserve(end - start);
  let at = out.length;
  let inString = false;
  for (let index = start; index < end; index++) {
    const byte = source[index] as number;
    if (byte <= SPACE && !inString) continue;
    bytes[at++] = byte;
    if (byte === QUOTE) inString = !inString;
    else if (byte === BACKSLASH) bytes[at++] = source[++index] as number;
  }
  out.length = at;
};

/** Dates and timestamps: `0044-03-15 12:00:00+01 BC` becomes `0044-03-15T12:00:00+01:00 BC`. */
export const writeMoment: Writer = (out, source, start, end) => {
  if (source[end - 1] === SMALL_Y) return out.string(source, start, end); // infinity

  let dash = start;
  while (dash < end && isDigit(source[dash])) dash++;
  if (dash - start < 4 || source[dash] !== MINUS) throw undecodable("the statement changed DateStyle from ISO");

  const timeStart = dash + "-MM-DD ".length;
  const eraStart = source[end - 1] === CAPITAL_C ? end - " BC".length : end;
  out.byte(QUOTE);
  out.copy(source, start, eraStart);
  if (timeStart < eraStart) {
    out.bytes[out.length - (eraStart - timeStart) - 1] = CAPITAL_T;
    const sign = source[eraStart - "+HH".length];
    if (sign === PLUS || sign === MINUS) out.literal(NO_MINUTES);
  }
  if (eraStart < end) out.copy(source, eraStart, end);
  out.byte(QUOTE);
};

/** Always hex, also where the server's bytea_output is `escape`. */
export const writeBytea: Writer = (out, source, start, end) => {
  const isHex = end - start >= 2 && source[start] === BACKSLASH && source[start + 1] === SMALL_X;
  if (isHex) return out.string(source, start, end);
  const raw = source
    .toString("latin1", start, end)
    .replace(/\\(\\|[0-7]{3})/g, (_, body) => (body === "\\" ? body : String.fromCharCode(Number.parseInt(body, 8))));
  const hex = Buffer.from(`\\x${Buffer.from(raw, "latin1").toString("hex")}`);
  out.string(hex, 0, hex.length);
};

/** A proxy that hangs up may write over the rest of a row, and a length is then any number. */
export const cutShort = (): Failure => undecodable("its row was cut short");
