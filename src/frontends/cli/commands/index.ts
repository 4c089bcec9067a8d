import type { Command } from "commander";
import type { Cli } from "../cli.ts";
import { addGateCommands } from "./gate.ts";
import { addHousekeepingCommands } from "./housekeeping.ts";
import { addInspectCommands } from "./inspect.ts";
import { addMcpCommand } from "./mcp.ts";
import { addPreviewCommands } from "./previews.ts";

export function addCommands(program: Command, cli: Cli): void {
  for (const add of [addInspectCommands, addPreviewCommands, addGateCommands, addMcpCommand, addHousekeepingCommands]) {
    add(program, cli);
  }
}
