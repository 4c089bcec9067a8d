import { defineCommand } from "../../core/define-command.ts";
import { type Inputs, SQL_INPUTS, type ValuesOf } from "../../core/inputs.ts";
import { DEFAULT_TTL_MS, MAX_TTL_MS } from "../../protocol/limits.ts";

const PROPOSING = {
  ttl_ms: {
    kind: "count",
    least: 1,
    most: MAX_TTL_MS,
    default: DEFAULT_TTL_MS,
    operator: true,
    help: "how long a proposal can be applied",
  },
  out: { kind: "text", least: 1, placeholder: "file", omit: ["mcp"], help: "also write the proposal to a file" },
} as const satisfies Inputs;

const proposal = { kind: "record", required: true, help: "a proposal's id, or a file from --out" } as const;

const PREVIEW_INPUTS = {
  ...SQL_INPUTS,
  ...PROPOSING,
  max_rows: { kind: "count", default: 1000, operator: true, help: "refuse a statement that changes more rows" },
  rehearse: { kind: "flag", omit: ["mcp"], help: "build the proposal from a run that is rolled back" },
} as const satisfies Inputs;

const APPLY_INPUTS = {
  proposal,
  policy: {
    kind: "policy",
    operator: true,
    help: "a TypeScript or JavaScript policy that allows, holds or denies a write",
  },
  environment: { kind: "text", placeholder: "name", operator: true, help: "passed to the policy, such as production" },
} as const satisfies Inputs;

const APPROVE_INPUTS = {
  proposal,
  reason: { kind: "text", help: "why, for the receipt; without it you are asked" },
} as const satisfies Inputs;

const UNDO_INPUTS = {
  receipt: { kind: "record", required: true, help: "a receipt's id" },
  ...PROPOSING,
  moved: {
    kind: "flag",
    omit: ["mcp"],
    help: "the database has moved since the apply, and this connection reaches it",
  },
} as const satisfies Inputs;

export type PreviewInputs = ValuesOf<typeof PREVIEW_INPUTS>;
export type ApplyInputs = ValuesOf<typeof APPLY_INPUTS>;
export type ApproveInputs = ValuesOf<typeof APPROVE_INPUTS>;
export type UndoInputs = ValuesOf<typeof UNDO_INPUTS>;

const preview = defineCommand(
  {
    name: "preview",
    summary: "show the exact rows that a write would change, without writing",
    examples: [
      "afpsql preview --sql 'update orders set note = $1 where id = $2' --param urgent --param 7",
      "afpsql preview --sql 'delete from orders where id = 7' --rehearse --permission write",
    ],
    inputs: PREVIEW_INPUTS,
    permission: "optional",
    underPolicy: true,
    tool: {
      description:
        "Show the rows that an INSERT, UPDATE, DELETE or MERGE would change, as a proposal. Writes nothing. " +
        "Or give undo, a receipt, to propose reverting it.",
      forWrites: (mayWrite: boolean): string =>
        `For INSERT, UPDATE, DELETE or MERGE use preview, ${mayWrite ? "then apply" : "but this server can't apply it"}.`,
    },
  },
  async () => (await import("./propose.ts")).proposeWrite,
);

const apply = defineCommand(
  {
    name: "apply",
    summary: "write exactly the rows of a proposal, or nothing",
    examples: [
      "afpsql apply prp_5d1e0c9a7b3f2468 --permission write",
      "afpsql apply fix.json --permission write --policy policy.ts --environment production",
    ],
    inputs: APPLY_INPUTS,
    positional: ["proposal"],
    permission: "required",
    underPolicy: true,
    commits: true,
    tool: {
      description: "Write exactly the rows of a proposal, or nothing. Check its effect first. Gives a receipt.",
      annotations: { idempotentHint: true },
    },
  },
  async () => (await import("./elicit.ts")).applyOrAsk,
);

const approve = defineCommand(
  {
    name: "approve",
    summary: "read a held proposal at a terminal, and release it",
    examples: ["afpsql approve prp_5d1e0c9a7b3f2468"],
    inputs: APPROVE_INPUTS,
    positional: ["proposal"],
    local: true,
    interactive: true,
    // Only a person may approve, and no program can stand in for one.
    omit: ["pipe", "mcp", "library"],
  },
  async () => (await import("./approve.ts")).approve,
);

const undo = defineCommand(
  {
    name: "undo",
    summary: "propose the write that restores what an apply changed",
    examples: ["afpsql undo rcp_8f2a61c04d9e7b35"],
    inputs: UNDO_INPUTS,
    positional: ["receipt"],
    permission: "optional",
    underPolicy: true,
    tool: { argumentOf: "preview" },
  },
  async () => (await import("./propose.ts")).proposeUndo,
);

export const PREVIEW_COMMANDS = [preview, apply, approve, undo] as const;
