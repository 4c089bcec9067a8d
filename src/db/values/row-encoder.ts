import { isUtf8 } from "node:buffer";
import type { RowStyle } from "../../protocol/options.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import type { RowLayout } from "../statement.ts";
import { CLOSE_BRACE, CLOSE_BRACKET, COMMA, OPEN_BRACE, OPEN_BRACKET } from "./ascii.ts";
import { type MemberEncoder, membersOf, NULL } from "./containers.ts";
import { writeBinaryFloat } from "./floats.ts";
import { JsonBuffer } from "./json-buffer.ts";
import { cutShort, undecodable } from "./scalars.ts";
import { writerFor } from "./types.ts";

/** Copies DataRow messages straight into one JSON array. Inline results, streams and our own reads all pass here. */
export class RowEncoder {
  readonly #members: readonly MemberEncoder[];
  readonly #open: number;
  readonly #close: number;
  #out = new JsonBuffer(1024);
  /** The rows held now. */
  count = 0;

  constructor(
    readonly layout: RowLayout,
    style: RowStyle,
  ) {
    const { columns, types, binary } = layout;
    const writers = types.map((type, index) => (binary?.[index] ? writeBinaryFloat : writerFor(type, style.numbers)));
    const asObjects = style.rows === "objects";
    this.#members = membersOf(writers, asObjects ? columns.map((column) => column.name) : undefined);
    this.#open = asObjects ? OPEN_BRACE : OPEN_BRACKET;
    this.#close = asObjects ? CLOSE_BRACE : CLOSE_BRACKET;
  }

  /** The bytes of the rows held now, without the array's brackets and commas. */
  get payloadBytes(): number {
    return this.#out.length - this.count;
  }

  /** Adds the row whose DataRow body starts at `start`, and returns where it begins in the output. */
  add(source: Buffer, start: number): number {
    const out = this.#out;
    const mark = out.length;
    out.byte(COMMA);
    out.byte(this.#open);
    let at = start + 2;
    for (const { prefix, write } of this.#members) {
      out.literal(prefix);
      const length = out.wordsOf(source).getInt32(at);
      at += 4;
      if (at + length > source.length) throw cutShort();
      if (length < 0) {
        out.literal(NULL);
      } else {
        write(out, source, at, at + length);
        at += length;
      }
    }
    out.byte(this.#close);
    this.count++;
    return mark;
  }

  /** Takes back the last row, given what `add` returned for it. */
  drop(mark: number): void {
    this.#out.length = mark;
    this.count--;
  }

  /** Hands over the rows held, for good; or, given a mark, all but the last, which then begins the next array. */
  take(mark?: number): RawJson {
    const out = this.#out;
    const end = mark ?? out.length;
    if (end === 0) return new RawJson("[]");
    const held = out.reserve(1);
    if (mark !== undefined) {
      this.#out = new JsonBuffer(Math.min(end + 4096, 1 << 20));
      this.#out.copy(held, mark, out.length);
      this.count = 1;
    }

    held[0] = OPEN_BRACKET;
    held[end] = CLOSE_BRACKET;
    const json = held.subarray(0, end + 1);
    if (isUtf8(json)) return new RawJson(json);
    if (this.layout.marksBadBytes) return new RawJson(json.toString());
    throw undecodable("the server sent text that is not UTF-8");
  }
}
