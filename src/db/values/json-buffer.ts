import { BACKSLASH, QUOTE, SPACE } from "./ascii.ts";

/** Fixed text, such as a key, padded to whole words so that it can be written four bytes at a time. */
export interface Literal {
  readonly words: readonly number[];
  readonly length: number;
}

export function jsonLiteral(text: string): Literal {
  const padded = Buffer.from(`${text}   `);
  const words: number[] = [];
  for (let at = 0; at + 4 <= padded.length; at += 4) words.push(padded.readInt32LE(at));
  return { words, length: padded.length - 3 };
}

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Whether any of four bytes is a control character, a quote or a backslash: only those borrow in these subtractions. */
function needsEscape(word: number): boolean {
  const borrows = (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101);
  return (borrows & ~word & 0x80808080) !== 0;
}

const escapes: Literal[] = [];

/**
 * A growing buffer of JSON text, filled from bytes without making strings of them. Values are short, so loops over
 * four bytes at a time beat both native copies and loops over single bytes.
 */
export class JsonBuffer {
  bytes: Buffer;
  length = 0;
  #view: DataView;
  #source: Buffer;
  #sourceView: DataView;

  constructor(capacity: number) {
    this.bytes = this.#source = Buffer.allocUnsafe(capacity);
    this.#view = this.#sourceView = viewOf(this.bytes);
  }

  /** Makes room for `count` more bytes and returns the storage, which may have moved. */
  reserve(count: number): Buffer {
    if (this.length + count > this.bytes.length) this.#grow(count);
    return this.bytes;
  }

  #grow(count: number): void {
    const larger = Buffer.allocUnsafe(Math.max(this.length + count + 1024, this.bytes.length * 2));
    this.bytes.copy(larger, 0, 0, this.length);
    this.bytes = larger;
    this.#view = viewOf(larger);
  }

  /** One chunk from the server holds hundreds of values, which share a view. */
  wordsOf(source: Buffer): DataView {
    if (source !== this.#source) {
      this.#source = source;
      this.#sourceView = viewOf(source);
    }
    return this.#sourceView;
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  literal({ words, length }: Literal): void {
    this.reserve(length + 3);
    const view = this.#view;
    const at = this.length;
    for (let index = 0; index < words.length; index++) view.setInt32(at + index * 4, words[index] as number, true);
    this.length = at + length;
  }

  copy(source: Buffer, start: number, end: number): void {
    const bytes = this.reserve(end - start);
    const view = this.#view;
    const words = this.wordsOf(source);
    let at = this.length;
    let index = start;
    for (; index + 4 <= end; index += 4, at += 4) view.setInt32(at, words.getInt32(index, true), true);
    while (index < end) bytes[at++] = source[index++] as number;
    this.length = at;
  }

  string(source: Buffer, start: number, end: number): void {
    this.byte(QUOTE);
    for (
      let index = this.#copyPlain(source, start, end);
      index < end;
      index = this.#copyPlain(source, index + 1, end)
    ) {
      const byte = source[index] as number;
      escapes[byte] ??= jsonLiteral(JSON.stringify(String.fromCharCode(byte)).slice(1, -1));
      this.literal(escapes[byte]);
    }
    this.byte(QUOTE);
  }

  /** Copies up to the first byte that needs an escape, and returns its offset. */
  #copyPlain(source: Buffer, start: number, end: number): number {
    const bytes = this.reserve(end - start);
    const view = this.#view;
    const words = this.wordsOf(source);
    let at = this.length;
    let index = start;
    for (; index + 4 <= end; index += 4, at += 4) {
      const word = words.getInt32(index, true);
      if (needsEscape(word)) break;
      view.setInt32(at, word, true);
    }
    for (; index < end; index++) {
      const byte = source[index] as number;
      if (byte < SPACE || byte === QUOTE || byte === BACKSLASH) break;
      bytes[at++] = byte;
    }
    this.length = at;
    return index;
  }
}
