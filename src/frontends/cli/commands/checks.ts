import type { OptionValues } from "commander";
import type { SqlFile } from "../../../core/sql-inputs.ts";
import type { CheckRequest } from "../../../protocol/families/checks.ts";
import { paramsOf } from "../params.ts";
import { oneSqlFile, readSqlFile, sqlInputOf } from "../sql-input.ts";

/** The request for --dry-run, --explain, --explain-analyze or --rehearse; undefined if none of them was given. */
export async function checkRequestOf(values: OptionValues): Promise<CheckRequest | undefined> {
  if (values.explain || values.explainAnalyze) {
    return { code: "explain", analyze: values.explainAnalyze, ...(await sqlInputOf(values)) };
  }
  if (values.rehearse) {
    const params = paramsOf(values.param);
    const file = values.sql === undefined ? await oneSqlFile(values.sqlFile) : { text: values.sql };
    return { code: "rehearse", file, params };
  }
  if (!values.dryRun) return undefined;
  if (!values.sqlFile) return { code: "dry_run", ...(await sqlInputOf(values)) };
  const params = paramsOf(values.param);
  const files: SqlFile[] = [];
  for (const path of values.sqlFile) files.push(await readSqlFile(path));
  return { code: "dry_run_files", files, params };
}
