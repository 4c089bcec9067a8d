import type { Finding } from "./frames.ts";
import type { Step } from "./nodes.ts";

export const count = (value: number): string => Math.round(value).toLocaleString("en");

/** `does` completes a sentence that starts with the node. */
export function findingAt(
  { index, node }: Step,
  code: Finding["code"],
  does: string,
  hint?: string,
  relation = node["Relation Name"],
): Finding {
  const message = `${node["Node Type"]}${relation ? ` on ${relation}` : ""} ${does}`;
  return { code, node: index, node_type: node["Node Type"], relation, message, hint };
}
