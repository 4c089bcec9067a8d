// PostgreSQL's JSON plan as a flat list, with the totals that it leaves to the reader.

/** The fields that we read. Row counts and times are averages for one loop. */
export interface PlanNode {
  readonly "Node Type": string;
  readonly "Parent Relationship"?: string;
  readonly "Subplan Name"?: string;
  readonly "Relation Name"?: string;
  /** Only in a verbose plan, as is `Output`. */
  readonly Schema?: string;
  readonly Output?: readonly string[];
  readonly Alias?: string;
  readonly "Index Name"?: string;
  readonly "Join Type"?: string;
  readonly "Hash Cond"?: string;
  readonly "Merge Cond"?: string;
  readonly "Join Filter"?: string;
  readonly "Sort Key"?: readonly string[];
  readonly "Group Key"?: readonly string[];
  readonly "CTE Name"?: string;
  readonly "Parallel Aware"?: boolean;
  readonly "Workers Planned"?: number;
  readonly "Workers Launched"?: number;
  readonly "Total Cost": number;
  readonly "Plan Rows": number;
  readonly "Actual Rows"?: number;
  readonly "Actual Loops"?: number;
  readonly "Actual Total Time"?: number;
  readonly Filter?: string;
  readonly "Index Cond"?: string;
  readonly "Recheck Cond"?: string;
  readonly "Rows Removed by Filter"?: number;
  readonly "Rows Removed by Join Filter"?: number;
  readonly "Temp Written Blocks"?: number;
  readonly Plans?: readonly PlanNode[];
}

export interface ExplainOutput {
  readonly Plan: PlanNode;
  /** Present once the statement has been run. */
  readonly "Execution Time"?: number;
  readonly Triggers?: readonly TriggerTiming[];
  readonly JIT?: { readonly Timing?: { readonly Total: number } };
}

interface TriggerTiming {
  readonly "Trigger Name": string;
  readonly "Constraint Name"?: string;
  readonly Time: number;
  readonly Calls: number;
}

export interface PlanStep {
  /** From 0, each node before those in its `Plans`. */
  readonly index: number;
  readonly depth: number;
  readonly node: PlanNode;
  readonly parent?: PlanStep;
  /** The processes that share the work, under a Gather. */
  readonly processes: number;
  /** Measured, or else estimated. Each process counts. */
  readonly loops: number;
  /** For one loop: measured, or else estimated. */
  readonly rows: number;
  /** The time on the clock that went to this node and not to those below it; 0 if the statement wasn't run. */
  readonly selfMs: number;
}

export function stepsOf({ Plan: root }: ExplainOutput): PlanStep[] {
  const steps: { -readonly [Field in keyof PlanStep]: PlanStep[Field] }[] = [];
  const visit = (node: PlanNode, parent?: PlanStep): PlanStep => {
    const processes = parent ? processesUnder(parent, node) : 1;
    const loops = node["Actual Loops"] ?? processes * (parent ? estimatedRuns(parent, node) : 1);
    const rows = node["Actual Rows"] ?? node["Plan Rows"];
    const step = {
      index: steps.length,
      depth: (parent?.depth ?? -1) + 1,
      node,
      parent,
      processes,
      loops,
      rows,
      selfMs: 0,
    };
    steps.push(step);
    const children = (node.Plans ?? []).map((child) => visit(child, step));
    const below = children.filter((child) => !child.node["Subplan Name"]?.startsWith("CTE "));
    step.selfMs = Math.max(totalMs(step) - sum(below.map(totalMs)), 0);
    return step;
  };
  visit(root);
  // A CTE hangs from the node that declares it, but runs inside the scans that read it.
  for (const cte of steps.filter(({ node }) => node["Subplan Name"]?.startsWith("CTE "))) {
    let owed = totalMs(cte);
    for (const scan of steps.filter(({ node }) => `CTE ${node["CTE Name"]}` === cte.node["Subplan Name"])) {
      const share = Math.min(owed, scan.selfMs);
      scan.selfMs -= share;
      owed -= share;
    }
  }
  return steps;
}

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export function ancestorsOf({ parent }: PlanStep): PlanStep[] {
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

function totalMs({ node, loops, processes }: PlanStep): number {
  return ((node["Actual Total Time"] ?? 0) * loops) / processes;
}

function processesUnder({ node, processes }: PlanStep, child: PlanNode): number {
  const workers = node["Workers Launched"] ?? node["Workers Planned"];
  return workers === undefined || child["Parent Relationship"] === "InitPlan" ? processes : workers + 1;
}

/** How often each process is expected to start the child. */
function estimatedRuns({ node, loops, processes, parent }: PlanStep, child: PlanNode): number {
  const runs = loops / processes;
  const role = child["Parent Relationship"];
  if (role === "InitPlan" || /^(Materialize|Memoize|Hash)$/.test(node["Node Type"])) return 1;
  if (parent?.node["Node Type"] === "Limit") return runs;
  // A hashed subplan runs once, and only its parent's cost tells it from one that runs for every row.
  if (role === "SubPlan")
    return runs * Math.max(Math.min(node["Plan Rows"], Math.floor(node["Total Cost"] / child["Total Cost"])), 1);
  const outer = node.Plans?.find((each) => each["Parent Relationship"] === "Outer");
  return role === "Inner" && node["Node Type"] === "Nested Loop" ? runs * (outer?.["Plan Rows"] ?? 1) : runs;
}
