import { defineCommand } from "../../core/define-command.ts";

export const init = defineCommand(
  {
    name: "init",
    summary: "find and test the project's DATABASE_URL, save it as a read-only profile, and set up your agents",
    examples: ["afpsql init", "afpsql init --profile staging --dsn-secret-file .env.staging#DATABASE_URL --yes"],
    inputs: {
      yes: { kind: "flag", help: "add the skill and the MCP entry for every agent that is installed, without asking" },
    },
    local: true,
    interactive: true,
    // It sets up the user's own machine.
    omit: ["pipe", "mcp", "library"],
  },
  async () => (await import("./init.ts")).runInit,
);
