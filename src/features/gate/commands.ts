import { ADMINISTRATOR_COMMANDS } from "./administrator-commands.ts";
import { AGENT_COMMANDS } from "./agent-commands.ts";
import { APPROVER_COMMANDS } from "./approver-commands.ts";

export const GATE_COMMANDS = [...AGENT_COMMANDS, ...APPROVER_COMMANDS, ...ADMINISTRATOR_COMMANDS] as const;
