import { type Inputs, SQL_INPUTS } from "../../core/inputs.ts";

export const SCRIPT_INPUTS = {
  sources: { kind: "files", required: true, help: "the files, and with an empty path the commands, in order" },
  params: SQL_INPUTS.params,
  single_transaction: { kind: "flag", help: "run all of it in one transaction" },
  stop_on_error: { kind: "flag", help: "stop at the first error" },
} as const satisfies Inputs;
