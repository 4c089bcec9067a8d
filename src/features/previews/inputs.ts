import { type Inputs, SQL_INPUTS, type ValuesOf } from "../../core/inputs.ts";
import { WAITING } from "../../core/wait-inputs.ts";
import type { Asked } from "../../proposals/admission.ts";
import { DEFAULT_TTL_MS, MAX_TTL_MS } from "../../protocol/limits.ts";
import { INPUT_FILES } from "../import/inputs.ts";

export const DEFAULT_MAX_ROWS = 1000;

/** A teammate takes longer to come than a person at the same terminal. */
const SERVED_TTL_MS = 3_600_000;

const PROPOSING = {
  intent: { kind: "text", help: "why, for the approver and the history" },
  ttl_ms: {
    kind: "count",
    least: 1,
    most: MAX_TTL_MS,
    default: DEFAULT_TTL_MS,
    servedDefault: SERVED_TTL_MS,
    lowerable: SERVED_TTL_MS,
    operator: true,
    help: "how long a proposal can be applied",
  },
  out: {
    kind: "text",
    least: 1,
    placeholder: "file",
    namesFile: "copy",
    omit: ["mcp"],
    help: "also write the proposal to a file",
  },
} as const satisfies Inputs;

const proposal = {
  kind: "record",
  required: true,
  help: "a proposal's id, a saved reply, or a file from --out",
} as const;

const policy = {
  kind: "policy",
  operator: true,
  help: "a TypeScript or JavaScript policy that allows, holds or denies a write",
} as const;

export const PREVIEW_INPUTS = {
  ...SQL_INPUTS,
  ...INPUT_FILES,
  ...PROPOSING,
  max_rows: {
    kind: "count",
    operator: true,
    lowerable: DEFAULT_MAX_ROWS,
    help: `refuse a statement that changes more rows (default: ${DEFAULT_MAX_ROWS}, or any number in batches)`,
  },
  in_batches: { kind: "count", least: 1, most: 100_000, help: "for a large change: rows to a transaction" },
  rehearse: { kind: "flag", omit: ["mcp"], help: "build the proposal from a run that is rolled back" },
  policy: { ...policy, help: "under a policy, a write that can't be previewed is proposed by its text" },
} as const satisfies Inputs;

export const APPLY_INPUTS = {
  proposal,
  policy,
  environment: { kind: "text", placeholder: "name", operator: true, help: "passed to the policy, such as production" },
  ...WAITING,
  pause_ms: { kind: "count", operator: true, help: "how long to wait between batches" },
  no_undo: {
    kind: "flag",
    omit: ["mcp"],
    help: "keep no row values: the proposal is forgotten once it is applied",
  },
} as const satisfies Inputs;

export const APPROVE_INPUTS = {
  proposal,
  reason: { kind: "text", help: "why, for the receipt; without it you are asked" },
} as const satisfies Inputs;

export const UNDO_INPUTS = {
  receipt: { kind: "record", required: true, help: "a receipt's id, or a saved reply" },
  ...PROPOSING,
  moved: {
    kind: "flag",
    omit: ["mcp"],
    help: "the database has moved since the apply, and this connection reaches it",
  },
} as const satisfies Inputs;

export type PreviewInputs = ValuesOf<typeof PREVIEW_INPUTS>;
export type ApplyInputs = ValuesOf<typeof APPLY_INPUTS>;
/** What the apply of one proposal is given, once a replacement has been looked for. */
export type ResolvedApplyInputs = ApplyInputs & Pick<Asked, "inPlaceOf">;
export type ApproveInputs = ValuesOf<typeof APPROVE_INPUTS>;
export type UndoInputs = ValuesOf<typeof UNDO_INPUTS>;
