import type { Inputs, ValuesOf } from "../../core/inputs.ts";
import { HISTORY_INPUTS } from "../history/inputs.ts";
import { APPLY_INPUTS, UNDO_INPUTS } from "../previews/inputs.ts";

/** As a `record`, it would be loaded once more only to find its profile. */
export const CHANGE_INPUTS = {
  id: { kind: "text", required: true, help: "a proposal's or a receipt's id, or the number of a gate's proposal" },
} as const satisfies Inputs;

export const WINDOW_INPUTS = {
  ...CHANGE_INPUTS,
  start: { kind: "count", required: true, help: "how many rows to leave out" },
  count: { kind: "count", required: true, help: "how many rows to give" },
} as const satisfies Inputs;

export const DECIDING = {
  ...CHANGE_INPUTS,
  verdict: { kind: "choice", choices: ["approve", "deny"], required: true, help: "the decision" },
  terms: { kind: "text", required: true, help: "the terms that were shown, as JSON" },
  reason: { kind: "text", help: "for the requester and the history" },
} as const satisfies Inputs;

const { proposal, policy, environment, pause_ms } = APPLY_INPUTS;
const { receipt, intent, ttl_ms } = UNDO_INPUTS;

export const APPLYING = { proposal, policy, environment, pause_ms } as const satisfies Inputs;
export const UNDO_PROPOSING = { receipt, intent, ttl_ms, policy, environment } as const satisfies Inputs;

export const GATE_UNDOING = { ...CHANGE_INPUTS, intent } as const satisfies Inputs;

export const MADE_AT_GATE = {
  ...CHANGE_INPUTS,
  expires_at: { kind: "text", required: true, help: "when that proposal expires" },
} as const satisfies Inputs;

export const SEARCHING = {
  ...HISTORY_INPUTS,
  text: { kind: "text", help: "only changes whose people, intent, reasons or SQL have this text, in any letter case" },
  before: { kind: "text", help: "only changes that are listed after this time" },
  count: { kind: "count", required: true, help: "how many, and more only if they are of the same moment" },
} as const satisfies Inputs;

export const TABLE_INPUTS = { table: { ...HISTORY_INPUTS.table, required: true } } as const satisfies Inputs;

export type ChangeInputs = ValuesOf<typeof CHANGE_INPUTS>;
export type WindowInputs = ValuesOf<typeof WINDOW_INPUTS>;
export type DecideInputs = ValuesOf<typeof DECIDING>;
export type ApplyApprovedInputs = ValuesOf<typeof APPLYING>;
export type HeldUndoInputs = ValuesOf<typeof UNDO_PROPOSING>;
export type GateUndoingInputs = ValuesOf<typeof GATE_UNDOING>;
export type MadeAtGateInputs = ValuesOf<typeof MADE_AT_GATE>;
export type SearchInputs = ValuesOf<typeof SEARCHING>;
export type TableInputs = ValuesOf<typeof TABLE_INPUTS>;
