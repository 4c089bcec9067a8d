import { z } from "zod";
import type { Request, SqlInput } from "../../../core/sql-inputs.ts";
import { Failure } from "../../../protocol/errors.ts";
import type { Frame } from "../../../protocol/frames.ts";
import type { Terms } from "../source.ts";
import { defineTool, READS, statement, storedId } from "./tool.ts";

export const preview = defineTool({
  name: "preview",
  description:
    "Show the rows that an INSERT, UPDATE, DELETE or MERGE would change, as a proposal. Writes nothing. " +
    "Or give undo, a receipt, to propose reverting it.",
  annotations: READS,
  input: z.strictObject({ ...statement, undo: storedId }).partial(),

  async call(input, source, { signal }): Promise<Frame> {
    const frame = await source.run(requestOf(input, source.terms), signal);
    if (frame.code !== "proposal") return frame;
    // The derived SQL is often most of the reply, and tells a model nothing that it can act on.
    return { ...frame, detail: { ...frame.detail, derived_sql: undefined } };
  },
});

function requestOf(
  { sql, params, undo }: Partial<SqlInput> & { readonly undo?: string },
  { max_rows, ttl_ms }: Terms,
): Request {
  if (sql !== undefined && !undo) return { code: "preview", sql, params, max_rows, ttl_ms };
  if (sql === undefined && undo) return { code: "undo", receipt: undo, ttl_ms };
  throw new Failure("invalid_request", "give either sql or undo");
}
