// None needs a write permission: the database decides what is kept.
import { defineCommand } from "../../core/define-command.ts";
import { type Inputs, SQL_INPUTS, type ValuesOf } from "../../core/inputs.ts";
import { action, limit, proposal } from "./group-commands.ts";

const executors = () => import("./agent.ts");

const heading = "For an agent";
const EXAMPLE = "--sql 'update orders set note = $1 where id = $2' --param urgent --param 7 --intent 'Asked by phone'";
const OF_PROPOSAL = { inputs: { proposal }, positional: ["proposal"] } as const;
const COMMITS = { permission: "optional", commits: true } as const;

const PROPOSING = {
  ...SQL_INPUTS,
  intent: { kind: "text", required: true, help: "what it is for" },
} as const satisfies Inputs;

// A call that waits would hold up all of a model's other calls.
const WAITING = {
  wait: { kind: "flag", omit: ["mcp"], help: "if it is held, block until it is decided" },
  wait_ms: { kind: "count", omit: ["mcp"], help: "as --wait, for at most this long" },
} as const satisfies Inputs;

const DISCOVER_INPUTS = { filter: { kind: "text", help: "part of a table's name" } } as const satisfies Inputs;

const ACTS_INPUTS = { limit: limit(20) } as const satisfies Inputs;

export type DiscoverInputs = ValuesOf<typeof DISCOVER_INPUTS>;
export type ActsInputs = ValuesOf<typeof ACTS_INPUTS>;
export type ProposeInputs = ValuesOf<typeof PROPOSING>;
export type ProposalInputs = ValuesOf<typeof OF_PROPOSAL.inputs>;
export type WaitInputs = ValuesOf<typeof WAITING>;

export const AGENT_COMMANDS = [
  defineCommand(
    { ...action("whoami", "show this login's registration and limits"), heading },
    async () => (await executors()).whoami,
  ),
  defineCommand(
    {
      ...action("discover", "list the tables that this agent may use", "orders"),
      inputs: DISCOVER_INPUTS,
      positional: ["filter"],
    },
    async () => (await executors()).discover,
  ),
  defineCommand(
    {
      ...action("propose", "check a statement and record it as a proposal", EXAMPLE),
      inputs: PROPOSING,
      permission: "optional",
    },
    async () => (await executors()).propose,
  ),
  defineCommand(
    {
      ...action("dry_run", "run a proposal, show its effect and roll it back", "12"),
      ...OF_PROPOSAL,
      permission: "optional",
    },
    async () => (await executors()).dryRun,
  ),
  defineCommand(
    {
      ...action("commit", "run a proposal and keep it", "12 --wait"),
      ...OF_PROPOSAL,
      ...COMMITS,
      inputs: { proposal, ...WAITING },
    },
    async () => (await executors()).commit,
  ),
  defineCommand(
    {
      ...action("propose_and_commit", "propose a statement, then commit it", EXAMPLE),
      ...COMMITS,
      inputs: { ...PROPOSING, ...WAITING },
    },
    async () => (await executors()).proposeAndCommit,
  ),
  defineCommand(
    { ...action("state", "show where a proposal stands", "12"), ...OF_PROPOSAL },
    async () => (await executors()).state,
  ),
  defineCommand(
    { ...action("acts", "list this agent's latest entries in the record", "--limit 5"), inputs: ACTS_INPUTS },
    async () => (await executors()).acts,
  ),
] as const;
