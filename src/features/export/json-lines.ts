import type { WriteBytes } from "../../core/outlet.ts";
import type { RowLayout, RowSink } from "../../db/statement.ts";
import { RowEncoder } from "../../db/values/row-encoder.ts";
import type { RowStyle } from "../../protocol/options.ts";
import { BLOCK_BYTES } from "./blocks.ts";

const NEWLINE = 0x0a;

/** An object on each line, with the values of a `result` frame. */
export class JsonLinesSink implements RowSink {
  #encoder: RowEncoder | undefined;
  /** Where each row held begins in the encoder's array: at its `[` or a comma. */
  #marks: number[] = [];
  #writtenBytes = 0;

  constructor(
    readonly numbers: RowStyle["numbers"],
    readonly write: WriteBytes,
  ) {}

  start(layout: RowLayout): void {
    this.#encoder = new RowEncoder(layout, { rows: "objects", numbers: this.numbers });
    this.#marks = [];
  }

  row(source: Buffer, start: number): Promise<void> | undefined {
    const encoder = this.#encoder as RowEncoder;
    this.#marks.push(encoder.add(source, start));
    return encoder.payloadBytes < BLOCK_BYTES ? undefined : this.#flush();
  }

  end(): number {
    void this.#flush();
    return this.#writtenBytes;
  }

  #flush(): Promise<void> | undefined {
    const encoder = this.#encoder as RowEncoder;
    const marks = this.#marks;
    const array = marks.length > 0 ? (encoder.take().source as Buffer) : Buffer.alloc(1);
    for (const mark of marks) array[mark] = NEWLINE;
    array[array.length - 1] = NEWLINE;
    this.start(encoder.layout);
    this.#writtenBytes += array.length - 1;
    return this.write(array.subarray(1), marks.length);
  }
}
