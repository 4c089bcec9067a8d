// What a command's statements and parameters show of the things that DISCARD ALL can't remove.
const MAX_NAMES = 5000;
const MAX_READ_BYTES = 1 << 20;
const WORD = String.raw`[a-z_\x80-\uffff][\w$\x80-\uffff]{0,62}`;
const DOTTED_NAME = new RegExp(String.raw`(?<![\w\x80-\uffff])${WORD}(?:\.${WORD})+`, "g");
/** These leave something in the backend's process, where no command reaches it. */
const INDELIBLE =
  /\b(setseed|dblink_connect\w*) ?\(|\bload ['$e]|\bset (session |local )?seed\b|\blanguage '?pl(?!pgsql)/;

/**
 * A setting whose name is worked out on the server, and so can't be tried afterwards. The array is how we name our own.
 * PostgreSQL reads this pattern too.
 */
export const COMPUTED_NAME = String.raw`set_config\s*\((?!\s*(('[^']*'|\$\d+)(::[\w.]+)?\s*,|pg_catalog\.unnest\(array\['))|(execute|format\s*\()\s*('|\$\w*\$)\s*set\s`;
const COMPUTES = new RegExp(COMPUTED_NAME);

export class Traces {
  /** What may be the names of custom settings. */
  readonly names = new Set<string>();
  isIndelible = false;
  hasComputedName = false;

  /** Takes the body of a Parse, Bind or Query message. */
  read(body: Buffer): void {
    this.isIndelible ||= body.length > MAX_READ_BYTES;
    if (this.isIndelible) return;
    const text = body
      .toString()
      .replace(/[A-Z]+/g, (capitals) => capitals.toLowerCase())
      .replaceAll('"', "")
      // The last byte of a parameter's length may look like a letter.
      .replace(/\0{3,}[^\0]?|\s+/g, " ")
      .replace(/ ?\. ?/g, ".");
    for (const [name] of text.matchAll(DOTTED_NAME)) this.names.add(name);
    this.isIndelible = this.names.size > MAX_NAMES || INDELIBLE.test(text);
    this.hasComputedName ||= COMPUTES.test(text);
  }
}
