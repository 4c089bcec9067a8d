// Everything is read and checked before anything runs, so that what we can't do never stops a script halfway.
import type { SqlFile } from "../../protocol/sql-source.ts";
import { locationOf } from "../../sql/files/places.ts";
import { asTyped, type ReadOptions, readStatement, readStatements } from "../../sql/files/statements.ts";
import { splitStatements } from "../../sql/split.ts";
import type { StatementBatch } from "./psql-statement.ts";

/** The server must see a statement with a syntax error all the same, or its transaction would not fail. */
const AS_PSQL: ReadOptions = { keepsSyntaxErrors: true };

/** As psql sends them: a command whole, and a file one statement at a time. */
export async function statementBatchesOf({ path, text }: SqlFile): Promise<StatementBatch[]> {
  if (path === "") return [await commandBatch(text)].filter((batch) => batch.length > 0);
  const statements = await readStatements(text, { ...AS_PSQL, path, reading: "psql file" });
  return statements.map((each) => [Object.assign(each, { place: { file: path, ...locationOf(each) } })]);
}

async function commandBatch(sql: string): Promise<StatementBatch> {
  const [first, second] = splitStatements(sql, "psql command");
  // A \copy is not sent as it was typed.
  if (first && !second)
    return [await readStatement(sql.includes(first.sql) && !first.copy ? asTyped(sql) : first, AS_PSQL)];
  return (await readStatements(sql, { ...AS_PSQL, reading: "psql command" })).map((each) =>
    Object.assign(each, { place: locationOf(each) }),
  );
}
