import { type Inputs, SQL_INPUTS } from "../../core/inputs.ts";
import { AUTOCOMMIT } from "../query/autocommit-input.ts";

export const DRY_RUN_INPUTS = {
  ...SQL_INPUTS,
  ...AUTOCOMMIT,
  fail_on: {
    kind: "choice",
    choices: ["warning", "danger"],
    placeholder: "severity",
    omit: ["mcp"],
    help: "with --dry-run, exit with status 1 on a finding of this severity or worse",
  },
} as const satisfies Inputs;
