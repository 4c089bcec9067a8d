// None needs a write permission: the database decides what is kept.
import { defineCommand } from "../../core/define-command.ts";
import { type Inputs, SQL_INPUTS } from "../../core/inputs.ts";
import { action, limit, performing, proposal } from "./group-commands.ts";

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

export const AGENT_COMMANDS = [
  defineCommand({ ...action("whoami", "show this login's registration and limits"), heading }, performing("whoami")),
  defineCommand(
    {
      ...action("discover", "list the tables that this agent may use", "orders"),
      inputs: { filter: { kind: "text", help: "part of a table's name" } },
      positional: ["filter"],
    },
    performing("discover"),
  ),
  defineCommand(
    {
      ...action("propose", "check a statement and record it as a proposal", EXAMPLE),
      inputs: PROPOSING,
      permission: "optional",
    },
    performing("propose"),
  ),
  defineCommand(
    {
      ...action("dry_run", "run a proposal, show its effect and roll it back", "12"),
      ...OF_PROPOSAL,
      permission: "optional",
    },
    performing("dry_run"),
  ),
  defineCommand(
    {
      ...action("commit", "run a proposal and keep it", "12 --wait"),
      ...OF_PROPOSAL,
      ...COMMITS,
      inputs: { proposal, ...WAITING },
    },
    performing("commit"),
  ),
  defineCommand(
    {
      ...action("propose_and_commit", "propose a statement, then commit it", EXAMPLE),
      ...COMMITS,
      inputs: { ...PROPOSING, ...WAITING },
    },
    performing("propose_and_commit"),
  ),
  defineCommand({ ...action("state", "show where a proposal stands", "12"), ...OF_PROPOSAL }, performing("state")),
  defineCommand(
    { ...action("acts", "list this agent's latest entries in the record", "--limit 5"), inputs: { limit: limit(20) } },
    performing("acts"),
  ),
] as const;
