import type { Context } from "../../core/context.ts";
import { Failure } from "../../protocol/errors.ts";
import { targetOf } from "../previews/target.ts";
import { GateClient } from "./client.ts";
import type { ApproverAction } from "./frames.ts";
import { listPending, readRows } from "./pending.ts";
import { accepted, type Reply } from "./replies.ts";

export async function oversee(request: ApproverAction, context: Context): Promise<Reply | Reply[]> {
  const gate = new GateClient(context.session, context.guard, "approver", context.options.numbers);
  if (request.action === "pending") {
    return { target: targetOf(context.destination), ...(await listPending(gate, request)) };
  }
  if (request.action === "rows") return { ...(await readRows(gate, request)) };
  if (request.action === "audit") {
    const { exportAudit } = await import("./audit.ts");
    const entries = await exportAudit(gate, request, (entry) =>
      context.emit({ code: "gate_entry", terminal: false, ...entry }),
    );
    return { entries };
  }
  if (context.destination.ceiling === "read") {
    throw new Failure("invalid_request", `gate ${request.action} is not available: this connection is read-only`);
  }
  return accepted(await gate.write(request.action, { proposal: request.proposal, reason: request.reason }));
}
