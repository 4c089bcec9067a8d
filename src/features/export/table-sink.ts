import type { WriteBytes } from "../../core/outlet.ts";
import type { Column, RowLayout, RowSink } from "../../db/statement.ts";
import { binaryFloatText } from "../../db/values/floats.ts";
import type { JsonBuffer } from "../../db/values/json-buffer.ts";
import { cutShort, type Writer } from "../../db/values/scalars.ts";
import type { PgType } from "../../db/values/types.ts";
import { Blocks } from "./blocks.ts";

/** A format with a line for each row, in which a cell holds PostgreSQL's own text for its value. */
export interface TableStyle {
  /** What comes before the first cell, between two, and after the last. */
  readonly borders: readonly [open: string, between: string, close: string];
  readonly nullCell: string;
  /** Whole lines. */
  header(layout: RowLayout): string;
  writerFor(type: PgType, column: Column): Writer;
}

/** For each byte, 1 if `has` is true of it as a Latin-1 character. */
export const byteTable = (has: (character: string) => boolean): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(has(String.fromCharCode(byte))));

export function writeString(out: JsonBuffer, text: string): void {
  out.length += out.reserve(Buffer.byteLength(text)).write(text, out.length);
}

const writeBinaryFloat: Writer = (out, source, start, end) => writeString(out, binaryFloatText(source, start, end));

/** For a few bytes of ASCII, a loop beats a native call. */
function writeAscii(out: JsonBuffer, text: string): void {
  for (let index = 0; index < text.length; index++) out.byte(text.charCodeAt(index));
}

export class TableSink implements RowSink {
  readonly #blocks: Blocks;
  #writers: readonly Writer[] = [];

  constructor(
    readonly style: TableStyle,
    write: WriteBytes,
  ) {
    this.#blocks = new Blocks(write);
  }

  start(layout: RowLayout): void {
    const { types, columns, binary } = layout;
    this.#writers = types.map((type, index) =>
      binary?.[index] ? writeBinaryFloat : this.style.writerFor(type, columns[index] as Column),
    );
    this.#blocks.buffer.length = 0;
    writeString(this.#blocks.buffer, this.style.header(layout));
  }

  row(source: Buffer, start: number): Promise<void> | undefined {
    const { borders, nullCell } = this.style;
    const out = this.#blocks.buffer;
    const words = out.wordsOf(source);
    const writers = this.#writers;
    let at = start + 2;
    for (let index = 0; index < writers.length; index++) {
      writeAscii(out, index === 0 ? borders[0] : borders[1]);
      const length = words.getInt32(at);
      at += 4;
      if (at + length > source.length) throw cutShort();
      if (length < 0) writeAscii(out, nullCell);
      else {
        (writers[index] as Writer)(out, source, at, at + length);
        at += length;
      }
    }
    writeAscii(out, borders[2]);
    return this.#blocks.endRow();
  }

  end(): number {
    return this.#blocks.end();
  }
}

export const writeAsItIs: Writer = (out, source, start, end) => out.copy(source, start, end);
export const isNumeric = ({ kind }: PgType): boolean => kind === "number" || kind === "wide";
