import { type Context, requireWrite } from "../../core/context.ts";
import { Failure } from "../../protocol/errors.ts";
import { spell } from "../../protocol/hint.ts";
import { gateClient } from "./client.ts";
import { type GateFrame, type GateStatus, gateFrame, type SettingReplies } from "./frames.ts";
import type { AssertionInputs, InstallInputs, UninstallInputs } from "./inputs.ts";
import { statementOf } from "./statement.ts";
import { GATE_VERSION } from "./version.ts";

const scripts = (): Promise<typeof import("./scripts.ts")> => import("./scripts.ts");

export async function install(
  { print }: InstallInputs,
  context: Context,
): Promise<GateFrame<{ sql: string } | { installed: true; version: number }>> {
  if (print) return gateFrame("install", { sql: (await scripts()).installScript() });
  requireWrite(context, "gate install");
  await gateClient(context, "administrator").run((await scripts()).installStatements());
  return gateFrame("install", { installed: true, version: GATE_VERSION });
}

export async function uninstall(
  { drop_record = false }: UninstallInputs,
  context: Context,
): Promise<GateFrame<{ installed: false; record_kept: boolean }>> {
  await gateClient(context, "administrator").run((await scripts()).uninstallStatements(drop_record));
  return gateFrame("uninstall", { installed: false, record_kept: !drop_record });
}

export async function status(_inputs: object, context: Context): Promise<GateFrame<GateStatus | { installed: false }>> {
  const gate = gateClient(context, "administrator");
  try {
    return gateFrame("status", await gate.read("status"));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const { check, hint } = error.fields;
    if (check === "installed") return gateFrame("status", { installed: false });
    if (check !== "outdated") throw error;
    const reply = await gate.readAnyVersion("status");
    const finding = { check, reason: `${error.message}. ${spell(hint)}` };
    return gateFrame("status", { ...reply, ok: false, findings: [finding, ...reply.findings] });
  }
}

export function bindAssertion(
  { name, agent, ...source }: AssertionInputs,
  context: Context,
): Promise<GateFrame<SettingReplies["bind_assertion"]>> {
  return configure("bind_assertion", { name, sql: statementOf(source).sql, agent }, context);
}

/** Calls the SQL function of that name. Its parameters are the command's inputs, each with `p_` in front. */
export async function configure<Name extends keyof SettingReplies>(
  name: Name,
  inputs: object,
  context: Context,
): Promise<GateFrame<SettingReplies[Name]>> {
  const args = Object.fromEntries(Object.entries(inputs).map(([input, value]) => [`p_${input}`, value]));
  return gateFrame(name, await gateClient(context, "administrator").write(name, args));
}
