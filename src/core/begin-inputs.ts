import { ISOLATION_LEVELS } from "../protocol/options.ts";
import type { Inputs } from "./inputs.ts";

export const BEGIN_INPUTS = {
  read_only: { kind: "flag", help: "false uses the permission given on the command line" },
  isolation: { kind: "choice", choices: ISOLATION_LEVELS, help: "the isolation level" },
} as const satisfies Inputs;
