import { asKnownError, Failure } from "../../protocol/errors.ts";
import type { Isolation } from "../../protocol/options.ts";
import { modeOf, readOnlyMode } from "../settings.ts";
import type { Piece } from "../split.ts";
import { located } from "./places.ts";
import { emptyFile, readStatements, type ScriptStatement } from "./statements.ts";

/** A SQL file that can run in one transaction. */
export interface Script {
  readonly body: readonly ScriptStatement[];
  /** The file's own outer BEGIN and COMMIT. */
  readonly begin?: Piece;
  readonly commit?: Piece;
  readonly isolation?: Isolation;
  readonly readOnly?: boolean;
}

export async function readScript(text: string, path?: string): Promise<Script> {
  const statements = await readStatements(text, { path });
  try {
    return scriptOf(statements);
  } catch (error) {
    throw asKnownError(error).with({ file: path });
  }
}

/** Takes off one outer BEGIN … COMMIT, and refuses any other transaction control. */
function scriptOf(statements: readonly ScriptStatement[]): Script {
  const [begin, commit] = [statements[0], statements.at(-1)];
  if (!begin || !commit) throw emptyFile();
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
