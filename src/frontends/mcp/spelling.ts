import type { Spelling } from "../../protocol/hint.ts";
import { TOOLS } from "./tools.ts";

const ARGUMENTS = new Set(TOOLS.flatMap(({ input }) => Object.keys(input.shape)));

/** A model has its tools' arguments, and neither flags nor a shell. */
export const FOR_MODEL: Spelling = {
  flag: (name) => (ARGUMENTS.has(name) ? name : undefined),
  hasShell: false,
  otherwise: "Only the operator can change this.",
};
