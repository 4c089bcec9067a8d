// PostgreSQL's text output of arrays and composites, rewritten as JSON.
import {
  BACKSLASH,
  CAPITAL_N,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  CLOSE_PARENTHESIS,
  COMMA,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from "./ascii.ts";
import { type JsonBuffer, jsonLiteral, type Literal } from "./json-buffer.ts";
import { undecodable, type Writer } from "./scalars.ts";

export const NULL = jsonLiteral("null");

/** A column or a field: the JSON that goes before its value, and how to write the value. */
export interface MemberEncoder {
  readonly prefix: Literal;
  readonly write: Writer;
}

/** The members of a JSON object; with no names, of an array. */
export function membersOf(writers: readonly Writer[], names?: readonly string[]): MemberEncoder[] {
  return writers.map((write, index) => {
    const key = names ? `${JSON.stringify(names[index])}:` : "";
    return { prefix: jsonLiteral(index === 0 ? key : `,${key}`), write };
  });
}

export function arrayWriter(element: Writer, delimiter: number): Writer {
  return (out, source, start, end) => {
    // Bounds, as in `[0:1]={a,b}`, have no place in JSON.
    let at = source[start] === OPEN_BRACKET ? source.indexOf(OPEN_BRACE, start) : start;
    if (at < 0) throw undecodable("malformed array");
    while (at < end) {
      const byte = source[at];
      if (byte === QUOTE) {
        at = writeQuoted(out, element, source, at, end);
      } else if (byte === OPEN_BRACE || byte === CLOSE_BRACE || byte === delimiter) {
        out.byte(byte === delimiter ? COMMA : byte === OPEN_BRACE ? OPEN_BRACKET : CLOSE_BRACKET);
        at++;
      } else {
        const stop = find(source, at, end, delimiter, CLOSE_BRACE);
        if (isNull(source, at, stop)) out.literal(NULL);
        else element(out, source, at, stop);
        at = stop;
      }
    }
  };
}

/** int2vector and oidvector: elements parted by spaces. */
export function vectorWriter(element: Writer): Writer {
  return (out, source, start, end) => {
    out.byte(OPEN_BRACKET);
    for (let at = start; at < end; ) {
      if (at > start) out.byte(COMMA);
      const stop = find(source, at, end, SPACE, SPACE);
      element(out, source, at, stop);
      at = stop + 1;
    }
    out.byte(CLOSE_BRACKET);
  };
}

export function compositeWriter(fields: readonly MemberEncoder[]): Writer {
  return (out, source, start, end) => {
    let at = start;
    out.byte(OPEN_BRACE);
    for (const { prefix, write } of fields) {
      out.literal(prefix);
      const first = at + 1;
      if (first >= end) throw undecodable("a composite has fewer fields than its type");
      if (source[first] === QUOTE) {
        at = writeQuoted(out, write, source, first, end);
      } else {
        at = find(source, first, end, COMMA, CLOSE_PARENTHESIS);
        if (at === first) out.literal(NULL);
        else write(out, source, first, at);
      }
    }
    if (fields.length > 0 && at !== end - 1) throw undecodable("a composite has more fields than its type");
    out.byte(CLOSE_BRACE);
  };
}

function find(source: Buffer, from: number, end: number, one: number, other: number): number {
  let at = from;
  while (at < end && source[at] !== one && source[at] !== other) at++;
  return at;
}

function isNull(source: Buffer, start: number, end: number): boolean {
  return end - start === 4 && source[start] === CAPITAL_N && source.toString("latin1", start, end) === "NULL";
}

/**
 * Writes the quoted item that opens at `start`, and returns the offset after it. Arrays escape with a backslash and
 * composites by doubling. The item is unescaped in place, so each value can be written only once.
 */
function writeQuoted(out: JsonBuffer, write: Writer, source: Buffer, start: number, end: number): number {
  let kept = start;
  for (let at = start + 1; at < end; at++) {
    const byte = source[at];
    if (byte === QUOTE && source[at + 1] !== QUOTE) {
      write(out, source, start, kept);
      return at + 1;
    }
    if (byte === QUOTE || byte === BACKSLASH) at++;
    source[kept++] = source[at] as number;
  }
  throw undecodable("a quoted item has no end");
}
