// From SQL_INPUTS to what an executor runs.
import { Failure } from "../protocol/errors.ts";
import { advice, flag } from "../protocol/hint.ts";
import type { SqlFile, SqlInput } from "../protocol/sql-source.ts";
import type { SqlInputs } from "./inputs.ts";

export function oneFile([file, another]: readonly SqlFile[] = []): SqlFile {
  if (file && !another) return file;
  throw new Failure("invalid_request", "--sql-file was given more than once", {
    hint: advice`Only ${flag("dry_run")} takes several files. Join them to run them in one transaction.`,
  });
}

/** For a command that takes one statement, which may be all that a file holds. */
export function oneStatement({ sql, sql_file, params }: SqlInputs): SqlInput {
  return { sql: sql ?? oneFile(sql_file).text, params };
}
