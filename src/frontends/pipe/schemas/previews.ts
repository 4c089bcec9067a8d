import { z } from "zod";
import { MAX_TTL_MS } from "../../../protocol/families/previews.ts";
import { options, params, permission, type RequestSchema, wholeNumber, withPermission } from "./fields.ts";

const common = { options: options.optional(), permission: permission.optional() };
const proposing = { ...common, ttl_ms: wholeNumber(1, MAX_TTL_MS).optional(), out: z.string().min(1).optional() };

/** There is no `approve`: only a person at a terminal may give one. */
export const previewSchemas: Readonly<Record<string, RequestSchema>> = {
  preview: z
    .strictObject({
      ...proposing,
      code: z.literal("preview"),
      sql: z.string(),
      params: params.optional(),
      max_rows: wholeNumber(0).optional(),
      rehearse: z.boolean().optional(),
    })
    .transform(withPermission),
  apply: z
    .strictObject({
      ...common,
      code: z.literal("apply"),
      proposal: z.string(),
      policy: z.string().optional(),
      environment: z.string().optional(),
    })
    .transform(withPermission),
  undo: z
    .strictObject({ ...proposing, code: z.literal("undo"), receipt: z.string(), moved: z.boolean().optional() })
    .transform(withPermission),
};
