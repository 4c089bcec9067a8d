import type { Inputs, ValuesOf } from "../../core/inputs.ts";

export const HISTORY_INPUTS = {
  table: { kind: "text", least: 1, placeholder: "name", help: "only changes to [SCHEMA.]NAME, cascades included" },
  key: { kind: "json", placeholder: "json", help: `only changes to the row with this key, such as {"id":7}` },
  since: {
    kind: "text",
    least: 1,
    placeholder: "time",
    help: "from a date or time (2025-03-05T08:00Z), or so long ago (12h, 30d)",
  },
  until: { kind: "text", least: 1, placeholder: "time", omit: ["mcp"], help: "before this time" },
} as const satisfies Inputs;

/** A pipe's `id` is that of the request. */
export const RECORD_INPUTS = {
  proposal: {
    kind: "record",
    required: true,
    alias: "receipt",
    placeholder: "id",
    help: "a proposal or a receipt: its id, or a saved reply",
  },
} as const satisfies Inputs;

export const DENY_INPUTS = {
  proposal: { kind: "record", required: true, help: "a proposal's id, a saved reply, or a file from --out" },
  reason: { kind: "text", least: 1, required: true, help: "why; whoever tries to apply it is told" },
} as const satisfies Inputs;

export type HistoryInputs = ValuesOf<typeof HISTORY_INPUTS>;
export type RecordInputs = ValuesOf<typeof RECORD_INPUTS>;
export type DenyInputs = ValuesOf<typeof DENY_INPUTS>;
