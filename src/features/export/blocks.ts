import type { WriteBytes } from "../../core/outlet.ts";
import type { CopySink } from "../../db/statement.ts";
import { JsonBuffer } from "../../db/values/json-buffer.ts";

export const BLOCK_BYTES = 128 * 1024;
/** Room for the row that fills a block, so that the buffer seldom grows. */
const SLACK_BYTES = 8 * 1024;

/** Gathers whole rows into blocks, since a write for each row would take most of the time. */
export class Blocks implements CopySink {
  buffer = new JsonBuffer(SLACK_BYTES);
  #rows = 0;
  #writtenBytes = 0;

  constructor(readonly destination: WriteBytes) {}

  write(source: Buffer, start: number, end: number): Promise<void> | undefined {
    this.buffer.copy(source, start, end);
    return this.endRow();
  }

  /** Call it after adding a row to `buffer`. */
  endRow(): Promise<void> | undefined {
    this.#rows++;
    return this.buffer.length < BLOCK_BYTES ? undefined : this.#flush(BLOCK_BYTES + SLACK_BYTES);
  }

  end(): number {
    void this.#flush(0);
    return this.#writtenBytes;
  }

  #flush(nextCapacity: number): Promise<void> | undefined {
    const { bytes, length } = this.buffer;
    const rows = this.#rows;
    this.buffer = new JsonBuffer(nextCapacity);
    this.#rows = 0;
    this.#writtenBytes += length;
    return this.destination(bytes.subarray(0, length), rows);
  }
}
