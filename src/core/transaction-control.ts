import { Failure } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import { onTransaction } from "../protocol/hint.ts";
import type { BEGIN_INPUTS } from "./begin-inputs.ts";
import { type Context, requireWrite } from "./context.ts";
import type { ValuesOf } from "./inputs.ts";
import { controlResult } from "./results.ts";

export async function runBegin(
  { read_only, isolation }: ValuesOf<typeof BEGIN_INPUTS>,
  context: Context,
): Promise<Frame> {
  const { session, guard } = context;
  if (session.transaction) {
    // Says so if that transaction has been lost.
    await session.connection();
    throw new Failure("invalid_request", "a transaction is already open", { hint: "Send commit or rollback first." });
  }
  if (read_only === false) requireWrite(context, "a transaction with read_only: false");
  // The command line's permission alone doesn't make a bare begin writable.
  const isReadOnly = read_only ?? !context.isPermissionAsked;
  await session.begin(isReadOnly ? "read" : guard.access, isolation, guard.signal);
  return controlResult("BEGIN");
}

export async function runCommit(_inputs: object, { session, guard }: Context): Promise<Frame> {
  if (!session.transaction) throw noTransaction("commit");
  await session.commit(session.transaction, guard.statementTimeoutMs, guard.signal).catch((error) => {
    throw endedByCommit(error);
  });
  return controlResult("COMMIT");
}

/** A commit ends even a lost transaction, so the usual advice to roll back would fail. */
function endedByCommit(error: unknown): unknown {
  if (!(error instanceof Failure && error.code === "transaction_lost")) return error;
  return error.with({
    hint: onTransaction(
      "This commit has ended it. Send begin, then its statements again.",
      "Run the whole transaction again.",
    ),
  });
}

export async function runRollback(_inputs: object, { session }: Context): Promise<Frame> {
  if (!session.transaction) throw noTransaction("roll back");
  await session.rollback();
  return controlResult("ROLLBACK");
}

function noTransaction(verb: string): Failure {
  return new Failure("invalid_request", `there is no open transaction to ${verb}`, { hint: "Send begin first." });
}
