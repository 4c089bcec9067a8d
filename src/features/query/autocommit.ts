// A file whose statements commit one by one.
import type { Context } from "../../core/context.ts";
import { asKnownError, Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { advice, flag, sentences, spell } from "../../protocol/hint.ts";
import type { Json } from "../../protocol/json.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import { assignmentsIn, timeoutMs } from "../../sql/assignments.ts";
import { parseOne } from "../../sql/classify.ts";
import { located } from "../../sql/files/places.ts";
import { type Script, transactionsOf } from "../../sql/files/script.ts";
import { readStatements, refuseSharedParams, type ScriptStatement } from "../../sql/files/statements.ts";
import { asLocalSet } from "../../sql/local-set.ts";
import { withStdout } from "./copy.ts";
import { admitStatement, runTransaction } from "./sql-file.ts";

const TIMEOUTS = ["statement_timeout", "lock_timeout"];

/** Stops at the first error, and says what has been committed. Nothing runs of a file that would be refused halfway. */
export async function runAutocommitted(file: SqlFile, params: readonly Json[], asked: Context): Promise<Frame> {
  if (asked.session.transaction) throw new Failure("invalid_request", "autocommit can't be used inside a transaction");
  if (asked.outlet?.complete) {
    throw new Failure("invalid_request", "a file of rows needs one transaction", {
      hint: advice`Leave out ${flag("autocommit")}.`,
    });
  }
  const statements = await readStatements(file.text);
  refuseSharedParams(params, statements.filter(({ traits }) => !traits.control).length);
  let context = await withStdout(asked, statements);
  const transactions: (readonly [Script, Context])[] = [];
  for (const script of transactionsOf(statements, true)) {
    const before = context;
    const body: ScriptStatement[] = [];
    for (const statement of script.body) {
      const next = await withTimeoutsOf(statement, context, asked);
      // We send a timeout with each later statement, so it needn't stay in the session.
      const local = next === context ? undefined : await asLocalSet(statement.sql);
      const own = local
        ? { ...statement, sql: local, traits: { ...statement.traits, leavesSessionState: false } }
        : statement;
      body.push(await admitStatement(own, context, script.begin !== undefined));
      context = next;
    }
    transactions.push([{ ...script, body }, before]);
  }

  let frame: Frame | undefined;
  for (const [at, [script, own]] of transactions.entries()) {
    const explained = (error: unknown): unknown =>
      frame && own.guard.access === "write" ? afterCommits(error, script, context) : error;
    try {
      if (frame) await context.emit(frame);
    } catch (error) {
      // The frame that can't be rendered is that of a statement which is done.
      throw explained(asKnownError(error).with({ committed: own.guard.access === "write" || undefined }));
    }
    frame = await runTransaction(script, params, { ...own, isFollowed: at < transactions.length - 1 }).catch(
      (error) => {
        throw explained(error);
      },
    );
  }
  return frame as Frame;
}

/** The context for the statements after this one. It is the same object unless this one sets a timeout. */
async function withTimeoutsOf(statement: ScriptStatement, context: Context, initial: Context): Promise<Context> {
  if (statement.traits.kind !== "VariableSetStmt") return context;
  const [{ name, value, isLocal } = { isLocal: true }] = assignmentsIn(await parseOne(statement.sql));
  if (isLocal || (name && !TIMEOUTS.includes(name))) return context;
  if (!name) return { ...initial, outlet: context.outlet };
  const [option, field] =
    name === "lock_timeout"
      ? (["lock_timeout_ms", "lockTimeoutMs"] as const)
      : (["statement_timeout_ms", "statementTimeoutMs"] as const);
  const ms = value === null ? undefined : timeoutMs(value ?? "");
  if (Number.isNaN(ms))
    throw located(
      new Failure("invalid_request", `line ${statement.line}: "${value}" is no value for ${name}`),
      statement,
    );
  return {
    ...context,
    chosen: { ...context.chosen, [option]: ms ?? initial.chosen[option] },
    guard: { ...context.guard, [field]: ms ?? initial.guard[field] },
  };
}

function afterCommits(thrown: unknown, { begin, body }: Script, { caller }: Context): unknown {
  const error = asKnownError(thrown);
  const note = `The statements before line ${(begin ?? body[0])?.line} are committed.`;
  return error.with({ hint: spell(sentences(error.fields.hint, note), caller.spelling) });
}
