// From a line of input to what it asks for.
import { z } from "zod";
import type { Request } from "../../core/sql-inputs.ts";
import { Failure } from "../../protocol/errors.ts";
import { checkNesting, parseJson, RawJson } from "../../protocol/json.ts";
import { type Fields, isObject, validated } from "../validate.ts";
import { coreSchemas } from "./schemas/core.ts";
import { configurableLimits } from "./schemas/fields.ts";
import { gateSchemas } from "./schemas/gate.ts";
import { inspectSchemas } from "./schemas/inspect.ts";
import { previewSchemas } from "./schemas/previews.ts";
import { sessionPatch } from "./session-patch.ts";

const configPatch = z
  .strictObject({
    ...configurableLimits,
    default_session: z.string(),
    sessions: z.record(z.string(), z.preprocess(plainNumbers, sessionPatch)),
    log: z.array(z.string()),
  })
  .partial();

export type ConfigPatch = z.output<typeof configPatch>;

/** What the pipe answers itself, without a session. */
export type Control = (ConfigPatch & { readonly code: "config" }) | { readonly code: "cancel" | "ping" | "close" };

const SCHEMAS = new Map<unknown, z.ZodType<Request | Control>>(
  Object.entries({
    ...coreSchemas,
    ...inspectSchemas,
    ...previewSchemas,
    ...gateSchemas,
    config: configPatch.extend({ code: z.literal("config") }),
    cancel: z.strictObject({ code: z.literal("cancel") }),
    ping: z.strictObject({ code: z.literal("ping") }),
    close: z.strictObject({ code: z.literal("close") }),
  }),
);

export const isKnownCode = (code: unknown): boolean => SCHEMAS.has(code);

export function fieldsOf(line: string): Fields {
  checkNesting(line, "the line");
  let value: unknown;
  try {
    value = parseJson(line);
  } catch (error) {
    // The parser's own message quotes the input, which may hold a secret.
    const where = /at position \d+$/.exec((error as Error).message)?.[0] ?? "";
    throw new Failure("invalid_request", `the line is not valid JSON ${where}`.trim(), {
      hint: "Send one JSON object a line.",
    });
  }
  if (isObject(value)) return value;
  throw new Failure("invalid_request", "the line is not a JSON object", { hint: "Send one JSON object a line." });
}

export function messageOf({ id, session, ...fields }: Fields): Request | Control {
  const schema = SCHEMAS.get(fields.code);
  if (!schema) {
    const given =
      typeof fields.code === "string" ? `unknown code ${JSON.stringify(fields.code.slice(0, 40))}` : "no code";
    throw new Failure("invalid_request", given, { hint: `code is one of ${[...SCHEMAS.keys()].join(", ")}.` });
  }
  const needsId = fields.code === "query" || fields.code === "cancel";
  if (typeof id !== "string" && (needsId || id != null)) throw new Failure("invalid_request", "id: expected a string");
  if (typeof session !== "string" && session != null)
    throw new Failure("invalid_request", "session: expected a string");

  return validated(schema, fields);
}

function plainNumbers(session: unknown): unknown {
  if (!isObject(session)) return session;
  const entries = Object.entries(session);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, value instanceof RawJson ? Number(value.source) : value]),
  );
}
