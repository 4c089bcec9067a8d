import { asKnownError, Failure, type SqlError } from "../protocol/errors.ts";
import type { Location } from "../protocol/frames.ts";
import type { Isolation } from "../protocol/options.ts";
import { classify, type Traits } from "./classify.ts";
import { modeOf, readOnlyMode } from "./settings.ts";
import { type Piece, placeInFile, splitStatements } from "./split.ts";

export interface ScriptStatement extends Piece {
  readonly traits: Traits;
}

/** A SQL file that can run in one transaction. */
export interface Script {
  readonly body: readonly ScriptStatement[];
  /** The file's own outer BEGIN and COMMIT. */
  readonly begin?: Piece;
  readonly commit?: Piece;
  readonly isolation?: Isolation;
  readonly readOnly?: boolean;
}

export const locationOf = ({ statement, line }: Piece): Location => ({ statement, line });

/** The error with its place in the file. */
export function located(thrown: unknown, piece: Piece): Failure | SqlError {
  const error = asKnownError(thrown);
  if (error instanceof Failure) return error.with(locationOf(piece));
  const { position } = error.fields;
  return error.with({ ...locationOf(piece), at: position ? placeInFile(piece, Number(position)) : undefined });
}

/** Reads a whole file, and throws at its first fault, so that nothing runs of a file that can't. */
export async function readScript(text: string): Promise<Script> {
  const statements: ScriptStatement[] = [];
  for (const piece of splitStatements(text)) {
    try {
      // Field by field: an object made by spreading is several times larger, and a file can hold a million.
      const { sql, statement, line, column } = piece;
      statements.push({ sql, statement, line, column, traits: await classify(sql) });
    } catch (error) {
      throw located(error, piece);
    }
  }
  return scriptOf(statements);
}

/** Takes off one outer BEGIN … COMMIT, and refuses any other transaction control. */
function scriptOf(statements: readonly ScriptStatement[]): Script {
  const [begin, commit] = [statements[0], statements.at(-1)];
  if (!begin || !commit) throw new Failure("invalid_request", "the file holds no SQL statement");
  const opens = /^TRANS_STMT_(BEGIN|START)$/.test(begin.traits.control?.kind ?? "");
  const isWrapped = opens && commit.traits.control?.kind === "TRANS_STMT_COMMIT" && !commit.traits.control.chain;
  const body = isWrapped ? statements.slice(1, -1) : statements;

  const stray = body.find((statement) => statement.traits.control);
  if (stray) {
    const hint =
      "A file runs in one transaction: it may only start with BEGIN and end with COMMIT. psql mode obeys others.";
    throw located(
      new Failure("invalid_request", `line ${stray.line}: transaction control inside a file`, { hint }),
      stray,
    );
  }
  if (!isWrapped) return { body };
  const modes = begin.traits.control?.options ?? [];
  const isolation = modeOf(modes, "transaction_isolation") as Isolation | undefined;
  return { body, begin, commit, isolation, readOnly: readOnlyMode(modes) };
}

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
