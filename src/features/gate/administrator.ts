import { type Context, requireWrite } from "../../core/context.ts";
import { Failure } from "../../protocol/errors.ts";
import { GateClient } from "./client.ts";
import type { AdministratorAction } from "./frames.ts";
import type { Reply } from "./replies.ts";
import { GATE_VERSION } from "./version.ts";

const scripts = (): Promise<typeof import("./scripts.ts")> => import("./scripts.ts");

export async function administer(request: AdministratorAction, context: Context): Promise<Reply> {
  const gate = new GateClient(context.session, context.guard, "administrator", context.options.numbers);
  if (request.action === "status") return status(gate);
  if (request.action === "install" && request.print) return { sql: (await scripts()).installScript() };

  if (request.action === "install") {
    requireWrite(context, "gate install");
    await gate.run((await scripts()).installStatements());
    return { installed: true, version: GATE_VERSION };
  }
  if (request.action === "uninstall") {
    const { drop_record = false } = request;
    await gate.run((await scripts()).uninstallStatements(drop_record));
    return { installed: false, record_kept: !drop_record };
  }
  const { action, ...fields } = request;
  return gate.write(action, Object.fromEntries(Object.entries(fields).map(([name, value]) => [`p_${name}`, value])));
}

async function status(gate: GateClient): Promise<Reply> {
  try {
    return (await gate.read("status")) as Reply;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const { check, hint } = error.fields;
    if (check === "installed") return { installed: false };
    if (check !== "outdated") throw error;
    const reply = (await gate.readAnyVersion("status")) as Reply;
    const finding = { check, reason: `${error.message}. ${hint}` };
    return { ...reply, ok: false, findings: [finding, ...(reply.findings as Reply[])] };
  }
}
