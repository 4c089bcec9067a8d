import { Failure } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import { type Context, requireWrite } from "./context.ts";
import { controlResult } from "./results.ts";
import type { BeginRequest, EndRequest } from "./sql-inputs.ts";

export async function begin(request: BeginRequest, context: Context): Promise<Frame> {
  const { session, guard } = context;
  if (session.transaction) {
    // Says so if that transaction has been lost.
    await session.connection();
    throw new Failure("invalid_request", "a transaction is already open", { hint: "Send commit or rollback first." });
  }
  if (request.read_only === false) requireWrite(context, "a transaction with read_only: false");
  // The command line's permission alone doesn't make a bare begin writable.
  const isReadOnly = request.read_only ?? request.options?.permission === undefined;
  await session.begin(isReadOnly ? "read" : guard.access, request.isolation, guard.signal);
  return controlResult("BEGIN");
}

export async function commit(_request: EndRequest, { session, guard }: Context): Promise<Frame> {
  if (!session.transaction) throw noTransaction("commit");
  await session.commit(session.transaction, guard.statementTimeoutMs, guard.signal);
  return controlResult("COMMIT");
}

export async function rollback(_request: EndRequest, { session }: Context): Promise<Frame> {
  if (!session.transaction) throw noTransaction("roll back");
  await session.rollback();
  return controlResult("ROLLBACK");
}

function noTransaction(verb: string): Failure {
  return new Failure("invalid_request", `there is no open transaction to ${verb}`, { hint: "Send begin first." });
}
