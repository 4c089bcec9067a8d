// From statements to what the choice of indexes works on: each one's cost today, and the indexes that could lower it.
import type { Context } from "../../core/context.ts";
import type { TextParam } from "../../db/statement.ts";
import type { Failure, SqlError } from "../../protocol/errors.ts";
import { loadParser } from "../../sql/parser.ts";
import { literal } from "../../sql/quote.ts";
import { type PlanStep, sum } from "../explain/nodes.ts";
import type { TypedStatement } from "../query/generic-plan/plan.ts";
import { optionsFor } from "./candidates.ts";
import type { Goal } from "./choose.ts";
import { type Estimate, estimate } from "./planner.ts";
import { limits, selectiveValues, withValues } from "./stand-ins.ts";
import { type ScannedTable, scannedTables, tableId } from "./tables.ts";
import { type TableUse, usesOf } from "./uses.ts";

export interface Subject extends Pick<Goal, "text" | "weight" | "statement"> {
  /** What a call returns on average, where that was measured. */
  readonly rows?: number;
  readonly values?: readonly TextParam[];
}

interface Goals {
  readonly goals: readonly Goal[];
  readonly failures: readonly (SqlError | Failure)[];
  readonly tables: readonly ScannedTable[];
}

const OVERESTIMATE = 10;

/** Candidates come from the generic plan, so that no index is shaped by one call's values. Costs come with values. */
export async function goalsOf(subjects: readonly Subject[], context: Context): Promise<Goals> {
  const parser = await loadParser();
  const failures: (SqlError | Failure)[] = [];
  const planned = async <T extends { statement: TypedStatement }>(
    all: readonly T[],
  ): Promise<(T & { before: Estimate })[]> =>
    (await estimate(all, context)).flatMap((before, at) => {
      if (!(before instanceof Error)) return [{ ...(all[at] as T), before }];
      failures.push(before);
      return [];
    });
  const given = ({ values = [] }: Subject): Map<string, string> =>
    new Map(values.map((value, at) => [`$${at + 1}`, value === null ? "null" : literal(value)]));

  const generic = await planned(
    subjects.map((subject) => {
      const values = subject.values ? new Map() : limits(subject.statement, subject.rows, parser);
      return { ...subject, statement: withValues(subject.statement, values, parser) };
    }),
  );
  const scans = generic.flatMap(({ before }) => before.steps).filter(({ node }) => node["Relation Name"]);
  const tables = await scannedTables(
    scans.map(({ node }) => tableId(node.Schema, node["Relation Name"])),
    context,
  );

  const valued = generic.map((subject) => {
    const uses = usesOf(subject.before.steps, tables, parser);
    const isOverestimated = expectedRows(subject.before.steps) > Math.max(subject.rows ?? Infinity, 1) * OVERESTIMATE;
    const values = subject.values ? given(subject) : selectiveValues(uses, isOverestimated);
    return { ...subject, uses, statement: withValues(subject.statement, values, parser) };
  });
  const goals = (await planned(valued)).map(({ uses, ...goal }) => {
    const today = usesOf(goal.before.steps, tables, parser);
    const options = uses.flatMap((use) => {
      const { scans: now = use.scans } = today.find((each) => isSameUse(each, use)) ?? {};
      const share = Math.min(
        sum(now.map((scan) => (scan.node["Total Cost"] * scan.loops) / scan.processes)) / goal.before.cost,
        1,
      );
      return optionsFor({ ...use, scans: now }).map((option) => ({ ...option, share }));
    });
    return { ...goal, options };
  });
  return { goals: goals.filter(({ before }) => before.cost > 0), failures, tables: [...tables.values()] };
}

const isSameUse = (a: TableUse, b: TableUse): boolean =>
  a.table.root === b.table.root && a.scans[0]?.node.Alias === b.scans[0]?.node.Alias;

/** What a write's plan expects is the rows that it feeds the write. */
function expectedRows([top, next]: readonly PlanStep[]): number {
  return (top?.node["Node Type"] === "ModifyTable" ? next : top)?.rows ?? 0;
}
