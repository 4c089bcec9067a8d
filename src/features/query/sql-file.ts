import type { Context } from "../../core/context.ts";
import { controlResult, exactly, rowsWanted, terminalFrame } from "../../core/results.ts";
import type { ScriptRequest } from "../../core/sql-inputs.ts";
import { textParams } from "../../db/params.ts";
import type { Reply, Statement, TransactionScope } from "../../db/statement.ts";
import { Failure, SqlError } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Json } from "../../protocol/json.ts";
import { screenedUnit } from "../../reach/screen.ts";
import {
  located,
  locationOf,
  readScript,
  refuseSharedParams,
  rowWritesFrom,
  type Script,
  type ScriptStatement,
} from "../../sql/script.ts";
import { checkAccess, confined } from "./admission.ts";
import { runStatement } from "./query.ts";
import { withSuggestions } from "./suggestions.ts";

/** Gives one frame per statement. The last comes after the commit, so it speaks for the whole file. */
export async function script({ file, params = [] }: ScriptRequest, context: Context): Promise<Frame> {
  const parsed = await readScript(file.text);
  const { body } = parsed;
  refuseSharedParams(params, body.length);
  const [only] = body;
  if (only && body.length === 1 && !parsed.begin) {
    const at = locationOf(only);
    const frame = await runStatement({ sql: only.sql, params }, only.traits, context, at).catch((error) => {
      throw located(error, only);
    });
    return { ...frame, ...at };
  }
  const readOnly: Context = { ...context, guard: { ...context.guard, access: "read" } };
  return runTogether(parsed, params, parsed.readOnly ? readOnly : context);
}

async function runTogether(parsed: Script, params: readonly Json[], context: Context): Promise<Frame> {
  const { begin, commit, isolation } = parsed;
  const body = await admitted(parsed.body, context);
  const assignsXid = body.some(({ traits }) => traits.assignsXid);
  const guard = {
    ...context.guard,
    isolation,
    assignsXid,
    setsTimeout: body.some(({ traits }) => traits.setsTimeout),
  };
  const last = commit ? undefined : body.at(-1);
  let done = 0;
  let room: Promise<void> | undefined;

  const report = (reply: Reply): void => {
    room = context.emit({ ...terminalFrame(reply, context), ...locationOf(body[done++] as ScriptStatement) });
  };
  const statementOf = (statement: ScriptStatement): Statement => ({
    sql: statement.sql,
    params: textParams(params),
    rows: rowsWanted(context, statement === last && guard.access === "read", locationOf(statement)),
    ...exactly(statement.traits, context),
  });

  const runAll = async (tx: TransactionScope): Promise<Frame> => {
    if (begin) room = context.emit({ ...controlResult("BEGIN"), ...locationOf(begin) });
    for (let next = body[0]; next && next !== last; next = body[done]) {
      const batch = guard.access === "write" && params.length === 0 ? rowWritesFrom(body, done) : [];
      if (batch.length > 0) await tx.send(batch.map(({ sql }) => ({ sql, onDone: report })));
      else report((await tx.send([statementOf(next)]))[0]);
      await room;
    }
    if (last) return { ...terminalFrame((await tx.finish([statementOf(last)]))[0], context), ...locationOf(last) };
    await tx.finish([]);
    return { ...controlResult("COMMIT"), ...(commit && locationOf(commit)) };
  };

  try {
    return await screenedUnit(context.session, guard, runAll);
  } catch (error) {
    const current = body[done];
    if (!current) throw commit ? located(error, commit) : error;
    // A deferred constraint fails at the commit, which is no one statement's doing.
    if (error instanceof SqlError && error.index === undefined) throw error;
    throw located(await withSuggestions(error, current.sql, context), current);
  }
}

/** Checks every statement before any runs, and returns them as they will be sent. */
async function admitted(body: readonly ScriptStatement[], context: Context): Promise<ScriptStatement[]> {
  const sendable: ScriptStatement[] = [];
  for (const statement of body) {
    try {
      checkAccess(statement.traits, context);
      if (statement.traits.standalone) {
        throw new Failure("invalid_request", `line ${statement.line}: this statement can't run inside a transaction`, {
          hint: "A file of several statements runs in one. Run this statement on its own.",
        });
      }
      const sql = await confined(statement.sql, statement.traits, context, true);
      sendable.push(sql === statement.sql ? statement : { ...statement, sql });
    } catch (error) {
      throw located(error, statement);
    }
  }
  return sendable;
}
