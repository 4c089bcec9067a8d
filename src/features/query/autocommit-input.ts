import type { Inputs } from "../../core/inputs.ts";

export const AUTOCOMMIT = {
  autocommit: { kind: "flag", help: "run, or check, a file's statements each in a transaction of its own" },
} as const satisfies Inputs;
