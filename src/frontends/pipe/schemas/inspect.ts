import { z } from "zod";
import { INSPECT_ACTIONS } from "../../../protocol/families/inspect.ts";
import { options, type RequestSchema, wholeNumber } from "./fields.ts";

/** The fields of all actions. The executor checks that those given suit the action. */
export const inspectFields = z
  .strictObject({
    schema: z.string(),
    all_schemas: z.boolean(),
    like: z.string(),
    partitions: z.boolean(),
    name: z.string(),
    full: z.boolean(),
    stats: z.boolean(),
    term: z.string(),
    from: z.string(),
    to: z.string(),
    long_transaction_ms: wholeNumber(0),
  })
  .partial()
  .extend({ action: z.enum(INSPECT_ACTIONS) });

const inspect = inspectFields
  .extend({ code: z.literal("inspect"), table: z.string().optional(), options: options.optional() })
  .refine(({ name, table }) => name === undefined || table === undefined, "table is another word for name: give one")
  .transform(({ table, ...request }) => ({ name: table, ...request }));

export const inspectSchemas: Readonly<Record<string, RequestSchema>> = { inspect };
