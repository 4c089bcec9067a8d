/** A type byte, then a length that counts itself. */
export const HEADER_BYTES = 5;

type MessageHandler = (source: Buffer, start: number, end: number) => void;

/** Cuts the server's byte stream into messages. Only a message that spans chunks is copied, and only once. */
export class Framer {
  #partial: Buffer | undefined;
  #filled = 0;

  constructor(readonly onMessage: MessageHandler) {}

  push(chunk: Buffer): void {
    let at = this.#complete(chunk);
    while (at < chunk.length) {
      const size = chunk.length - at < HEADER_BYTES ? HEADER_BYTES : chunk.readUInt32BE(at + 1) + 1;
      if (at + size > chunk.length) {
        this.#partial = Buffer.allocUnsafe(size);
        this.#filled = chunk.copy(this.#partial, 0, at);
        return;
      }
      this.onMessage(chunk, at, at + size);
      at += size;
    }
  }

  /** Feeds the message left over from earlier chunks, and returns how much of this chunk that took. */
  #complete(chunk: Buffer): number {
    let used = 0;
    while (this.#partial) {
      const partial = this.#partial;
      const copied = chunk.copy(partial, this.#filled, used);
      used += copied;
      this.#filled += copied;
      if (this.#filled < partial.length) break;
      const size = partial.readUInt32BE(1) + 1;
      if (size > partial.length) {
        // So far only the header was known.
        this.#partial = Buffer.allocUnsafe(size);
        partial.copy(this.#partial);
      } else {
        this.#partial = undefined;
        this.onMessage(partial, 0, size);
      }
    }
    return used;
  }
}
