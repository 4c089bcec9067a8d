import { createReadStream, readFileSync, statSync } from "node:fs";
import { Failure } from "./errors.ts";
import { MAX_FILE_BYTES, tooLarge } from "./limits.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** UTF-8 as text, without a byte order mark. `what` names the input in the error. */
export function decodeText(bytes: Uint8Array, what: string): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new Failure("invalid_request", `${what} is not valid UTF-8`, { hint: "Save it with the UTF-8 encoding." });
  }
}

/** Reads a source to its end, and gives up as soon as it passes the size limit. */
export async function readText(source: AsyncIterable<Buffer>, what: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of source) {
      size += chunk.length;
      if (size > MAX_FILE_BYTES) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Failure("invalid_request", `cannot read ${what}: ${(error as Error).message}`);
  }
  if (size > MAX_FILE_BYTES) throw tooLarge(what, MAX_FILE_BYTES);
  return decodeText(Buffer.concat(chunks), what);
}

export async function readTextFile(path: string, what: string = path): Promise<string> {
  return readText(createReadStream(path), what);
}

/** For a regular file, whose size is known before it is read. */
export function readTextFileSync(path: string): string {
  let bytes: Buffer | undefined;
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error("it is not a file");
    if (stats.size <= MAX_FILE_BYTES) bytes = readFileSync(path);
  } catch (error) {
    throw new Failure("invalid_request", `cannot read ${path}: ${(error as Error).message}`);
  }
  if (!bytes) throw tooLarge(path, MAX_FILE_BYTES);
  return decodeText(bytes, path);
}
