// A file's text as statements. Runs, dry runs, rehearsals and psql mode all read it here.
import { asKnownError, Failure, SqlError } from "../../protocol/errors.ts";
import { classify, type Traits } from "../classify.ts";
import { type Piece, type SplitMode, splitStatements } from "../split.ts";
import { located } from "./places.ts";

export interface ScriptStatement extends Piece {
  readonly traits: Traits;
  /** What our parser says, for a reader that leaves syntax errors to the server. */
  readonly syntaxError?: SqlError;
}

export interface ReadOptions {
  /** The file's path, for its errors. */
  readonly path?: string;
  readonly keepsSyntaxErrors?: boolean;
  readonly reading?: SplitMode;
}

/** Reads a whole file, and throws at its first fault, so that nothing runs of a file that can't. */
export async function readStatements(text: string, options: ReadOptions = {}): Promise<ScriptStatement[]> {
  const statements: ScriptStatement[] = [];
  for (const piece of piecesIn(text, options.reading)) {
    if (piece instanceof Error) throw piece.with({ file: options.path });
    try {
      statements.push(await readStatement(piece, options));
    } catch (error) {
      throw located(error, piece).with({ file: options.path });
    }
  }
  return statements;
}

export async function readStatement(
  { sql, statement, line, column, copy }: Piece,
  { keepsSyntaxErrors }: ReadOptions = {},
): Promise<ScriptStatement> {
  try {
    // Field by field: an object made by spreading is several times larger, and a file can hold a million.
    return { sql, statement, line, column, copy, traits: await classify(sql) };
  } catch (error) {
    if (!(keepsSyntaxErrors && error instanceof SqlError)) throw error;
    return { sql, statement, line, column, traits: {}, syntaxError: error };
  }
}

/** A file's statements, and last the error that keeps the rest of it from being read, if there is one. */
export function* piecesIn(text: string, reading?: SplitMode): Generator<Piece | Failure | SqlError> {
  try {
    yield* splitStatements(text, reading);
  } catch (error) {
    yield asKnownError(error);
  }
}

/** A lone statement with the comments and spaces around it, so that an error's position counts from where it was typed. */
export const asTyped = (sql: string): Piece => ({ sql, statement: 1, line: 1, column: 1 });

export const emptyFile = (): Failure => new Failure("invalid_request", "the file holds no SQL statement");

export function refuseSharedParams(params: readonly unknown[], statementCount: number): void {
  if (params.length === 0 || statementCount <= 1) return;
  throw new Failure("invalid_params", "parameters can't be shared among the statements of a file", {
    hint: "Give parameters with a single statement.",
  });
}

const RUN_STATEMENTS = 200;
const RUN_LENGTH = 256 * 1024;

/** The run of plain writes at `start` that return no rows, short of the last statement. They can share a round trip. */
export function rowWritesFrom<T extends ScriptStatement>(body: readonly (T | undefined)[], start: number): T[] {
  const run: T[] = [];
  let length = 0;
  for (let at = start; at < body.length - 1 && run.length < RUN_STATEMENTS && length < RUN_LENGTH; at++) {
    const statement = body[at];
    if (!statement?.traits.returnsNoRows) break;
    run.push(statement);
    length += statement.sql.length;
  }
  return run;
}
