import { z } from "zod";
import type { AgentAction } from "../../../protocol/families/gate.ts";
import type { RequestSchema } from "../../pipe/schemas/fields.ts";
import { gateSchemas } from "../../pipe/schemas/gate.ts";
import { validated } from "../../validate.ts";
import { defineTool, statement, WRITES } from "./tool.ts";

const VERBS = [
  "whoami",
  "discover",
  "propose",
  "dry_run",
  "commit",
  "propose_and_commit",
  "acts",
] as const satisfies AgentAction["action"][];

/** The pipe's schema for each action checks these. */
const number = z.unknown().meta({ type: "integer" });

export const gate = defineTool({
  name: "gate",
  description:
    "This login writes only through the database's gate. discover lists what it may touch. " +
    "propose takes sql and intent; dry_run and commit take its proposal. A held one waits for a person.",
  annotations: WRITES,
  input: z
    .strictObject({ ...statement, intent: z.string(), proposal: number, filter: z.string() })
    .partial()
    .extend({ action: z.enum(VERBS) }),
  isOffered: (source) => source.isGateAgent === true,
  call: (input, source, { signal }) =>
    source.run(validated(gateSchemas.gate as RequestSchema, { code: "gate", ...input }), signal),
});
