import { defineCommand } from "../../core/define-command.ts";
import { SQL_INPUTS } from "../../core/inputs.ts";

export const dryRun = defineCommand(
  { name: "dry_run", modeOf: "query", summary: "check the statement without running it", inputs: SQL_INPUTS },
  async () => (await import("./dry-run.ts")).dryRun,
);
