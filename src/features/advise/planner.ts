// Asks the planner about statements, with or without hypothetical indexes, many to a round trip.
import type { Context } from "../../core/context.ts";
import { type Reply, rowsOf, type Statement } from "../../db/statement.ts";
import { SqlError } from "../../protocol/errors.ts";
import { Refusal } from "../../reach/screen.ts";
import { type ExplainOutput, type PlanStep, stepsOf } from "../explain/nodes.ts";
import { PLANNED, planning, sendForPlans, type TypedStatement } from "../query/generic-plan/plan.ts";
import type { IndexCandidate } from "./candidates.ts";

export interface WhatIf {
  readonly statement: TypedStatement;
  readonly indexes?: readonly IndexCandidate[];
}

export interface Estimate {
  readonly cost: number;
  readonly steps: readonly PlanStep[];
  /** The size of each hypothetical index that the plan uses, by its SQL. */
  readonly used: ReadonlyMap<string, number>;
}

export type EstimateOrError = Estimate | SqlError | Refusal;

interface Planned {
  readonly lines: readonly string[];
  readonly indexes: readonly { readonly name: string; readonly bytes: number }[] | null;
}

interface WhatIfTerms {
  /** The schema of HypoPG, for trials with indexes. */
  readonly hypopg?: string;
  /** Settings for each trial. */
  readonly prelude?: readonly Statement[];
}

const BATCH = 50;
const ANSWER = { sql: `select ${PLANNED} as planned`, unscreened: true };
/** A cancel, a timeout or a lack of resources says nothing of the statement, and would strike the next one too. */
const NOT_ITS_FAULT = /^(57|53|55P03)/;

export function isStatementsFault(error: unknown): error is SqlError | Refusal {
  return error instanceof Refusal || (error instanceof SqlError && !NOT_ITS_FAULT.test(error.fields.sqlstate));
}

export async function estimate(
  trials: readonly WhatIf[],
  context: Context,
  { hypopg, prelude = [] }: WhatIfTerms = {},
): Promise<EstimateOrError[]> {
  const results = new Map<WhatIf, EstimateOrError>();
  for (let open = trials; open.length > 0; open = open.filter((trial) => !results.has(trial))) {
    const batch = open.slice(0, BATCH);
    const statements = batch.flatMap(({ statement, indexes = [] }) => {
      const imagined = indexes.length > 0 && { hypopg, indexes: indexes.map(({ sql }) => sql) };
      return [...prelude, ...planning({ ...statement, options: "verbose, format json", ...imagined }), ANSWER];
    });
    const each = statements.length / batch.length;
    try {
      const replies = await sendForPlans(statements, context);
      for (const [at, trial] of batch.entries())
        results.set(trial, estimateIn(replies[(at + 1) * each - 1] as Reply, trial));
    } catch (error) {
      if (!isStatementsFault(error) || error.index === undefined) throw error;
      results.set(batch[Math.floor(error.index / each)] as WhatIf, error);
    }
  }
  return trials.map((trial) => results.get(trial) as EstimateOrError);
}

function estimateIn(reply: Reply, { indexes = [] }: WhatIf): Estimate {
  const [{ planned }] = rowsOf<{ planned: Planned }>(reply) as [{ planned: Planned }];
  // A rule can turn a statement into none, or into several, of which the first is judged.
  const [output] = JSON.parse(planned.lines[0] ?? "[]") as ExplainOutput[];
  const steps = output?.Plan ? stepsOf(output) : [];
  const names = new Set(steps.map(({ node }) => node["Index Name"]));
  const used = (planned.indexes ?? []).flatMap(({ name, bytes }, at): [string, number][] =>
    names.has(name) ? [[indexes[at]?.sql as string, bytes]] : [],
  );
  return { cost: steps[0]?.node["Total Cost"] ?? 0, steps, used: new Map(used) };
}
