import { connectFailed } from "../failures.ts";
import type { Link } from "../target.ts";
import type { SessionAttrs } from "./settings.ts";

export type Wanted = Exclude<SessionAttrs, `prefer-${string}`>;

/** The kinds of server to look for, in order. */
export function kindsWanted(attrs: SessionAttrs): readonly Wanted[] {
  if (attrs === "prefer-standby") return ["standby", "any"];
  return attrs === "prefer-primary" ? ["primary", "any"] : [attrs];
}

/** A pooler may not pass the server's report on, and then the server is asked. */
async function isOn(link: Link, name: "in_hot_standby" | "default_transaction_read_only"): Promise<boolean> {
  return (link.parameters.get(name) ?? (await link.client.query(`SHOW ${name}`)).rows[0][name]) === "on";
}

/** Throws unless the server is of the kind that target_session_attrs asks for. */
export async function checkSessionAttrs(link: Link, wanted: Wanted): Promise<void> {
  if (wanted === "any") return;
  const standby = await isOn(link, "in_hot_standby");
  const readOnly = standby || (await isOn(link, "default_transaction_read_only"));
  const kinds = [standby ? "standby" : "primary", readOnly ? "read-only" : "read-write"];
  if (kinds.includes(wanted)) return;
  const message = `the server is a ${kinds[1]} ${kinds[0]}, and target_session_attrs asks for ${wanted}`;
  throw connectFailed("session_attrs", message, "Name a host of that kind, or change target_session_attrs.");
}
