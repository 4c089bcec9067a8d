import { z } from "zod";
import { ISOLATION_LEVELS, type Request } from "../../../core/sql-inputs.ts";
import { checkRequest } from "./checks.ts";
import { options, params, permission, type RequestSchema, withPermission } from "./fields.ts";

const LOOKS = ["dry_run", "explain", "explain_analyze"] as const;
const look = z.boolean().optional();

const query = z
  .strictObject({
    code: z.literal("query"),
    sql: z.string(),
    params: params.optional(),
    options: options
      .extend({ dry_run: look, explain: look, explain_analyze: look })
      .refine((given) => LOOKS.filter((name) => given[name]).length <= 1, `only one of ${LOOKS.join(", ")} can be set`)
      .optional(),
  })
  .transform((request): Request => {
    const asked = LOOKS.find((name) => request.options?.[name]);
    return asked ? checkRequest(asked, request) : request;
  });

const begin = z
  .strictObject({
    code: z.literal("begin"),
    read_only: z.boolean().optional(),
    isolation: z.enum(ISOLATION_LEVELS).optional(),
    permission: permission.optional(),
  })
  .transform(withPermission);

export const coreSchemas: Readonly<Record<string, RequestSchema>> = {
  query,
  begin,
  commit: z.strictObject({ code: z.literal("commit") }),
  rollback: z.strictObject({ code: z.literal("rollback") }),
  session_info: z.strictObject({ code: z.literal("session_info") }),
};
