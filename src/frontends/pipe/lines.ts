import { Outline } from "./outline.ts";

const NEWLINE = 0x0a;

/** Cuts a byte stream into lines. One that is too long is never held: only its outline is kept. */
export class LineSplitter {
  #parts: Buffer[] = [];
  #size = 0;
  #outline: Outline | undefined;

  constructor(
    readonly maxBytes: number,
    readonly onLine: (line: Buffer) => void,
    readonly onTooLong: (outline: Outline) => void,
  ) {}

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      this.#add(chunk.subarray(start, end));
      this.endLine();
      start = end + 1;
    }
    if (start < chunk.length) this.#add(chunk.subarray(start));
  }

  /** Also called at the end of input, for a last line with no newline. */
  endLine(): void {
    const parts = this.#parts;
    const size = this.#size;
    const outline = this.#outline;
    this.#parts = [];
    this.#size = 0;
    this.#outline = undefined;
    if (outline) this.onTooLong(outline);
    else if (size > 0) this.onLine(parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts));
  }

  #add(part: Buffer): void {
    this.#size += part.length;
    this.#parts.push(part);
    if (this.#size <= this.maxBytes) return;
    this.#outline ??= new Outline();
    for (const held of this.#parts.splice(0)) this.#outline.push(held);
  }
}
