import type { Context } from "../../core/context.ts";
import { exactly, rowsWanted, terminalFrame } from "../../core/results.ts";
import { bindParams, hasNullElements } from "../../db/params.ts";
import type { Reply, Statement, TransactionScope } from "../../db/statement.ts";
import { ACTIVE_SQL_TRANSACTION, SqlError } from "../../protocol/errors.ts";
import type { Frame, Location } from "../../protocol/frames.ts";
import type { SqlInput } from "../../protocol/sql-source.ts";
import type { Traits } from "../../sql/classify.ts";
import { checkAccess, confined, keepsSessionState, sequelOf } from "./admission.ts";
import { type Copying, checkCopy, copyEnds } from "./copy.ts";
import { withSuggestions } from "./suggestions.ts";

type Input = SqlInput & Pick<Copying, "copy">;

/** Whether these refuse a transaction block depends on the catalog: a partitioned table, a replication slot. */
const SOMETIMES_STANDALONE = /^(Reindex|Cluster|\w+Subscription)Stmt$/;

/** A select of constants, such as a health check. It saves loading the code that follows names. */
const NAMES_NOTHING = /^\s*select\s(?:[\s\d,;]|'\w*'|\b(?:as \w+|true|false|null)\b){0,100}$/i;

/** Runs one statement in a transaction of its own, or under a savepoint of the explicit one. */
export async function runStatement(input: Input, traits: Traits, context: Context, at?: Location): Promise<Frame> {
  checkAccess(traits, context);
  checkCopy({ traits, copy: input.copy }, context);
  if (traits.kind === "ExplainStmt" && !input.params?.length && /generic_plan/i.test(input.sql)) {
    const plan = await (await import("./generic-plan/plan.ts")).explainedGenerically(input.sql, context, at);
    if (plan) return plan;
  }
  const mayStandAlone = context.guard.access === "write" && !context.session.transaction && !context.outlet?.complete;
  if (!(mayStandAlone && traits.standalone)) {
    try {
      return terminalFrame(await runGuarded(input, traits, context, at), context);
    } catch (error) {
      const refusedBlock = error instanceof SqlError && error.fields.sqlstate === ACTIVE_SQL_TRANSACTION;
      const retry = refusedBlock && mayStandAlone && SOMETIMES_STANDALONE.test(traits.kind ?? "");
      if (!retry) throw await withSuggestions(error, input.sql, context);
    }
  }
  return (await import("./standalone.ts")).runStandalone(input, context);
}

async function runGuarded(input: Input, traits: Traits, context: Context, at?: Location): Promise<Reply> {
  const { session } = context;
  const inTransaction = session.transaction !== undefined;
  const sql = await confined(input.sql, traits, context, inTransaction);
  const isRead = context.guard.access === "read";
  const isKept = keepsSessionState(traits, context);
  const guard = {
    assignsXid: traits.assignsXid,
    keepsSessionState: isKept,
    sequel: isKept ? undefined : sequelOf(context, false),
    ...context.guard,
  };
  const ends = copyEnds({ traits, copy: input.copy }, context);
  const work = async (tx: TransactionScope): Promise<Reply> =>
    sendLast(tx, context, {
      sql,
      params: await bindParams(tx, input),
      bindsNullElements: hasNullElements(input.params),
      rows: rowsWanted(context, isRead, at),
      ...exactly(traits, context),
      ...ends,
    });
  const reply =
    isRead && !NAMES_NOTHING.test(sql)
      ? await (await import("../../reach/screen.ts")).screenedScope(session, guard, work)
      : await session.transact(guard, work);
  if (traits.leavesSessionState && sql === input.sql) session.holdsState = true;
  return reply;
}

/** Sends a scope's last statement with its ending, unless an outlet must be complete before anything is kept. */
export async function sendLast(tx: TransactionScope, { outlet }: Context, statement: Statement): Promise<Reply> {
  const [reply] = await (outlet?.complete ? tx.send([statement]) : tx.finish([statement]));
  outlet?.complete?.();
  return reply;
}
