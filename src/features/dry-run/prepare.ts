import type { Context } from "../../core/context.ts";
import { loadParser } from "../../sql/parser.ts";
import { Checker } from "./checker.ts";
import { type Checking, ConcealedChecker } from "./concealed-checker.ts";
import { Forecaster } from "./impact/forecaster.ts";
import { loadSchemaModel } from "./impact/load.ts";
import { type Inventory, loadInventory } from "./inventory.ts";
import { ReadOnlyRunner } from "./read-only-runner.ts";
import type { Survey } from "./survey.ts";

/** Reads what the statements need from the catalog. */
export async function prepareChecker(survey: Survey, context: Context, known?: Inventory): Promise<Checking> {
  const visible = await checkerFor(survey, context, known);
  if (!survey.isMigration || !context.privacy?.matcher.hiddenPatterns.length) return visible;
  // Only its view of the catalog is whole. The session still puts the rules on all that it asks of the server.
  return new ConcealedChecker(visible, await checkerFor(survey, { ...context, privacy: undefined }));
}

async function checkerFor(
  { names, followedKeys, lastGiven, isMigration, inTransaction }: Survey,
  context: Context,
  known?: Inventory,
): Promise<Checker> {
  const parser = await loadParser();
  const runner = new ReadOnlyRunner(context.session, context.guard);
  const inventory = known ?? (await loadInventory(names, context));
  if (!isMigration) return new Checker(runner, parser, inventory);
  const model = await loadSchemaModel(names, followedKeys, inventory, parser, context);
  const outlook = { lastGiven, inTransaction, lockTimeoutMs: context.chosen.lock_timeout_ms };
  return new Checker(runner, parser, inventory, new Forecaster(model, runner, parser, outlook));
}
