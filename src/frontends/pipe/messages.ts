// From a line of input to what it asks for.

import * as z from "zod";
import type { Origin, Request } from "../../core/request.ts";
import type { FlagsPatch } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import { checkNesting, parseJson } from "../../protocol/json.ts";
import type { Limits } from "../../protocol/options.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import { chosen, commandEntries } from "../entries.ts";
import { OPTIONS_SHAPE } from "../fields.ts";
import { type Fields, isObject, validated } from "../validate.ts";
import { sessionPatch } from "./session-patch.ts";

/** The limits that `config` can set for the whole process. */
const configurableLimits = z
  .object(OPTIONS_SHAPE)
  .pick({ inline_max_rows: true, inline_max_bytes: true, statement_timeout_ms: true, lock_timeout_ms: true });

const configPatch = z
  .strictObject({
    ...configurableLimits.shape,
    default_session: z.string(),
    sessions: z.record(z.string(), z.preprocess(plainNumbers, sessionPatch)),
    log: z.array(z.string()),
  })
  .partial();

export interface ConfigPatch extends Partial<Limits> {
  readonly default_session?: string;
  readonly sessions?: Readonly<Record<string, FlagsPatch>>;
  readonly log?: readonly string[];
}

/** What the pipe answers itself, without a session. */
export type Control = (ConfigPatch & { readonly code: "config" }) | { readonly code: "cancel" | "ping" | "close" };

const ENTRIES = commandEntries("pipe");

const CONTROLS = new Map<unknown, z.ZodType>(
  Object.entries({
    config: configPatch.extend({ code: z.literal("config") }),
    cancel: z.strictObject({ code: z.literal("cancel") }),
    ping: z.strictObject({ code: z.literal("ping") }),
    close: z.strictObject({ code: z.literal("close") }),
  }),
);

export const isKnownCode = (code: unknown): boolean => CONTROLS.has(code) || ENTRIES.has(code as string);

export function parseLine(line: string): Fields {
  checkNesting(line, "the line");
  let value: unknown;
  try {
    value = parseJson(line);
  } catch (error) {
    throw new Failure("invalid_request", `the line is ${(error as Error).message}`, {
      hint: "Send one JSON object a line.",
    });
  }
  if (isObject(value)) return value;
  throw new Failure("invalid_request", "the line is not a JSON object", { hint: "Send one JSON object a line." });
}

export function messageOf(line: Fields, origin: Origin): Request | Control {
  // Copying this field would make its members pass for the request's own.
  if ([line, line.options].some((each) => isObject(each) && Object.hasOwn(each, "__proto__")))
    throw new Failure("invalid_request", "unknown field __proto__");
  const { id, session, ...fields } = line;
  if (!isKnownCode(fields.code)) {
    const given =
      typeof fields.code === "string" ? `unknown code ${JSON.stringify(fields.code.slice(0, 40))}` : "no code";
    throw new Failure("invalid_request", given, {
      hint: `code is one of ${[...ENTRIES.keys(), ...CONTROLS.keys()].join(", ")}.`,
    });
  }
  const needsId = fields.code === "query" || fields.code === "cancel";
  if (needsId && id == null) {
    throw new Failure("invalid_request", `id is required for ${fields.code}`, {
      hint: fields.code === "query" ? 'Add a string of your choice, such as "id":"1".' : "Give the id of the query.",
    });
  }
  if (typeof id !== "string" && id != null) throw new Failure("invalid_request", "id: expected a string");
  if (typeof session !== "string" && session != null)
    throw new Failure("invalid_request", "session: expected a string");

  const entry = ENTRIES.get(fields.code as string);
  if (!entry) return validated(CONTROLS.get(fields.code) as z.ZodType, fields) as Control;
  const [reader, own] = chosen(entry, flattened(fields));
  return reader.request(origin, own);
}

/** A field means the same in `options` as beside it. */
function flattened({ code: _, options, ...beside }: Fields): Fields {
  const fields: Record<string, unknown> = beside;
  if (options == null) return fields;
  if (!isObject(options)) throw new Failure("invalid_request", "options: expected an object");
  for (const name in options) {
    if (options[name] == null) continue;
    if (fields[name] != null && fields[name] !== options[name]) {
      throw new Failure("invalid_request", `${name} is given both in options and beside it`);
    }
    fields[name] = options[name];
  }
  return fields;
}

function plainNumbers(session: unknown): unknown {
  if (!isObject(session)) return session;
  const entries = Object.entries(session);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, value instanceof RawJson ? Number(value.source) : value]),
  );
}
