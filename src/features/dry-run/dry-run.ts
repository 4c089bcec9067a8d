import type { Context } from "../../core/context.ts";
import type { SqlInputs } from "../../core/inputs.ts";
import type { Frames } from "../../protocol/frames.ts";
import { parseOne, refuseControl, traitsOf } from "../../sql/classify.ts";
import { loadParser } from "../../sql/parser.ts";
import { withSuggestions } from "../query/suggestions.ts";
import { Checker } from "./checker.ts";
import { namesToLookUp } from "./code.ts";
import { dryRunFiles } from "./dry-run-files.ts";
import { isQuery } from "./explainable.ts";
import { dryRunFrame } from "./frame.ts";
import type { DryRunFrame } from "./frames.ts";
import { Inventory, loadInventory } from "./inventory.ts";
import { ReadOnlyRunner } from "./read-only-runner.ts";
import type { StatementVerdict } from "./verdicts.ts";

export async function runDryRun(
  { sql, sql_file = [], params = [] }: SqlInputs,
  context: Context,
): Promise<DryRunFrame | Frames["error"]> {
  if (sql === undefined) return dryRunFiles(sql_file, params, context);
  const statement = await parseOne(sql);
  refuseControl(traitsOf(statement));
  const runner = new ReadOnlyRunner(context.session, context.guard);
  const inventory = isQuery(statement)
    ? new Inventory([], [])
    : await loadInventory(new Set(namesToLookUp(statement)), context);
  const checker = new Checker(runner, await loadParser(), inventory);

  const verdicts: StatementVerdict[] = [];
  await checker.check(sql, params, "the statement", (verdict) => void verdicts.push(verdict));
  await checker.flush();
  const [verdict] = verdicts as [StatementVerdict];
  if (verdict instanceof Error) throw await withSuggestions(verdict, sql, context);
  return dryRunFrame(sql, verdict);
}
