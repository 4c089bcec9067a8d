// A dump is mostly COPY data. In a file past the size limit that data stays on the disk, and the limit holds for the rest.
// The text keeps the data's line ends, so that places in it are right, and a key in place of its first line.
import { randomUUID } from "node:crypto";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Failure } from "../../protocol/errors.ts";
import { MAX_FILE_BYTES, tooLarge } from "../../protocol/limits.ts";
import { decodeText } from "../../protocol/text.ts";
import { type Piece, splitStatements } from "../split.ts";

const CHUNK_BYTES = 64 * 1024;
/** A line that may end a COPY FROM STDIN. The splitter decides. */
const MAY_END_COPY = /\bfrom[ \t]{1,9}stdin\b[^\n]{0,1000}\n/i;
const END_OF_DATA = /\n\\\.\r?\n/;
/** Held back from each chunk, so that neither of the two is cut. */
const OVERLAP = 1024;
/** Bounds the work for a text that is full of lines that only look like a COPY. */
const MAX_SPLIT_BYTES = 4 * MAX_FILE_BYTES;

/** By key. A key starts with a NUL, which the server would refuse, and can't be guessed. */
const onDisk = new Map<string, { readonly file: FileHandle; readonly start: number; readonly end: number }>();

/** The bytes of a COPY's inline data, wherever they are. */
export async function* bytesOf(data: string): AsyncGenerator<Buffer> {
  const range = onDisk.get(data.slice(0, data.indexOf("\n")));
  if (range) return yield* chunksOf(range.file, range.start, range.end);
  const bytes = Buffer.from(data);
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

async function* chunksOf(file: FileHandle, start: number, end: number): AsyncGenerator<Buffer> {
  for (let at = start; at < end; ) {
    const size = Math.min(CHUNK_BYTES, end - at);
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(size), 0, size, at);
    if (bytesRead === 0) throw new Failure("invalid_request", "the SQL file was cut short while it was read");
    at += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

export async function readLargeFile(path: string, size: number): Promise<string> {
  const file = await open(path);
  return new DataSkipper(file, path).read(chunksOf(file, 0, size));
}

/** A stream can't be read again, so it is copied to a temporary file that has no name. */
export async function readLargeStream(chunks: AsyncIterable<Buffer>, what: string): Promise<string> {
  const path = join(tmpdir(), `afpsql-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  await unlink(path);
  return new DataSkipper(file, what).read(chunks, (chunk) => file.appendFile(chunk));
}

/** Its strings hold a byte in each character. */
class DataSkipper {
  /** The text up to the end of the last COPY's data, and the SQL since. */
  #done = "";
  #sql = "";
  #pending = "";
  /** Where `pending` starts in the file. */
  #offset = 0;
  #data: { readonly start: number; lines: number } | undefined;
  #keptBytes = 0;
  #splitBytes = 0;

  constructor(
    readonly file: FileHandle,
    readonly what: string,
  ) {}

  /** The file stays open for as long as the process lasts, if it holds any data. */
  async read(chunks: AsyncIterable<Buffer>, store?: (chunk: Buffer) => Promise<void>): Promise<string> {
    try {
      for await (const chunk of chunks) {
        this.#push(chunk);
        await store?.(chunk);
      }
      return this.#end();
    } finally {
      if (![...onDisk.values()].some(({ file }) => file === this.file)) await this.file.close();
    }
  }

  #push(chunk: Buffer): void {
    this.#pending += chunk.toString("latin1");
    while (this.#data ? this.#findEnd() : this.#findCopy());
    this.#take(Math.max(this.#pending.length - OVERLAP, 0));
  }

  #end(): string {
    // The last line may lack its line end.
    const marker = this.#data && /\n\\\.\r?$/.exec(this.#pending);
    this.#take(marker ? marker.index + 1 : this.#pending.length);
    if (this.#data) this.#endData();
    return decodeText(Buffer.from(this.#done + this.#sql + this.#pending, "latin1"), this.what);
  }

  #findCopy(): boolean {
    const match = MAY_END_COPY.exec(this.#pending);
    if (!match) return false;
    // The line end stays, since an end marker may follow at once.
    this.#take(match.index + match[0].length - 1);
    if (this.#endsWithCopy()) this.#data = { start: this.#offset + 1, lines: -1 };
    return true;
  }

  #endsWithCopy(): boolean {
    this.#splitBytes += this.#sql.length;
    if (this.#splitBytes > MAX_SPLIT_BYTES) throw this.#tooLarge();
    const split = (text: string): Piece[] => [...splitStatements(text.replace(/^\xef\xbb\xbf/, ""), "psql file")];
    try {
      const copy = split(`${this.#sql}\n\0`).at(-1)?.copy;
      return copy !== undefined && "data" in copy && copy.data === "\0";
    } catch (error) {
      // With all that came before, the error names the right line.
      split(this.#done + this.#sql);
      throw error;
    }
  }

  #findEnd(): boolean {
    const match = END_OF_DATA.exec(this.#pending);
    if (!match) return false;
    this.#take(match.index + 1);
    this.#endData();
    this.#take(match[0].length - 1);
    [this.#done, this.#sql] = [this.#done + this.#sql, ""];
    return true;
  }

  #endData(): void {
    const { start, lines } = this.#data as { start: number; lines: number };
    const key = `\0${randomUUID()}`;
    onDisk.set(key, { file: this.file, start, end: this.#offset });
    this.#sql += this.#offset > start ? `\n${key}${"\n".repeat(Math.max(lines, 1))}` : "\n";
    this.#data = undefined;
  }

  #take(length: number): void {
    const taken = this.#pending.slice(0, length);
    this.#pending = this.#pending.slice(length);
    this.#offset += length;
    if (this.#data) {
      for (let at = taken.indexOf("\n"); at >= 0; at = taken.indexOf("\n", at + 1)) this.#data.lines++;
      return;
    }
    this.#sql += taken;
    this.#keptBytes += length;
    if (this.#keptBytes > MAX_FILE_BYTES) throw this.#tooLarge();
  }

  #tooLarge(): Failure {
    return tooLarge(this.what, MAX_FILE_BYTES, "Only the data of a COPY FROM STDIN doesn't count. Split the file.");
  }
}
