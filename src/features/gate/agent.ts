import { setTimeout as sleep } from "node:timers/promises";
import { type Context, requireWrite } from "../../core/context.ts";
import { bindParams, hasNullElements, textParams } from "../../db/params.ts";
import { rowsOf } from "../../db/statement.ts";
import { cancelled, Failure, SqlError } from "../../protocol/errors.ts";
import { type Argument, GateClient } from "./client.ts";
import type { AgentAction, Proposing } from "./frames.ts";
import { commitRefusal } from "./profile.ts";
import { accepted, type Reply } from "./replies.ts";

const POLL_MS = 250;

export async function act(request: AgentAction, context: Context): Promise<Reply | Reply[]> {
  const gate = new GateClient(context.session, context.guard, "registered", context.options.numbers);
  switch (request.action) {
    case "whoami":
      return gate.read("whoami");
    case "discover":
      return gate.read("discover", { filter: request.filter });
    case "acts":
      return gate.read("acts", { n: request.limit });
    case "state":
      return gate.read("state", { proposal: request.proposal });
    case "propose":
      return accepted(await confirmed(gate, await gate.write("propose", await proposalOf(request, context))));
    case "dry_run":
      return accepted(await gate.write("dry_run", { proposal: request.proposal }));
    case "commit":
    case "propose_and_commit":
      return commit(gate, request, context);
  }
}

async function proposalOf(request: Proposing, { session, guard }: Context): Promise<Record<string, Argument>> {
  const { sql, intent, params = [] } = request;
  // An array binds by its parameter's type. If the login can't have that described, the gate will say what is wrong.
  const bound = await session
    .transact({ ...guard, access: "read" }, (tx) => bindParams(tx, request))
    .catch((error) => {
      if (error instanceof SqlError) return textParams(params);
      throw error;
    });
  if (hasNullElements(params)) await requireArrayNulls(session, guard);
  return { sql, intent, params: bound.length > 0 ? bound : undefined };
}

/** The gate writes parameters into the statement as constants, which are read under the login's settings. */
async function requireArrayNulls(session: Context["session"], guard: Context["guard"]): Promise<void> {
  const [reply] = await session.run({ ...guard, access: "read" }, [{ sql: "SHOW array_nulls" }]);
  if (rowsOf<{ array_nulls: string }>(reply)[0]?.array_nulls === "on") return;
  throw new Failure("invalid_params", "array_nulls is off, so the gate would read a null in an array as text", {
    hint: "Build the array in the statement, as in array[$1, null].",
  });
}

/** Runs a held proposal once more, in a transaction of its own, where that could show that it can never be kept. */
async function confirmed(gate: GateClient, { unconfirmed, ...reply }: Reply): Promise<Reply> {
  if (!unconfirmed || gate.session.transaction || (reply.outcome !== "held" && reply.check !== "approval"))
    return reply;
  const again = await gate.write("confirm", { proposal: String(reply.proposal) });
  return again.check === "repeatable" ? again : reply;
}

async function commit(
  gate: GateClient,
  request: Extract<AgentAction, { action: "commit" | "propose_and_commit" }>,
  context: Context,
): Promise<Reply> {
  const { action, wait, wait_ms } = request;
  const refusal = commitRefusal(context);
  if (refusal) throw refusal;
  // The database decides what an agent may keep, so no permission is needed. But one who asks to only read gets that.
  if (context.chosen.permission) requireWrite(context, "gate commit");
  const waits = wait || wait_ms !== undefined;
  if (waits && gate.session.transaction) {
    throw new Failure("invalid_request", "wait can't be used inside a transaction, where no approver could decide");
  }
  const args = action === "commit" ? { proposal: request.proposal } : await proposalOf(request, context);
  const reply = await confirmed(gate, await gate.write(action, args));
  if (!waits || reply.check !== "approval") return accepted(reply);

  const proposal = String(reply.proposal);
  const deadline = performance.now() + (wait_ms ?? Number.POSITIVE_INFINITY);
  while (((await gate.read("state", { proposal })) as Reply).state === "held" && performance.now() < deadline) {
    await sleep(POLL_MS, undefined, { signal: gate.guard.signal }).catch(() => {
      throw cancelled().with({ proposal: reply.proposal });
    });
  }
  return accepted(await gate.write("commit", { proposal }));
}
