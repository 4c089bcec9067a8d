import { z } from "zod";
import type { Context } from "../../../core/context.ts";
import type { QueryRequest } from "../../../core/sql-inputs.ts";
import { checkParamCount } from "../../../db/params.ts";
import { dispatch } from "../../../features/query/dispatch.ts";
import { runStatement } from "../../../features/query/query.ts";
import { Failure } from "../../../protocol/errors.ts";
import type { Frame, ResultFrame } from "../../../protocol/frames.ts";
import { classify, refuseControl, type Traits } from "../../../sql/classify.ts";
import { coreSchemas } from "../../pipe/schemas/core.ts";
import type { RequestSchema } from "../../pipe/schemas/fields.ts";
import { validated } from "../../validate.ts";
import type { Source } from "../source.ts";
import { defineTool, READS, statement } from "./tool.ts";

const READ_ONLY_TRANSACTION = "25006";
const look = z.boolean().optional();

export const query = defineTool({
  name: "query",
  description:
    "Run one read-only PostgreSQL statement; params bind $1, $2, in PostgreSQL's text form. " +
    "dry_run checks any statement without running it. explain gives the plan; explain_analyze runs and measures it.",
  annotations: READS,
  input: z.strictObject({ ...statement, dry_run: look, explain: look, explain_analyze: look }),

  async call({ sql, params, ...options }, source, { signal }): Promise<Frame> {
    const plain = { code: "query", sql, params } as const;
    const isPlain = !Object.values(options).includes(true);
    const request = isPlain ? plain : validated(coreSchemas.query as RequestSchema, { ...plain, options });
    const frame = await source.queue.perform(request, { defaults: source.defaults, signal }, (context) =>
      request.code === "query" ? stateless(request, context) : dispatch(request, context),
    );
    return withAdvice(frame, source);
  },
});

/** A read is rolled back, but SET and PREPARE would outlast it, and a SET could undo the operator's role or limits. */
async function stateless(request: QueryRequest, context: Context): Promise<Frame> {
  checkParamCount(request.params);
  let traits: Traits;
  try {
    traits = await classify(request.sql);
    refuseControl(traits);
    if (traits.kind === "VariableSetStmt" || traits.kind === "PrepareStmt") {
      throw new Failure("invalid_request", "SET, RESET and PREPARE are not available");
    }
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw error.with({ hint: "Each call runs one statement in a transaction of its own, and leaves nothing behind." });
  }
  return runStatement(request, traits, context);
}

/** Says what a model can do here, where the command line would name a flag. */
function withAdvice(frame: Frame, source: Source): Frame {
  if (frame.code === "result" && frame.truncated) return { ...frame, hint: howToGetMore(frame) };
  const isRefusedWrite =
    (frame.code === "error" && frame.error_code === "write_refused") ||
    (frame.code === "sql_error" && frame.sqlstate === READ_ONLY_TRANSACTION);
  if (!isRefusedWrite) return frame;
  if (source.isGateAgent) return { ...frame, hint: "query only reads. Propose a write with gate." };
  const then = source.writePermission ? "then apply" : "but this server can't apply it";
  return { ...frame, hint: `query only reads. For INSERT, UPDATE, DELETE or MERGE use preview, ${then}.` };
}

function howToGetMore(frame: ResultFrame): string {
  if ("findings" in frame)
    return "The plan is too large to show; the findings cover all of it. Explain a part of the query.";
  if (frame.row_count === 0) {
    return "The first row alone is too large. Select fewer columns, or read a long value in parts with substr.";
  }
  return `Only the first ${frame.row_count} rows fit. Filter, aggregate, or page with ORDER BY and OFFSET.`;
}
