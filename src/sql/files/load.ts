import type { SqlFile } from "../../protocol/sql-source.ts";
import { readText, readTextFile, readTextFileSync } from "../../protocol/text.ts";

/** Where every line ends in CRLF, the CRs are the editor's. In a file of mixed endings they may be data. */
const sqlFile = (path: string, text: string): SqlFile => ({
  path,
  text: /(?<!\r)\n/.test(text) ? text : text.replaceAll("\r\n", "\n"),
});

/** It doesn't wait, so that a request with a file keeps its place among the others. */
export const readSqlFile = (path: string): SqlFile => sqlFile(path, readTextFileSync(path));

/** On a command line, `-` is stdin. */
export async function readSqlArgument(path: string): Promise<SqlFile> {
  return sqlFile(path, await (path === "-" ? readText(process.stdin, "the SQL on stdin") : readTextFile(path)));
}
