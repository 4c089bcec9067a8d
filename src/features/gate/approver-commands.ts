import { defineCommand } from "../../core/define-command.ts";
import type { Inputs } from "../../core/inputs.ts";
import { GATE_OUTCOMES } from "./frames.ts";
import { action, limit, performing, proposal } from "./group-commands.ts";

/** A model is never an approver. */
const omit = ["mcp"] as const;
const DECISION = { omit, positional: ["proposal"], permission: "optional", commits: true } as const;
const REASONED = { proposal, reason: { kind: "text", required: true, help: "for the agent and the record" } } as const;

export const WATCH_INPUTS = {
  policy: { kind: "policy", required: true, help: "a TypeScript or JavaScript policy" },
  environment: { kind: "text", placeholder: "name", help: "passed to the policy" },
  once: { kind: "flag", help: "judge what is pending now, then stop" },
} as const satisfies Inputs;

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
      inputs: {
        after: { kind: "serial", placeholder: "proposal", help: "only later proposals" },
        only_new: { kind: "flag", help: "leave out those that were put on hold" },
        limit: limit(100),
      },
      omit,
    },
    performing("pending"),
  ),
  defineCommand(
    {
      ...action("rows", "show every row that a held proposal changes", "12"),
      inputs: {
        proposal,
        after: { kind: "count", help: "leave out the first n rows" },
        limit: { kind: "count", help: "how many (default: all)" },
      },
      positional: ["proposal"],
      omit,
    },
    performing("rows"),
  ),
  defineCommand(
    {
      ...action("approve", "let the agent commit a proposal", "12"),
      ...DECISION,
      inputs: { proposal, reason: { kind: "text", help: "for the record" } },
    },
    performing("approve"),
  ),
  defineCommand(
    {
      ...action("deny", "refuse a proposal, or take an approval back", "12 --reason 'Wrong customer'"),
      ...DECISION,
      inputs: REASONED,
    },
    performing("deny"),
  ),
  defineCommand(
    {
      ...action("hold", "say why a proposal is left to a person", "12 --reason 'Needs finance'"),
      ...DECISION,
      inputs: REASONED,
    },
    performing("hold"),
  ),
  defineCommand(
    {
      ...action("audit", "export the record, an entry a line", "--agent support --since 2030-01-01 --outcome kept"),
      inputs: {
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
      },
      omit,
    },
    performing("audit"),
  ),
] as const;
