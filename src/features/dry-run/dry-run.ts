import type { Context } from "../../core/context.ts";
import type { ValuesOf } from "../../core/inputs.ts";
import type { Frames } from "../../protocol/frames.ts";
import { parseOne, refuseControl, traitsOf } from "../../sql/classify.ts";
import { asTyped } from "../../sql/files/statements.ts";
import { withSuggestions } from "../query/suggestions.ts";
import { dryRunFiles } from "./dry-run-files.ts";
import { isQuery } from "./explainable.ts";
import { dryRunFrame } from "./frame.ts";
import type { DryRunFrame } from "./frames.ts";
import { codesAcceptedIn } from "./impact/acceptance.ts";
import type { DRY_RUN_INPUTS } from "./inputs.ts";
import { Inventory } from "./inventory.ts";
import { prepareChecker } from "./prepare.ts";
import { Survey } from "./survey.ts";
import type { StatementVerdict } from "./verdicts.ts";

export async function runDryRun(
  inputs: ValuesOf<typeof DRY_RUN_INPUTS>,
  context: Context,
): Promise<DryRunFrame | Frames["error"]> {
  const { sql, params = [], fail_on } = inputs;
  if (sql === undefined) return dryRunFiles(inputs, context);
  const statement = await parseOne(sql);
  refuseControl(traitsOf(statement));
  const survey = new Survey().add(statement);
  const needsNoNames = isQuery(statement) && !survey.isMigration;
  const checker = await prepareChecker(survey, context, needsNoNames ? new Inventory([], []) : undefined);

  const verdicts: StatementVerdict[] = [];
  await checker.check(asTyped(sql), params, "the statement", (verdict) => void verdicts.push(verdict));
  await checker.flush();
  const [verdict] = verdicts as [StatementVerdict];
  if (verdict instanceof Error) throw await withSuggestions(verdict, sql, context);
  return dryRunFrame(sql, verdict, codesAcceptedIn(sql), fail_on);
}
