import type { ScanToken } from "libpg-query";
import type { Parser } from "../../../sql/parser.ts";

/** A stretch of a statement, without its comments at either end. */
export class Tokens {
  constructor(
    readonly bytes: Buffer,
    readonly all: readonly ScanToken[],
  ) {}

  static of(sql: string, parser: Parser): Tokens {
    const tokens = parser.scan(sql).filter(({ tokenName }) => !tokenName.endsWith("COMMENT"));
    return new Tokens(Buffer.from(sql), tokens.slice(0, tokens.findLastIndex(({ text }) => text !== ";") + 1));
  }

  toString(): string {
    return this.bytes.subarray(this.all[0]?.start ?? 0, this.all.at(-1)?.end ?? 0).toString();
  }

  slice(start: number, end?: number): Tokens {
    return new Tokens(this.bytes, this.all.slice(start, end));
  }

  /** The place of the token at an offset of the parser's. */
  at(location = 0): number {
    return this.all.findIndex(({ start }) => start >= location);
  }

  indexOf(word: RegExp): number {
    return this.all.findIndex(({ text }) => word.test(text));
  }

  has(...words: readonly string[]): boolean {
    return this.all.some((_, start) => words.every((word, at) => this.all[start + at]?.text.toLowerCase() === word));
  }

  with(word: string, after: RegExp): string {
    const place = this.indexOf(after) + 1;
    return `${this.slice(0, place)} ${word} ${this.slice(place)}`;
  }

  /** The place after the dotted name at an offset. */
  afterName(location: number | undefined): number {
    let place = this.at(location) + 1;
    while (/^[.*)]$/.test(this.all[place]?.text ?? "")) place += this.all[place]?.text === "." ? 2 : 1;
    return place;
  }

  splitAtCommas(): Tokens[] {
    const ends = [-1];
    let depth = 0;
    for (const [place, { text }] of this.all.entries()) {
      depth += /^[([]$/.test(text) ? 1 : /^[)\]]$/.test(text) ? -1 : 0;
      if (text === "," && depth === 0) ends.push(place);
    }
    return ends.map((end, at) => this.slice(end + 1, ends[at + 1]));
  }
}
