import { isAbsolute, join, resolve } from "node:path";
import { homeFolder } from "./files.ts";

const XDG_DEFAULTS = { XDG_STATE_HOME: ".local/state", XDG_CONFIG_HOME: ".config" } as const;

/** By the XDG specification, a relative path in one of these variables is ignored. */
export function xdgFolder(env: NodeJS.ProcessEnv, variable: keyof typeof XDG_DEFAULTS): string {
  const folder = env[variable] ?? "";
  return isAbsolute(folder) ? folder : join(homeFolder(env, `Set HOME or ${variable}.`), XDG_DEFAULTS[variable]);
}

/** Where afpsql keeps what outlasts a run. It may not exist yet. */
export function stateFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.AFPSQL_STATE_DIR || join(xdgFolder(env, "XDG_STATE_HOME"), "afpsql"));
}
