import { join } from "node:path";
import { stateFolder } from "../state-folder.ts";
import type { Target } from "../target.ts";

/** Raised when a folder written by this release can't be read by the next, as after a new PostgreSQL major. */
const FORMAT = "v1";

/** The sample shop, in an embedded PostgreSQL that is kept between runs. */
export function demoTarget(env: NodeJS.ProcessEnv): Target {
  const folder = join(stateFolder(env), "demo", FORMAT);
  const endpoint = { host: folder, database: "postgres", user: "postgres" };
  const open: Target["open"] = async (signal) => (await import("./link.ts")).openLink(folder, endpoint, signal);
  return {
    transport: "direct",
    endpoint,
    libpqVariables: [],
    open,
    start: async (signal) => (await open(signal)).close(),
  };
}
