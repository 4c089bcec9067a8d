import type { Context } from "../../core/context.ts";
import { controlResult, exactly, rowsWanted, terminalFrame } from "../../core/results.ts";
import { textParams } from "../../db/params.ts";
import type { Reply, Statement, TransactionScope } from "../../db/statement.ts";
import { Failure, SqlError } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Json } from "../../protocol/json.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import { screenedScope } from "../../reach/screen.ts";
import { callsIn } from "../../sql/calls.ts";
import { parseOne } from "../../sql/classify.ts";
import { located, locationOf } from "../../sql/files/places.ts";
import { type Script, transactionsOf } from "../../sql/files/script.ts";
import { readStatements, refuseSharedParams, rowWritesFrom, type ScriptStatement } from "../../sql/files/statements.ts";
import { checkAccess, confined, STATELESS_HINT, sequelOf } from "./admission.ts";
import { checkCopy, copyEnds, withStdout } from "./copy.ts";
import { runStatement, sendLast } from "./statement.ts";
import { withSuggestions } from "./suggestions.ts";

/** Gives one frame per statement. The last comes after the commit, so it speaks for the whole file. */
export async function runSqlFile(file: SqlFile, given: readonly Json[] | undefined, asked: Context): Promise<Frame> {
  const statements = await readStatements(file.text);
  const context = await withStdout(asked, statements);
  const [script] = transactionsOf(statements, false) as [Script];
  const params = given ?? [];
  if (script.begin && context.session.transaction) {
    throw new Failure(
      "invalid_request",
      "the file has a BEGIN and COMMIT of its own, so it can't run inside a transaction",
    );
  }
  refuseSharedParams(params, script.body.length);
  return runTransaction(script, params, context);
}

export async function runTransaction(parsed: Script, params: readonly Json[], context: Context): Promise<Frame> {
  const { body } = parsed;
  const [only] = body;
  if (only && body.length === 1 && !parsed.begin) {
    const at = locationOf(only);
    const frame = await runStatement({ ...only, params }, only.traits, context, at).catch((error) => {
      throw located(error, only);
    });
    return { ...frame, ...at };
  }
  const readOnly: Context = { ...context, guard: { ...context.guard, access: "read" } };
  return runTogether(parsed, params, parsed.readOnly ? readOnly : context);
}

async function runTogether(parsed: Script, params: readonly Json[], context: Context): Promise<Frame> {
  const { begin, commit, isolation } = parsed;
  const body: ScriptStatement[] = [];
  for (const statement of parsed.body) body.push(await admitStatement(statement, context, true));
  const assignsXid = body.some(({ traits }) => traits.assignsXid);
  const guard = {
    ...context.guard,
    isolation,
    assignsXid,
    sequel: sequelOf(context, true),
    setsTimeout: body.some(({ traits }) => traits.setsTimeout),
  };
  const last = commit ? undefined : body.at(-1);
  let done = 0;
  let room: Promise<void> | undefined;

  const report = (reply: Reply): void => {
    room = context.emit({ ...terminalFrame(reply, context), ...locationOf(body[done] as ScriptStatement) });
    done++;
  };
  const statementOf = (statement: ScriptStatement): Statement => ({
    sql: statement.sql,
    params: textParams(params),
    rows: rowsWanted(context, statement === last && guard.access === "read", locationOf(statement)),
    ...exactly(statement.traits, context),
    ...copyEnds(statement, context),
  });

  const runAll = async (tx: TransactionScope): Promise<Frame> => {
    if (begin) room = context.emit({ ...controlResult("BEGIN"), ...locationOf(begin) });
    for (let next = body[0]; next && next !== last; next = body[done]) {
      const batch = guard.access === "write" && params.length === 0 ? rowWritesFrom(body, done) : [];
      if (batch.length > 0) await tx.send(batch.map(({ sql }) => ({ sql, onDone: report })));
      else report((await tx.send([statementOf(next)]))[0]);
      await room;
    }
    if (last) return { ...terminalFrame(await sendLast(tx, context, statementOf(last)), context), ...locationOf(last) };
    context.outlet?.complete?.();
    await tx.finish([]);
    return { ...controlResult("COMMIT"), ...(commit && locationOf(commit)) };
  };

  try {
    return await screenedScope(context.session, guard, runAll);
  } catch (error) {
    const current = body[done];
    if (!current) throw commit ? located(error, commit) : error;
    // A deferred constraint fails at the commit, which is no one statement's doing.
    if (error instanceof SqlError && error.index === undefined) throw error;
    throw located(await withSuggestions(error, current.sql, context), current);
  }
}

/** Checks a statement before any runs, and returns it as it will be sent. */
export async function admitStatement(
  statement: ScriptStatement,
  context: Context,
  inTransaction: boolean,
): Promise<ScriptStatement> {
  try {
    checkAccess(statement.traits, context);
    checkCopy(statement, context);
    if (context.caller.stateless && (await callsSetConfig(statement.sql))) {
      throw new Failure("invalid_request", "set_config is not available in a script", { hint: STATELESS_HINT });
    }
    const sql = await confined(statement.sql, statement.traits, context, inTransaction);
    return sql === statement.sql ? statement : { ...statement, sql };
  } catch (error) {
    throw located(error, statement);
  }
}

/** For the statements after it, that would be as good as a SET. */
const callsSetConfig = async (sql: string): Promise<boolean> =>
  callsIn(await parseOne(sql)).some(({ name }) => name === "set_config");
