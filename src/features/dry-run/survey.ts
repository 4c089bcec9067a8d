import type { SqlFile } from "../../protocol/sql-source.ts";
import { parseOne } from "../../sql/classify.ts";
import { piecesIn } from "../../sql/files/statements.ts";
import { namesToLookUp } from "./code.ts";

/** A first pass, which keeps no trees: those of a large file would not fit in memory. */
export async function survey(
  files: readonly Pick<SqlFile, "text">[],
): Promise<{ names: Set<string>; statements: number }> {
  const names = new Set<string>();
  let statements = 0;
  for (const { text } of files) {
    for (const piece of piecesIn(text)) {
      const statement = piece instanceof Error ? undefined : await parseOne(piece.sql).catch(() => undefined);
      if (!statement || "TransactionStmt" in statement) continue;
      statements++;
      for (const name of namesToLookUp(statement)) names.add(name);
    }
  }
  return { names, statements };
}
