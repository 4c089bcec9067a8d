import type { SqlInputs } from "../../core/inputs.ts";
import { oneFile, oneStatement } from "../../core/sql-inputs.ts";
import { Failure } from "../../protocol/errors.ts";
import type { SqlInput } from "../../protocol/sql-source.ts";
import { checkOperatorRuns, type Piece, splitStatements } from "../../sql/split.ts";

/** The statement to hand to the gate, which judges all else about it. */
export function statementOf(inputs: SqlInputs): SqlInput {
  const statement = oneStatement(inputs);
  checkOperatorRuns(statement.sql);
  return statement;
}

/** The statements of a file that has several, without its outer BEGIN and COMMIT. */
export async function scriptOf({ sql, sql_file }: SqlInputs): Promise<readonly Piece[] | undefined> {
  if (sql !== undefined) return undefined;
  const { text, path } = oneFile(sql_file);
  checkOperatorRuns(text);
  const [, second] = splitStatements(text);
  if (!second) return undefined;
  const { readScript } = await import("../../sql/files/script.ts");
  const { body, readOnly, isolation = "read committed" } = await readScript(text, path);
  if (readOnly || isolation !== "read committed") {
    throw new Failure("invalid_request", "the gate runs a change in READ COMMITTED, READ WRITE", {
      hint: "Remove the modes from the file's BEGIN.",
    });
  }
  return body;
}
