import { defineCommand } from "../../core/define-command.ts";
import type { Inputs, ValuesOf } from "../../core/inputs.ts";
import { GATE_OUTCOMES } from "./frames.ts";
import { action, limit, proposal } from "./group-commands.ts";

const executors = () => import("./approver.ts");

/** A model is never an approver. */
const omit = ["mcp"] as const;
const DECISION = { omit, positional: ["proposal"], permission: "optional", commits: true } as const;
const REASONED = { proposal, reason: { kind: "text", required: true, help: "for the agent and the record" } } as const;

const WATCH_INPUTS = {
  policy: { kind: "policy", required: true, help: "a TypeScript or JavaScript policy" },
  environment: { kind: "text", placeholder: "name", help: "passed to the policy" },
  once: { kind: "flag", help: "judge what is pending now, then stop" },
} as const satisfies Inputs;

const PENDING_INPUTS = {
  after: { kind: "serial", placeholder: "proposal", help: "only later proposals" },
  only_new: { kind: "flag", help: "leave out those that were put on hold" },
  limit: limit(100),
} as const satisfies Inputs;

const ROWS_INPUTS = {
  proposal,
  after: { kind: "count", help: "leave out the first n rows" },
  limit: { kind: "count", help: "how many (default: all)" },
} as const satisfies Inputs;

const APPROVAL_INPUTS = { proposal, reason: { kind: "text", help: "for the record" } } as const satisfies Inputs;

const AUDIT_INPUTS = {
  agent: { kind: "text", placeholder: "name", help: "only this agent's entries" },
  since: { kind: "text", placeholder: "time", help: "only from this time on" },
  until: { kind: "text", placeholder: "time", help: "only before this time" },
  outcome: {
    kind: "choice",
    choices: GATE_OUTCOMES,
    placeholder: "outcome",
    help: "only entries with this outcome",
  },
  values: { kind: "flag", help: "add the parameters and row values that have not been pruned" },
} as const satisfies Inputs;

export type PendingInputs = ValuesOf<typeof PENDING_INPUTS>;
export type RowsInputs = ValuesOf<typeof ROWS_INPUTS>;
export type ApprovalInputs = ValuesOf<typeof APPROVAL_INPUTS>;
export type AuditInputs = ValuesOf<typeof AUDIT_INPUTS>;
export type ReasonedInputs = ValuesOf<typeof REASONED>;
export type WatchInputs = ValuesOf<typeof WATCH_INPUTS>;

export const APPROVER_COMMANDS = [
  defineCommand(
    {
      ...action("review", "walk through the pending proposals at a terminal"),
      heading: "For an approver",
      interactive: true,
      omit: ["pipe", "mcp", "library"],
    },
    async () => (await import("./review.ts")).review,
  ),
  defineCommand(
    {
      ...action("watch", "apply a policy to each new proposal", "--policy policy.ts --environment production"),
      inputs: WATCH_INPUTS,
      interactive: true,
      permission: "optional",
      commits: true,
      omit,
    },
    async () => (await import("./watch.ts")).watch,
  ),
  defineCommand(
    {
      ...action("pending", "list the proposals that wait for a decision"),
      inputs: PENDING_INPUTS,
      omit,
    },
    async () => (await executors()).pending,
  ),
  defineCommand(
    {
      ...action("rows", "show every row that a held proposal changes", "12"),
      inputs: ROWS_INPUTS,
      positional: ["proposal"],
      omit,
    },
    async () => (await executors()).rows,
  ),
  defineCommand(
    {
      ...action("approve", "let the agent commit a proposal", "12"),
      ...DECISION,
      inputs: APPROVAL_INPUTS,
    },
    async () => (await executors()).approve,
  ),
  defineCommand(
    {
      ...action("deny", "refuse a proposal, or take an approval back", "12 --reason 'Wrong customer'"),
      ...DECISION,
      inputs: REASONED,
    },
    async () => (await executors()).deny,
  ),
  defineCommand(
    {
      ...action("hold", "say why a proposal is left to a person", "12 --reason 'Needs finance'"),
      ...DECISION,
      inputs: REASONED,
    },
    async () => (await executors()).hold,
  ),
  defineCommand(
    {
      ...action("audit", "export the record, an entry a line", "--agent support --since 2030-01-01 --outcome kept"),
      inputs: AUDIT_INPUTS,
      omit,
    },
    async () => (await import("./audit.ts")).audit,
  ),
] as const;
