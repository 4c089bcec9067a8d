import { type Json, parseJson } from "../../protocol/json.ts";
import type { Fields } from "../validate.ts";

const [QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\{}[]');
const MAX_STRING_BYTES = 1024;
const MAX_OUTLINE_BYTES = 16 * MAX_STRING_BYTES;
const MEMBER = /"(\w+)"\s*:\s*("(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*)/g;

/**
 * The top level of a line that can't be parsed, so that its refusal can still say which request it was. It takes any
 * bytes, of any length or depth, in constant memory.
 */
export class Outline {
  readonly #kept: number[] = [];
  #depth = 0;
  /** Undefined outside a string. */
  #stringBytes: number | undefined;
  #isEscaped = false;

  push(bytes: Uint8Array): this {
    for (let index = 0; index < bytes.length; index++) {
      const byte = bytes[index] as number;
      const isWanted = this.#stringBytes === undefined ? this.#outsideString(byte) : this.#insideString(byte);
      if (isWanted && this.#depth === 1 && this.#kept.length < MAX_OUTLINE_BYTES) this.#kept.push(byte);
    }
    return this;
  }

  /** The members that are strings or numbers, long strings cut short. A repeated name, as in joined lines, is null. */
  get fields(): Fields {
    const fields: Record<string, unknown> = Object.create(null);
    for (const [, name = "", value = ""] of Buffer.from(this.#kept).toString().matchAll(MEMBER)) {
      fields[name] = name in fields ? null : scalarOf(value);
    }
    return fields;
  }

  /** Whether its quotes and brackets pair up. If not, another line may have run into it. */
  get isBalanced(): boolean {
    return this.#depth === 0 && this.#stringBytes === undefined;
  }

  #outsideString(byte: number): boolean {
    if (byte === QUOTE) this.#stringBytes = 0;
    else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) this.#depth++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) this.#depth--;
    return true;
  }

  #insideString(byte: number): boolean {
    const wasEscaped = this.#isEscaped;
    this.#isEscaped = !wasEscaped && byte === BACKSLASH;
    if (byte === QUOTE && !wasEscaped) {
      this.#stringBytes = undefined;
      return true;
    }
    // An escape counts once, so that a cut never parts it from its backslash.
    const length = (this.#stringBytes ?? 0) + Number(!wasEscaped);
    this.#stringBytes = length;
    return length <= MAX_STRING_BYTES;
  }
}

function scalarOf(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return null;
  }
}
