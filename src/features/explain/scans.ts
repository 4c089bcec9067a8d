// Scans that read far more rows than they return.

import type { Parser } from "../../sql/parser.ts";
import { candidateIndex } from "./candidate-index.ts";
import type { PlanFinding } from "./frames.ts";
import { ancestorsOf, type PlanStep, sum } from "./nodes.ts";
import type { PlanTable } from "./tables.ts";
import { count, findingAt } from "./wording.ts";

/** Below this, reading a whole table costs about as much as a round trip. */
export const MANY_ROWS = 5000;
export const MOST = 0.9;
const MANY_LOOPS = 50;

export function isSuspectScan({ node }: PlanStep): boolean {
  return node["Relation Name"] !== undefined && (node.Filter !== undefined || node["Node Type"] === "Seq Scan");
}

export function scanFindings(
  steps: readonly PlanStep[],
  tables: ReadonlyMap<string, PlanTable>,
  parser: Parser,
): PlanFinding[] {
  const tableOf = ({ node }: PlanStep): PlanTable | undefined => tables.get(node["Relation Name"] ?? "");
  // The partitions of a table are one scan to the user, and get one index.
  const groups = new Map<string, PlanStep[]>();
  for (const scan of steps.filter(isSuspectScan)) {
    const isMember =
      scan.node["Parent Relationship"] === "Member" && scan.node["Relation Name"] !== tableOf(scan)?.root;
    const key = isMember ? `${scan.parent?.index} ${tableOf(scan)?.root}` : String(scan.index);
    if (!groups.get(key)?.push(scan)) groups.set(key, [scan]);
  }

  return [...groups.values()].flatMap((scans): PlanFinding[] => {
    const readBy = (scan: PlanStep): number => rowsRead(scan, tableOf(scan));
    const worst = scans.reduce((a, b) => (readBy(b) > readBy(a) ? b : a));
    const table = tableOf(worst);
    const read = sum(scans.map(readBy));
    const kept = sum(scans.map((scan) => scan.rows * scan.loops));
    const runs = worst.loops / worst.processes;
    const repeats = worst.node["Node Type"] === "Seq Scan" && runs >= MANY_LOOPS && read >= MANY_ROWS * 10;
    if (!repeats && (read - kept < MANY_ROWS || read - kept < read * MOST)) return [];

    const amount = `${count(read)} rows${repeats ? ` in ${count(runs)} runs` : ""} to keep ${count(kept)}`;
    const does = `${worst.node["Actual Loops"] === undefined ? "is expected to read" : "read"} ${amount}`;
    const index = table && candidateIndex(worst.node, table, parser);
    const candidate_index = table?.is_partitioned ? undefined : index;
    const hint = candidate_index ? undefined : index ? PARTITIONED_HINT : repeats ? REPEAT_HINT : FILTER_HINT;
    const relation = scans.length > 1 ? table?.root : undefined;
    return [
      { ...findingAt(worst, repeats ? "repeated_scan" : "discards_rows", does, hint, relation), candidate_index },
    ];
  });
}

const PARTITIONED_HINT =
  "An index would help. For a partitioned table, advise gives the steps that build one without blocking writes.";
const REPEAT_HINT = "Rewrite the subquery or the join condition so that the table is read once.";
const FILTER_HINT =
  "No new B-tree index fits the filter. Look for a cast or function on a column, an OR, or a pattern.";

/** Over all loops. Without a run, only a sequential scan says how much it reads: the whole table. */
function rowsRead(scan: PlanStep, table: PlanTable | undefined): number {
  const { node, rows, loops, processes } = scan;
  if (node["Actual Loops"] !== undefined) return (rows + (node["Rows Removed by Filter"] ?? 0)) * loops;
  const stopsEarly = ancestorsOf(scan).some((above) => above.node["Total Cost"] < node["Total Cost"] / 2);
  if (node["Node Type"] !== "Seq Scan" || !table || stopsEarly) return 0;
  return (table.rows * loops) / (node["Parallel Aware"] ? processes : 1);
}
