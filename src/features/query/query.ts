import type { Context } from "../../core/context.ts";
import type { SqlInputs } from "../../core/inputs.ts";
import { oneFile } from "../../core/sql-inputs.ts";
import { checkParamCount } from "../../db/params.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { classify, refuseControl, type Traits } from "../../sql/classify.ts";
import { STATELESS_HINT } from "./admission.ts";
import { runStatement } from "./statement.ts";

export async function runQuery({ sql, sql_file, params }: SqlInputs, context: Context): Promise<Frame> {
  checkParamCount(params);
  if (sql === undefined) return (await import("./sql-file.ts")).runSqlFile(oneFile(sql_file), params, context);
  let traits: Traits;
  try {
    traits = await classify(sql);
    refuseControl(traits);
  } catch (error) {
    throw context.caller.stateless && error instanceof Failure ? error.with({ hint: STATELESS_HINT }) : error;
  }
  return runStatement({ sql, params }, traits, context);
}
