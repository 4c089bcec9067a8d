import type { PlanFinding } from "./frames.ts";
import type { PlanStep } from "./nodes.ts";

export const count = (value: number): string => Math.round(value).toLocaleString("en");

/** `does` completes a sentence that starts with the node. */
export function findingAt(
  { index, node }: PlanStep,
  code: PlanFinding["code"],
  does: string,
  hint?: string,
  relation = node["Relation Name"],
): PlanFinding {
  const message = `${node["Node Type"]}${relation ? ` on ${relation}` : ""} ${does}`;
  return { code, node: index, node_type: node["Node Type"], relation, message, hint };
}
