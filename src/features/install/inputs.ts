import type { Inputs } from "../../core/inputs.ts";
import { AGENTS, SCOPES } from "./frames.ts";

const folder = { kind: "text", least: 1, placeholder: "folder" } as const;

export const WHICH_SKILL = {
  agent: { kind: "choice", choices: ["all", ...AGENTS], default: "all", help: "whose skills folder" },
  scope: {
    kind: "choice",
    choices: SCOPES,
    default: "personal",
    placeholder: "scope",
    help: "yours, or the current folder's",
  },
  skills_dir: { ...folder, help: "this skills folder instead" },
} as const satisfies Inputs;

export const SKILL_INPUTS = {
  ...WHICH_SKILL,
  force: { kind: "flag", help: "even if the file there is not ours, or has been edited" },
} as const satisfies Inputs;

export const WRAPPER_INPUTS = { bin_dir: { ...folder, help: "where the wrapper is (default: ~/.local/bin)" } } as const;
