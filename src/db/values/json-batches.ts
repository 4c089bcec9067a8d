import type { RowStyle } from "../../protocol/options.ts";
import type { RawJson } from "../../protocol/raw-json.ts";
import type { Column, RowLayout, RowSink } from "../statement.ts";
import { RowEncoder } from "./row-encoder.ts";

interface BatchStyle extends RowStyle {
  /** These bound each batch. A row that is larger goes alone. */
  readonly maxRows: number;
  readonly maxBytes: number;
}

interface BatchReader {
  start(columns: readonly Column[]): void;
  /** A returned promise holds the server back until it settles. */
  batch(rows: RawJson, count: number): Promise<void> | undefined;
}

/** The sink that cuts one statement's rows into JSON arrays. */
export class JsonBatches implements RowSink {
  #encoder: RowEncoder | undefined;
  #sentBytes = 0;

  constructor(
    readonly style: BatchStyle,
    readonly reader: BatchReader,
  ) {}

  start(layout: RowLayout): void {
    const isFirst = !this.#encoder;
    this.#encoder = new RowEncoder(layout, this.style);
    if (isFirst) this.reader.start(layout.columns);
  }

  row(source: Buffer, start: number): Promise<void> | undefined {
    const encoder = this.#encoder as RowEncoder;
    const { count, payloadBytes } = encoder;
    const mark = encoder.add(source, start);
    if (count === 0 || (count < this.style.maxRows && encoder.payloadBytes <= this.style.maxBytes)) return undefined;
    this.#sentBytes += payloadBytes;
    return this.reader.batch(encoder.take(mark), count);
  }

  end(): number {
    const encoder = this.#encoder as RowEncoder;
    const { count, payloadBytes } = encoder;
    if (count > 0) this.reader.batch(encoder.take(), count);
    return this.#sentBytes + payloadBytes;
  }
}
