// Everything is read and checked before anything runs, so that what we can't do never stops a script halfway.

import { Failure, SqlError } from "../../protocol/errors.ts";
import type { Location } from "../../protocol/frames.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import { classify } from "../../sql/classify.ts";
import { located, locationOf } from "../../sql/script.ts";
import { type Piece, splitStatements } from "../../sql/split.ts";
import type { PsqlStatement, StatementBatch } from "./batch.ts";

/** As psql sends them: a command whole, and a file one statement at a time. */
export async function batchesOf({ path: file, text }: SqlFile): Promise<StatementBatch[]> {
  if (file === "") return [await commandBatch(text)].filter((batch) => batch.length > 0);
  try {
    return (await statementsOf(splitStatements(text), (piece) => ({ file, ...locationOf(piece) }))).map((one) => [one]);
  } catch (error) {
    throw error instanceof Failure ? error.with({ file }) : error;
  }
}

function commandBatch(sql: string): Promise<StatementBatch> {
  const pieces = [...splitStatements(sql)];
  // A lone statement goes as it was typed, so that an error's position counts from its start.
  if (pieces.length === 1) return statementsOf([{ sql, statement: 1, line: 1, column: 1 }], () => undefined);
  return statementsOf(pieces, locationOf);
}

async function statementsOf(
  pieces: Iterable<Piece>,
  placeOf: (piece: Piece) => Location | undefined,
): Promise<StatementBatch> {
  const statements: PsqlStatement[] = [];
  for (const piece of pieces) {
    const place = placeOf(piece);
    try {
      statements.push({ ...piece, place, traits: await classify(piece.sql) });
    } catch (error) {
      if (!(error instanceof SqlError)) throw place ? located(error, piece) : error;
      statements.push({ ...piece, place, traits: {}, syntaxError: error });
    }
  }
  return statements;
}
