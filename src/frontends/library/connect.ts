import { z } from "zod";
import { flagSchemas } from "../../connect/flags-schema.ts";
import type { Request } from "../../core/sql-inputs.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { MAX_TTL_MS } from "../../protocol/families/previews.ts";
import type { Policy } from "../../protocol/policy.ts";
import { options, wholeNumber } from "../pipe/schemas/fields.ts";
import { inspectFields } from "../pipe/schemas/inspect.ts";
import { isObject, validated } from "../validate.ts";
import { Caller, checked } from "./client.ts";
import type { CallOptions, Database, Settings } from "./types.ts";
import { encodedParams } from "./values.ts";

// Callers in plain JavaScript have no compiler, so everything that they pass is checked.
const flags = z.strictObject(flagSchemas).partial();
const settings = options.omit({ stream_rows: true });
const statement = z.object({ sql: z.string() });
const stored = z.object({ id: z.string() });
const ttl = { ttl_ms: wholeNumber(1, MAX_TTL_MS).optional() };
const policy = z.custom<Policy | string>((value) => ["string", "object"].includes(typeof value));

const OWN_OPTIONS = {
  query: {},
  inspect: inspectFields.shape,
  preview: { ...ttl, max_rows: wholeNumber(0).optional() },
  apply: { policy: policy.optional(), environment: z.string().optional() },
  undo: ttl,
} as const;

const SCHEMAS = new Map(Object.entries(OWN_OPTIONS).map(([code, own]) => [code, settings.extend(own)]));

function requestOf(code: keyof typeof OWN_OPTIONS, fields: object, { signal, ...given }: CallOptions): Request {
  const request: Record<string, unknown> = { code, ...fields };
  const chosen: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(validated(SCHEMAS.get(code) as z.ZodObject, given))) {
    (name in OWN_OPTIONS[code] ? request : chosen)[name] = value;
  }
  return { ...request, options: chosen } as Request;
}

const sqlInput = (sql: string, params: readonly unknown[]): object => ({
  ...validated(statement, { sql }),
  params: encodedParams(params),
});

const idOf = (id: unknown): string => validated(stored, { id }).id;

/**
 * Connects, by a connection string as psql takes it or by the connection flags in snake case. With `{}`, the
 * AFPSQL_* and PG* variables decide. `defaults` stand for each call that doesn't say otherwise.
 */
export async function connect(connection: string | ConnectionFlags, defaults: Settings = {}): Promise<Database> {
  // An undefined one is most likely a variable that isn't set, and must not fall back to some other database.
  const given = isObject(connection) ? connection : { dsn_secret: connection ?? "" };
  const caller = checked(() => new Caller(validated(flags, given), validated(settings, defaults)));
  await caller.open();
  return {
    query: (sql, params = [], options = {}) =>
      caller.call(() => requestOf("query", sqlInput(sql, params), options), options.signal),
    stream: (sql, params = [], options = {}) =>
      caller.stream(() => requestOf("query", sqlInput(sql, params), options), options.signal),
    inspect: (action, options = {}) =>
      caller.call(() => requestOf("inspect", {}, { ...options, action } as CallOptions), options.signal),
    preview: (sql, params = [], options = {}) =>
      caller.call(() => requestOf("preview", sqlInput(sql, params), options), options.signal),
    apply(given, options = {}) {
      const proposal = typeof given === "object" ? given?.proposal : given;
      return caller.call(() => requestOf("apply", { proposal: idOf(proposal) }, options), options.signal);
    },
    undo(given, options = {}) {
      const receipt = typeof given === "object" ? given?.receipt : given;
      return caller.call(() => requestOf("undo", { receipt: idOf(receipt) }, options), options.signal);
    },
    close: () => caller.close(),
  };
}
