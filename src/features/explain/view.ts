import { noticeLines } from "../../output/table/index.ts";
import type { Style } from "../../output/table/style.ts";
import { printable } from "../../output/terminal.ts";
import type { View } from "../../output/view.ts";
import type { PlanFinding, PlanFrame } from "./frames.ts";
import { CONDITIONS, type Explained, type LooseNode, nodeTitle } from "./tree.ts";

export const planView: View = {
  table(frame, style) {
    if (frame.code !== "result" || !("findings" in frame)) return undefined;
    // A brief plan is a tree already.
    if (frame.columns[0]?.type === "text") return undefined;
    const tree = planLines(frame as PlanFrame, style);
    return tree && [...tree, ...noticeLines(frame.notices, style)];
  },
};

/** The plan as a tree, each finding under its node. Undefined if the plan was too large for the reply. */
function planLines(frame: PlanFrame, { paint }: Style): string[] | undefined {
  const [row] = JSON.parse(frame.rows.toString()) as Record<string, Explained>[];
  if (!row) return undefined;
  const lines: string[] = [];
  let count = 0;

  const draw = (node: LooseNode, branch: string, indent: string): void => {
    const index = count++;
    const findings = frame.findings.filter((finding) => finding.node === index);
    const children = node.Plans ?? [];
    const title = printable(nodeTitle(node));
    const marked = findings.length > 0 ? paint.red(`${title} ◀`) : paint.bold(title);
    lines.push(`${paint.dim(branch)}${marked} ${paint.dim(printable(figuresOf(node)))}`);

    const under = paint.dim(indent + (children.length > 0 ? "│  " : "   "));
    for (const name of CONDITIONS) if (name in node) lines.push(under + printable(`${name}: ${node[name]}`));
    for (const note of findings.flatMap(notesOf)) lines.push(under + paint.yellow(printable(note)));
    for (const child of children) {
      const isLast = child === children.at(-1);
      draw(child, indent + (isLast ? "└─ " : "├─ "), indent + (isLast ? "   " : "│  "));
    }
  };

  for (const explained of Object.values(row)[0] ?? []) {
    if (explained.Plan) draw(explained.Plan, "", "");
    const times = ["Planning Time", "Execution Time"].filter((name) => name in explained);
    lines.push(...times.map((name) => paint.dim(printable(`${name}: ${explained[name]} ms`))));
  }
  return lines;
}

function figuresOf(node: LooseNode): string {
  const estimate = `cost ${node["Total Cost"]}, estimated rows ${node["Plan Rows"]}`;
  const loops = node["Actual Loops"];
  if (loops === undefined) return `(${estimate})`;
  if (loops === 0) return "(never run)";
  const each = loops === 1 ? "" : `, in each of ${loops} loops`;
  return `(${node["Actual Total Time"]} ms, rows ${node["Actual Rows"]}${each}; ${estimate})`;
}

function notesOf({ message, hint, candidate_index }: PlanFinding): string[] {
  return [`! ${message}`, ...(hint ? [`  ${hint}`] : []), ...(candidate_index ? [`  try: ${candidate_index}`] : [])];
}
