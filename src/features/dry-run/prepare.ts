import type { Context } from "../../core/context.ts";
import { loadParser } from "../../sql/parser.ts";
import { Checker } from "./checker.ts";
import { Forecaster } from "./impact/forecaster.ts";
import { loadSchemaModel } from "./impact/load.ts";
import { type Inventory, loadInventory } from "./inventory.ts";
import { ReadOnlyRunner } from "./read-only-runner.ts";
import type { Survey } from "./survey.ts";

/** Reads what the statements need from the catalog. */
export async function prepareChecker(
  { names, lastGiven, isMigration }: Survey,
  context: Context,
  known?: Inventory,
): Promise<Checker> {
  const parser = await loadParser();
  const runner = new ReadOnlyRunner(context.session, context.guard);
  const inventory = known ?? (await loadInventory(names, context));
  if (!isMigration) return new Checker(runner, parser, inventory);
  const model = await loadSchemaModel(names, inventory, parser, context);
  const outlook = { lastGiven, lockTimeoutMs: context.chosen.lock_timeout_ms };
  return new Checker(runner, parser, inventory, new Forecaster(model, runner, parser, outlook));
}
