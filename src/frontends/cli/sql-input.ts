import type { OptionValues } from "commander";
import type { SqlFile, SqlInput } from "../../core/sql-inputs.ts";
import { Failure } from "../../protocol/errors.ts";
import { readText, readTextFile } from "../../protocol/text.ts";
import { paramsOf } from "./params.ts";

/** `-` is stdin. */
export async function readSqlFile(path: string): Promise<SqlFile> {
  const text = await (path === "-" ? readText(process.stdin, "the SQL on stdin") : readTextFile(path));
  // Where every line ends in CRLF, the CRs are the editor's. In a file of mixed endings they may be data.
  return { path, text: /(?<!\r)\n/.test(text) ? text : text.replaceAll("\r\n", "\n") };
}

function missingSql(): Failure {
  return new Failure("invalid_request", "no SQL was given", {
    hint: "Pass --sql or --sql-file, or see afpsql --help.",
  });
}

export async function oneSqlFile(paths: readonly string[] = []): Promise<SqlFile> {
  const [path, another] = paths;
  if (path === undefined) throw missingSql();
  if (another === undefined) return readSqlFile(path);
  throw new Failure("invalid_request", "--sql-file was given more than once", {
    hint: "Only --dry-run takes several files. Join them to run them in one transaction.",
  });
}

/** The one statement in `--sql` or `--sql-file`, with its parameters. */
export async function sqlInputOf(values: OptionValues): Promise<SqlInput> {
  const params = paramsOf(values.param);
  return { sql: values.sql ?? (await oneSqlFile(values.sqlFile)).text, params };
}
