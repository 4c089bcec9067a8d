import { dirname } from "node:path";
import { Failure } from "../../protocol/errors.ts";
import { shellOnly } from "../../protocol/hint.ts";
import { connectFailed } from "../failures.ts";

export function busy(message: string): Failure {
  const hint = "It has one backend, which sessions take in turns. End that work or that process, then retry.";
  return connectFailed("too_many_connections", message, hint);
}

export function startFailure(error: unknown, folder: string): Failure {
  if (error instanceof Failure) return error;
  const { code, message = "" } = error as Partial<NodeJS.ErrnoException>;
  if (code === "ERR_MODULE_NOT_FOUND" && message.includes("@electric-sql/pglite")) {
    const hint = shellOnly("Install afpsql again without --omit=optional, or add that package beside it.");
    return connectFailed("rejected", "--demo needs the optional package @electric-sql/pglite, which is missing", hint);
  }
  const hint = `Delete ${dirname(folder)} to start again with a fresh shop, or set AFPSQL_STATE_DIR to a writable folder.`;
  return connectFailed("rejected", `the demo database could not start: ${message || "its files can't be read"}`, hint);
}
