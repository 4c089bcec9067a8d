import { asKnownError, type Failure, type SqlError } from "../../protocol/errors.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import { parseOne } from "../../sql/classify.ts";
import { located } from "../../sql/script.ts";
import { type Piece, placeInFile, splitStatements } from "../../sql/split.ts";
import { namesToLookUp } from "./code.ts";

/** A file's statements, and last the error that keeps the rest of it from being read, if there is one. */
export function* piecesIn(text: string): Generator<Piece | Error> {
  try {
    yield* splitStatements(text);
  } catch (error) {
    yield asKnownError(error);
  }
}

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

/** The error with its file, line and column. One that has no position is put at the start of its statement. */
export function faultIn(file: string | undefined, piece: Piece, thrown: unknown): Failure | SqlError {
  const error = located(thrown, piece);
  return error.with({ file, at: placeInFile(piece, Number(error.fields.position ?? 1)) });
}
