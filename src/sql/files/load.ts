import { createReadStream, statSync } from "node:fs";
import type { Readable } from "node:stream";
import { Failure } from "../../protocol/errors.ts";
import { MAX_FILE_BYTES } from "../../protocol/limits.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import { readText, readTextFileSync } from "../../protocol/text.ts";

/** Where every line ends in CRLF, the CRs are the editor's. In a file of mixed endings they may be data. */
const sqlFile = (path: string, text: string): SqlFile => ({
  path,
  text: /(?<!\r)\n/.test(text) ? text : text.replaceAll("\r\n", "\n"),
});

/** It doesn't wait, so that a request with a file keeps its place among the others. */
export const readSqlFile = (path: string): SqlFile => sqlFile(path, readTextFileSync(path));

/** On a command line, `-` is stdin, and the data of a COPY may be of any size. */
export async function readSqlArgument(path: string): Promise<SqlFile> {
  const what = path === "-" ? "the SQL on stdin" : path;
  try {
    const size = path === "-" ? 0 : statSync(path).size;
    if (size > MAX_FILE_BYTES) return { path, text: await (await import("./large-file.ts")).readLargeFile(path, size) };
    const source = path === "-" ? process.stdin : createReadStream(path);
    const head: Buffer[] = [];
    let length = 0;
    for await (const chunk of source.iterator({ destroyOnReturn: false })) {
      head.push(chunk);
      length += chunk.length;
      if (length > MAX_FILE_BYTES) break;
    }
    const chunks = joined(head, source);
    if (length <= MAX_FILE_BYTES) return sqlFile(path, await readText(chunks, what));
    return { path, text: await (await import("./large-file.ts")).readLargeStream(chunks, what) };
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new Failure("invalid_request", `cannot read ${what}: ${(error as Error).message}`);
  }
}

/** Empties `head` as it goes, to free its memory. */
async function* joined(head: Buffer[], rest: Readable): AsyncGenerator<Buffer> {
  try {
    for (let chunk = head.shift(); chunk; chunk = head.shift()) yield chunk;
    if (!rest.readableEnded) yield* rest;
  } finally {
    rest.destroy();
  }
}
