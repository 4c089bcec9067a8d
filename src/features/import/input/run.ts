// Runs a command whose statements read files.
import type { Context } from "../../../core/context.ts";
import type { SqlInputs } from "../../../core/inputs.ts";
import { oneFile } from "../../../core/sql-inputs.ts";
import { Failure } from "../../../protocol/errors.ts";
import type { Frame } from "../../../protocol/frames.ts";
import { advice, flag, sentences, spell } from "../../../protocol/hint.ts";
import { faultIn } from "../../../sql/files/places.ts";
import { readScript } from "../../../sql/files/script.ts";
import { asTyped } from "../../../sql/files/statements.ts";
import type { InputFiles } from "../inputs.ts";
import { type Attach, attachInputs } from "./attach.ts";
import { readDeclaration } from "./declaration.ts";
import { type InputTable, readInput } from "./read-input.ts";
import { withTextHint } from "./text-hint.ts";

export type FileInputs = SqlInputs & InputFiles;

/** `takesSeveral`: the executor calls `attach` on each statement of a file. */
export async function runWithFiles<Given extends FileInputs, Reply extends Frame>(
  execute: (inputs: Given & { readonly attach?: Attach }, context: Context) => Promise<Reply>,
  inputs: Given,
  context: Context,
  takesSeveral: boolean,
): Promise<Reply> {
  const declared = (inputs.input ?? []).map(readDeclaration);
  const twice = declared.find(({ name }, index) => declared.findIndex((each) => each.name === name) < index);
  if (twice) throw new Failure("invalid_request", `two inputs are named ${twice.name}`);
  const tables: InputTable[] = [];
  for (const each of declared) tables.push(await readInput(each, inputs, context));

  const file = inputs.sql === undefined ? oneFile(inputs.sql_file) : undefined;
  const script = file && (await readScript(file.text, file.path));
  const pieces = script?.body ?? [asTyped(inputs.sql ?? "")];
  const attached = await Promise.all(pieces.map(({ sql }) => attachInputs({ sql, params: inputs.params }, tables)));
  // A misspelt name could be that of a real table, which would then be read in place of the file.
  const unread = tables.find(({ name }) => !attached.some(({ reads }) => reads.includes(name)));
  if (unread) {
    throw new Failure("invalid_request", `no statement reads the input ${unread.name}`, {
      hint: `Use it as a table, without a schema: from ${unread.name}.`,
    });
  }
  const run: typeof execute = (...given) =>
    execute(...given).catch((error) => Promise.reject(withTextHint(error, tables, context.caller.spelling)));
  if (file && takesSeveral) {
    const reply = await run({ ...inputs, attach: (statement) => attachInputs(statement, tables) }, context);
    return withSkippedLines(reply, tables, context);
  }

  const [[piece], [statement]] = [pieces, attached];
  if (!piece || !statement || pieces.length > 1 || script?.begin) {
    throw new Failure("invalid_request", "a query that reads an input must be one statement", {
      hint: advice`Give ${flag("input")} with each statement alone, or preview them together.`,
    });
  }
  try {
    const given = { ...inputs, sql: statement.sql, sql_file: undefined, params: statement.params };
    return withSkippedLines(await run(given, context), tables, context);
  } catch (error) {
    throw file ? faultIn(file.path, piece, statement.asTyped(error)) : statement.asTyped(error);
  }
}

function withSkippedLines<Reply extends Frame>(
  reply: Reply,
  tables: readonly InputTable[],
  { caller }: Context,
): Reply {
  const skipped = tables
    .filter(({ doubtfulLines }) => doubtfulLines > 0)
    .map(({ name, doubtfulLines }) => `Lines without a value that were skipped in ${name}: ${doubtfulLines}.`);
  if (skipped.length === 0) return reply;
  const hint = sentences(
    (reply as { readonly hint?: string }).hint,
    ...skipped,
    advice`For rows of nulls, add ${flag("empty_rows", "keep")}.`,
  );
  // What is missing comes before the rows.
  return Object.assign({ code: reply.code, hint: undefined }, reply, { hint: spell(hint, caller.spelling) });
}
