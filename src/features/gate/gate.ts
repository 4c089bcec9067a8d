import type { Context } from "../../core/context.ts";
import type { SqlInputs } from "../../core/inputs.ts";
import { oneFile } from "../../core/sql-inputs.ts";
import { checkOperatorRuns } from "../../sql/split.ts";
import { administer } from "./administrator.ts";
import { act } from "./agent.ts";
import { oversee } from "./approver.ts";
import type { GateAction, GateReplyFrame } from "./frames.ts";
import type { Reply } from "./replies.ts";

export async function gate(action: GateAction["action"], inputs: object, context: Context): Promise<GateReplyFrame> {
  const { sql_file, ...fields } = inputs as SqlInputs;
  const statement = sql_file && { sql: oneFile(sql_file).text };
  const request = { action, ...fields, ...statement } as GateAction;
  if ("sql" in request) checkOperatorRuns(request.sql);
  const reply = await perform(request, context);
  return { code: "gate", action, ...(Array.isArray(reply) ? { [action]: reply } : reply) };
}

function perform(request: GateAction, context: Context): Promise<Reply | Reply[]> {
  switch (request.action) {
    case "whoami":
    case "discover":
    case "acts":
    case "state":
    case "propose":
    case "dry_run":
    case "commit":
    case "propose_and_commit":
      return act(request, context);
    case "pending":
    case "rows":
    case "approve":
    case "deny":
    case "hold":
    case "audit":
      return oversee(request, context);
    default:
      return administer(request, context);
  }
}
