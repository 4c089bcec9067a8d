import type { Context } from "../../core/context.ts";
import { columnInfo } from "../../core/results.ts";
import type { DryRunFrame, DryRunRequest } from "../../protocol/families/checks.ts";
import { parseOne, refuseControl, traitsOf } from "../../sql/classify.ts";
import { isQuery } from "../../sql/explainable.ts";
import { loadParser } from "../../sql/parser.ts";
import { withSuggestions } from "../query/suggestions.ts";
import { Checker } from "./checker.ts";
import { namesIn } from "./code.ts";
import { Inventory, loadInventory } from "./inventory.ts";
import { Prober } from "./prober.ts";
import type { Pass, Verdict } from "./verdicts.ts";

export async function dryRun({ sql, params = [] }: DryRunRequest, context: Context): Promise<DryRunFrame> {
  const statement = await parseOne(sql);
  refuseControl(traitsOf(statement));
  const prober = new Prober(context.session, context.guard);
  const inventory = isQuery(statement)
    ? new Inventory([], [])
    : await loadInventory(new Set(namesIn(statement)), prober);
  const checker = new Checker(prober, await loadParser(), inventory);

  const verdicts: Verdict[] = [];
  await checker.check(sql, params, "the statement", (verdict) => void verdicts.push(verdict));
  await checker.flush();
  const [verdict] = verdicts as [Verdict];
  if (verdict instanceof Error) throw await withSuggestions(verdict, sql, context);
  return dryRunFrame(sql, verdict);
}

export function dryRunFrame(sql: string, { checked, unchecked, values = [], described }: Pass): DryRunFrame {
  return {
    code: "dry_run",
    sql,
    params: values,
    param_types: (described?.params ?? []).map((type) => type.name),
    columns: columnInfo(described?.columns),
    checked,
    unchecked,
  };
}
