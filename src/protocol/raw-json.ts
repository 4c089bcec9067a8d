const utf8 = new TextDecoder();

/** JSON that is already written. It reaches the output byte for byte, so no number passes through a double. */
export class RawJson {
  constructor(readonly source: string | Uint8Array) {}

  toString(): string {
    return typeof this.source === "string" ? this.source : utf8.decode(this.source);
  }
}
