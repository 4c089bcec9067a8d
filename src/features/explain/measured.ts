// Findings that only a run can show.
import type { PlanFinding } from "./frames.ts";
import { ancestorsOf, type ExplainOutput, type PlanStep, sum } from "./nodes.ts";
import { MANY_ROWS, MOST } from "./scans.ts";
import { count, findingAt } from "./wording.ts";

/** Some node always takes the most time. It matters only once a person would notice. */
const HOT_MS = 100;
const HOT_SHARE = 0.3;
const ESTIMATE_FACTOR = 10;
const MISJUDGED_ROWS = 1000;
const BLOCK_KB = 8;

/** They pass on their input's row count, or report none. */
const MAKES_NO_ESTIMATE =
  /^(Materialize|Memoize|Hash|(Incremental )?Sort|Gather.*|Bitmap(And|Or| Index Scan)|ModifyTable)$/;
const MAY_STOP_READING = /^(Limit|Merge Join|WindowAgg)$/;

export function measuredFindings(plan: ExplainOutput, steps: readonly PlanStep[]): PlanFinding[] {
  const totalMs = plan["Execution Time"];
  if (totalMs === undefined) return [];
  return [
    ...hotSpots(plan, steps, totalMs),
    ...steps.flatMap(wastefulJoin),
    ...badEstimates(steps),
    ...steps.flatMap(spill),
  ];
}

function hotSpots({ Triggers = [], JIT }: ExplainOutput, steps: readonly PlanStep[], totalMs: number): PlanFinding[] {
  const root = steps[0] as PlanStep;
  const isHot = (ms: number): boolean => ms >= HOT_MS && ms >= totalMs * HOT_SHARE;
  const share = (ms: number): string => `${count(ms)} ms of ${count(totalMs)} ms`;
  const inTriggers = Triggers.filter((trigger) => isHot(trigger.Time)).map((trigger) => {
    const key = trigger["Trigger Name"].startsWith("RI_") && trigger["Constraint Name"];
    const what = key ? `the foreign key ${key}` : `the trigger ${trigger["Trigger Name"]}`;
    const hint = key ? "Check that the key's referencing columns have an index." : undefined;
    return findingAt(
      root,
      "hot_node",
      `spent ${share(trigger.Time)} on ${what}, in ${count(trigger.Calls)} calls`,
      hint,
    );
  });
  const jitMs = JIT?.Timing?.Total ?? 0;
  const inJit = isHot(jitMs)
    ? [findingAt(root, "hot_node", `spent ${share(jitMs)} on JIT compilation`, "Try SET jit = off.")]
    : [];
  const inNodes = steps
    .filter((step) => isHot(step.selfMs))
    .map((step) => findingAt(step, "hot_node", `took ${share(step.selfMs)}`));
  return [...inNodes, ...inTriggers, ...inJit];
}

function wastefulJoin(step: PlanStep): PlanFinding[] {
  const removed = (step.node["Rows Removed by Join Filter"] ?? 0) * step.loops;
  const kept = step.rows * step.loops;
  if (removed < MANY_ROWS * 10 || removed < (removed + kept) * MOST) return [];
  const does = `compared ${count(removed + kept)} pairs of rows to keep ${count(kept)}`;
  return [findingAt(step, "discards_rows", does, "Join on an equality, or on columns that have an index.")];
}

/** An error carries upwards, so only the nodes where one starts are reported. */
function badEstimates(steps: readonly PlanStep[]): PlanFinding[] {
  const wrong = steps.filter(isMisjudged);
  const inheriting = new Set(wrong.flatMap(ancestorsOf));
  return wrong
    .filter((step) => !inheriting.has(step))
    .map((step) => {
      const does = `returned ${count(step.rows)} rows where the planner expected ${count(step.node["Plan Rows"])}`;
      const hint = "Run ANALYZE on its tables. If its conditions test related columns, add CREATE STATISTICS.";
      return findingAt(
        step,
        "bad_estimate",
        does,
        step.node["Node Type"] === "Function Scan" ? "Give the function a ROWS estimate." : hint,
      );
    });
}

function isMisjudged(step: PlanStep): boolean {
  const { node, rows, loops } = step;
  const expected = node["Plan Rows"];
  if (loops === 0 || MAKES_NO_ESTIMATE.test(node["Node Type"])) return false;
  if (rows > expected) return rows >= MISJUDGED_ROWS && rows >= expected * ESTIMATE_FACTOR;
  return expected >= MANY_ROWS && expected >= rows * ESTIMATE_FACTOR && !mayBeCutShort(step);
}

/** Fewer rows than expected are no error if the rest were never asked for. */
function mayBeCutShort(step: PlanStep): boolean {
  return [step, ...ancestorsOf(step)].some(({ node, parent }) => {
    const isSubquery = node["Subplan Name"] !== undefined;
    const stopsAtMatch = node["Parent Relationship"] === "Inner" && parent?.node["Node Type"] === "Nested Loop";
    const facesNothing = parent?.node.Plans?.some(
      (other) => other !== node && other["Node Type"] === "Hash" && other["Actual Rows"] === 0,
    );
    return isSubquery || stopsAtMatch || facesNothing || MAY_STOP_READING.test(parent?.node["Node Type"] ?? "");
  });
}

function spill(step: PlanStep): PlanFinding[] {
  const { node } = step;
  // A Hash and its join write the same batches, which are reported once, at the join.
  if (node["Node Type"] === "Hash") return [];
  const inputs = (node.Plans ?? []).flatMap((child) => (child["Node Type"] === "Hash" ? (child.Plans ?? []) : [child]));
  const blocks = (node["Temp Written Blocks"] ?? 0) - sum(inputs.map((input) => input["Temp Written Blocks"] ?? 0));
  if (blocks <= 0) return [];
  const hint = "Raise work_mem for this statement, or give it fewer or narrower rows.";
  return [findingAt(step, "spill", `spilled ${count(blocks * BLOCK_KB)} kB to disk`, hint)];
}
