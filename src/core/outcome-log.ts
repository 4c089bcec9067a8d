import type { Log } from "../output/log.ts";
import type { Frame } from "../protocol/frames.ts";

/** Logs how a request ended. */
export function logOutcome(log: Log | undefined, frame: Frame, session: string, id?: string): void {
  if (!log?.categories.length) return;
  const source = { request_id: id, session };
  if (frame.code === "error") log.write("query.error", { ...source, error_code: frame.error_code });
  else if (frame.code === "sql_error") log.write("query.sql_error", { ...source, sqlstate: frame.sqlstate });
  else if ("command_tag" in frame) log.write("query.result", { ...source, command_tag: frame.command_tag });
}
