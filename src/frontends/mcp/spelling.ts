import type { Spelling } from "../../protocol/hint.ts";
import { TOOLS } from "./tools.ts";

/** A model has its tools' arguments, and neither flags nor a shell. */
export function modelSpelling(hasFolder: boolean): Spelling {
  const names = new Set(TOOLS.flatMap((tool) => Object.keys(tool.inputWith(hasFolder).shape)));
  return {
    flag: (name) => (names.has(name) ? name : undefined),
    hasShell: false,
    otherwise: "Only the operator can change this.",
  };
}

export const FOR_MODEL = modelSpelling(false);
