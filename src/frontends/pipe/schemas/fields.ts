// The pieces that request schemas share.
import { z } from "zod";
import type { Request } from "../../../core/sql-inputs.ts";
import { type Json, RawJson } from "../../../protocol/json.ts";
import { MAX_SETTING } from "../../../protocol/limits.ts";
import { NUMBER_STYLES, PERMISSIONS, ROW_SHAPES } from "../../../protocol/options.ts";

/** Turns a line's fields, less `id` and `session`, into a Request. Numbers arrive as RawJson. */
export type RequestSchema = z.ZodType<Request>;

export function wholeNumber(least: number, most: number = MAX_SETTING): z.ZodType<number> {
  const asNumber = (value: unknown): unknown => (value instanceof RawJson ? Number(value.source) : value);
  return z.preprocess(asNumber, z.int().min(least).max(most));
}

export const permission = z.enum(PERMISSIONS);

export const params = z.custom<readonly Json[]>(Array.isArray, "expected an array");

/** The limits that `config` can set for the whole process. */
export const configurableLimits = {
  inline_max_rows: wholeNumber(0),
  inline_max_bytes: wholeNumber(0),
  statement_timeout_ms: wholeNumber(0),
  lock_timeout_ms: wholeNumber(0),
};

export const options = z
  .strictObject({
    ...configurableLimits,
    permission,
    stream_rows: z.boolean(),
    batch_rows: wholeNumber(1),
    batch_bytes: wholeNumber(1),
    rows: z.enum(ROW_SHAPES),
    numbers: z.enum(NUMBER_STYLES),
  })
  .partial();

/** For requests that take `permission` at the top level. */
export function withPermission<
  T extends { permission?: z.output<typeof permission>; options?: z.output<typeof options> },
>({ permission: asked, ...request }: T): Omit<T, "permission"> {
  return asked ? { ...request, options: { ...request.options, permission: asked } } : request;
}
