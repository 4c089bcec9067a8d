import { defineCommand } from "../../core/define-command.ts";
import { SQL_INPUTS } from "../../core/inputs.ts";

export const explain = defineCommand(
  { name: "explain", modeOf: "query", summary: "give the plan without running the statement", inputs: SQL_INPUTS },
  async () => (await import("./explain.ts")).explain,
);

export const explainAnalyze = defineCommand(
  {
    name: "explain_analyze",
    modeOf: "query",
    summary: "run the statement and give its measured plan",
    inputs: SQL_INPUTS,
    permission: "optional",
  },
  async () => (await import("./explain.ts")).explainAnalyze,
);
