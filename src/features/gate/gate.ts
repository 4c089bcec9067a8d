import type { Context } from "../../core/context.ts";
import type { GateFrame, GateRequest } from "../../protocol/families/gate.ts";
import { checkOperatorRuns } from "../../sql/split.ts";
import { administer } from "./administrator.ts";
import { act } from "./agent.ts";
import { oversee } from "./approver.ts";
import type { Reply } from "./replies.ts";

export async function gate(request: GateRequest, context: Context): Promise<GateFrame> {
  const { action } = request;
  if ("sql" in request) checkOperatorRuns(request.sql);
  const reply = await perform(request, context);
  return { code: "gate", action, ...(Array.isArray(reply) ? { [action]: reply } : reply) };
}

function perform(request: GateRequest, context: Context): Promise<Reply | Reply[]> {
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
