import type { Context } from "../../core/context.ts";
import type { ValuesOf } from "../../core/inputs.ts";
import { oneFile } from "../../core/sql-inputs.ts";
import { checkParamCount } from "../../db/params.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { advice, flag } from "../../protocol/hint.ts";
import { classify, refuseControl, type Traits } from "../../sql/classify.ts";
import { STATELESS_HINT } from "./admission.ts";
import { withStdout } from "./copy.ts";
import type { QUERY_INPUTS } from "./inputs.ts";
import { runStatement } from "./statement.ts";

export async function runQuery(inputs: ValuesOf<typeof QUERY_INPUTS>, context: Context): Promise<Frame> {
  const { out, overwrite = false } = inputs;
  if (out === undefined && overwrite)
    throw new Failure("invalid_request", "there is no file to overwrite", {
      hint: advice`Name it with ${flag("out", "FILE")}.`,
    });
  if (out === undefined) return runSql(inputs, context);
  return (await import("../export/export.ts")).runExport(out, overwrite, context, (own) => runSql(inputs, own));
}

async function runSql(
  { sql, sql_file, params, autocommit }: ValuesOf<typeof QUERY_INPUTS>,
  context: Context,
): Promise<Frame> {
  checkParamCount(params);
  if (sql === undefined && autocommit)
    return (await import("./autocommit.ts")).runAutocommitted(oneFile(sql_file), params ?? [], context);
  if (sql === undefined) return (await import("./sql-file.ts")).runSqlFile(oneFile(sql_file), params, context);
  let traits: Traits;
  try {
    traits = await classify(sql);
    refuseControl(traits);
  } catch (error) {
    throw context.caller.stateless && error instanceof Failure ? error.with({ hint: STATELESS_HINT }) : error;
  }
  return runStatement({ sql, params }, traits, await withStdout(context, [{ traits }]));
}
