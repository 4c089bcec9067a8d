import { INSPECT_SIGNATURES } from "../../../protocol/families/inspect.ts";
import type { Frame } from "../../../protocol/frames.ts";
import { inspectFields } from "../../pipe/schemas/inspect.ts";
import { defineTool, READS } from "./tool.ts";

export const inspect = defineTool({
  name: "inspect",
  description:
    "Learn the database before writing SQL. Start with schema: all tables, columns and keys. " +
    "table needs name; search needs term; joins needs from and to.",
  annotations: READS,
  input: inspectFields,

  async call(input, source, { signal }): Promise<Frame> {
    const frame = await source.run({ code: "inspect", ...input }, signal);
    if (frame.code !== "result" || !frame.truncated) return frame;
    const narrowers = INSPECT_SIGNATURES[input.action].takes?.filter((field) => field === "like" || field === "schema");
    const how = narrowers?.length ? `Narrow it with ${narrowers.join(" or ")}.` : "Query pg_catalog for the rest.";
    return { ...frame, hint: `Not all of it fits. ${how}` };
  },
});
