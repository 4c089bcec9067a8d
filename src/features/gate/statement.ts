import type { SqlInputs } from "../../core/inputs.ts";
import { oneStatement } from "../../core/sql-inputs.ts";
import type { SqlInput } from "../../protocol/sql-source.ts";
import { checkOperatorRuns } from "../../sql/split.ts";

/** The statement to hand to the gate, which judges all else about it. */
export function statementOf(inputs: SqlInputs): SqlInput {
  const statement = oneStatement(inputs);
  checkOperatorRuns(statement.sql);
  return statement;
}
