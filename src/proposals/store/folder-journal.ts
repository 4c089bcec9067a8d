// A journal as a file for each month. It needs no lock: the system appends each write whole, and no line ever moves.

import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { onDisk } from "./files.ts";
import type { Journal, JournalLine, JournalName, JournalScan } from "./journal.ts";

const NEWLINE = 0x0a;
const BLOCK_BYTES = 256 * 1024;

const monthOf = (time: Date): string => time.toISOString().slice(0, 7);

export class FolderJournal implements Journal {
  constructor(
    readonly folder: string,
    readonly name: JournalName,
  ) {}

  async append(lines: readonly string[]): Promise<void> {
    if (lines.length === 0) return;
    onDisk("write the history", () => {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      // The break comes first, so that it ends whatever a killed process left unfinished.
      appendFileSync(join(this.folder, this.#fileOf(new Date())), `\n${lines.join("\n")}`, { mode: 0o600 });
    });
  }

  async *read({ containing, since }: JournalScan = {}): AsyncGenerator<JournalLine> {
    const names = onDisk("read the history", () => (existsSync(this.folder) ? readdirSync(this.folder) : []));
    const wanted = names.filter(
      (name) => name.endsWith(`.${this.name}.log`) && (!since || name >= this.#fileOf(since)),
    );
    for (const path of wanted
      .sort()
      .reverse()
      .map((name) => join(this.folder, name))) {
      for (const { bytes, offset } of blocksFromEnd(path)) {
        if (containing?.every((text) => !bytes.includes(text))) continue;
        for (let end = bytes.length; end > 0; ) {
          const start = bytes.lastIndexOf(NEWLINE, end - 1) + 1;
          const [text, length] = [bytes.toString("utf8", start, end), end - start];
          end = start - 1;
          if (length === 0 || containing?.every((each) => !text.includes(each))) continue;
          yield { text, overwrite: async (other) => overwrite(path, offset + start, length, other) };
        }
      }
    }
  }

  #fileOf(time: Date): string {
    return `${monthOf(time)}.${this.name}.log`;
  }
}

/** Each holds whole lines. */
function* blocksFromEnd(path: string): Generator<{ readonly bytes: Buffer; readonly offset: number }> {
  const file = onDisk("read the history", () => openSync(path, "r"));
  try {
    for (let end = fstatSync(file).size, size = BLOCK_BYTES; end > 0; ) {
      const start = Math.max(end - size, 0);
      const bytes = Buffer.alloc(end - start);
      readSync(file, bytes, 0, bytes.length, start);
      const first = start === 0 ? 0 : bytes.indexOf(NEWLINE);
      if (first < 0) size *= 2;
      else {
        end = start + first;
        yield { bytes: bytes.subarray(first), offset: end };
      }
    }
  } finally {
    closeSync(file);
  }
}

function overwrite(path: string, offset: number, length: number, text: string): void {
  if (Buffer.byteLength(text) > length) throw new Error("a line of the history can't grow");
  const bytes = Buffer.alloc(length, " ");
  bytes.write(text);
  onDisk("erase from the history", () => {
    const file = openSync(path, "r+");
    try {
      writeSync(file, bytes, 0, length, offset);
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
  });
}
