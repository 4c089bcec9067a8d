import { asKnownError, Failure } from "../../protocol/errors.ts";
import { advice, flag, sentences } from "../../protocol/hint.ts";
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

/**
 * The transactions in which a file runs: one, or with `autocommit` one for each statement and each BEGIN … COMMIT.
 * Runs and dry runs both ask here, so they take the same files.
 */
export function transactionsOf(statements: readonly ScriptStatement[], autocommit: boolean): Script[] {
  const scripts = (autocommit && statements.length > 0 ? blocksOf(statements) : [statements]).map((block) =>
    scriptOf(block, autocommit),
  );
  for (const { body, begin } of scripts) {
    const standalone = body.length > 1 || begin ? body.find(({ traits }) => traits.standalone) : undefined;
    if (!standalone) continue;
    const hint = autocommit
      ? "Move it out of its BEGIN … COMMIT."
      : sentences("A file of several statements runs in one. Run this statement on its own.", TO_AUTOCOMMIT);
    const message = `line ${standalone.line}: this statement can't run inside a transaction`;
    throw located(new Failure("invalid_request", message, { hint }), standalone);
  }
  return scripts;
}

const TO_AUTOCOMMIT = advice`To commit each statement on its own, add ${flag("autocommit")}.`;

const isBegin = ({ traits }: ScriptStatement): boolean => /^TRANS_STMT_(BEGIN|START)$/.test(traits.control?.kind ?? "");

function blocksOf(statements: readonly ScriptStatement[]): ScriptStatement[][] {
  const blocks: ScriptStatement[][] = [];
  let open: ScriptStatement[] | undefined;
  for (const statement of statements) {
    if (open) open.push(statement);
    else blocks.push([statement]);
    if (statement.traits.control?.kind === "TRANS_STMT_COMMIT") open = undefined;
    else if (isBegin(statement)) open ??= blocks.at(-1);
  }
  return blocks;
}

const isCommit = ({ traits: { control } }: ScriptStatement): boolean =>
  control?.kind === "TRANS_STMT_COMMIT" && !control.chain;

/** pg_dump writes large objects between BEGIN and COMMIT, since one stays open only in a transaction. The file's own serves. */
function withoutLargeObjectBlocks(statements: readonly ScriptStatement[]): readonly ScriptStatement[] {
  const dropped = new Set<ScriptStatement>();
  let begin: ScriptStatement | undefined;
  for (const [at, statement] of statements.entries()) {
    const { control } = statement.traits;
    if (!control) continue;
    if (begin && isCommit(statement)) dropped.add(begin).add(statement);
    const isInnerBegin = at > 0 && isBegin(statement) && !control.options;
    begin = isInnerBegin && statements[at + 1]?.traits.opensLargeObject ? statement : undefined;
  }
  return dropped.size === 0 ? statements : statements.filter((statement) => !dropped.has(statement));
}

/** Takes off one outer BEGIN … COMMIT, and refuses any other transaction control. */
function scriptOf(written: readonly ScriptStatement[], autocommit = false): Script {
  const statements = withoutLargeObjectBlocks(written);
  const [begin, commit] = [statements[0], statements.at(-1)];
  if (!begin || !commit) throw emptyFile();
  const isWrapped = isBegin(begin) && isCommit(commit);
  const body = isWrapped ? statements.slice(1, -1) : statements;

  const stray = body.find((statement) => statement.traits.control);
  if (stray) {
    const hint = autocommit
      ? "Each BEGIN needs a COMMIT, with no other transaction control between them. psql mode obeys others."
      : sentences(
          "A file runs in one transaction: it may only start with BEGIN and end with COMMIT. psql mode obeys others.",
          TO_AUTOCOMMIT,
        );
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
