import type { Context } from "../../core/context.ts";
import { errorFrame } from "../../protocol/errors.ts";
import type { Frames } from "../../protocol/frames.ts";
import type { Json } from "../../protocol/json.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import { faultIn, locationOf } from "../../sql/files/places.ts";
import { emptyFile, piecesIn, refuseSharedParams } from "../../sql/files/statements.ts";
import { loadParser } from "../../sql/parser.ts";
import type { Piece } from "../../sql/split.ts";
import { withSuggestions } from "../query/suggestions.ts";
import { Checker } from "./checker.ts";
import { dryRunFrame } from "./frame.ts";
import type { DryRunFrame } from "./frames.ts";
import { loadInventory } from "./inventory.ts";
import { ReadOnlyRunner } from "./read-only-runner.ts";
import { survey } from "./survey.ts";
import type { StatementVerdict } from "./verdicts.ts";

/** Each look-up of near names costs a round trip, and so many faults mean the wrong database rather than typos. */
const MAX_SUGGESTED = 20;

/** Gives a frame for each statement, and goes on after a fault. The last frame carries the `summary`. */
export async function dryRunFiles(
  files: readonly SqlFile[],
  params: readonly Json[],
  context: Context,
): Promise<DryRunFrame | Frames["error"]> {
  const { names, statements } = await survey(files);
  refuseSharedParams(params, statements);
  const runner = new ReadOnlyRunner(context.session, context.guard);
  const checker = new Checker(runner, await loadParser(), await loadInventory(names, context));
  const summary = { statements: 0, faults: 0, plan: 0, types: 0, syntax: 0 };
  let held: DryRunFrame | Frames["error"] | undefined;

  const report = async (verdict: StatementVerdict, file: string, piece?: Piece): Promise<void> => {
    if (held) await context.emit(held);
    summary.statements++;
    summary[verdict instanceof Error ? "faults" : verdict.checked]++;
    if (!piece) held = { ...errorFrame(verdict, context.caller.spelling), file };
    else if (!(verdict instanceof Error)) held = { ...dryRunFrame(piece.sql, verdict), file, ...locationOf(piece) };
    else {
      const error = summary.faults > MAX_SUGGESTED ? verdict : await withSuggestions(verdict, piece.sql, context);
      held = errorFrame(faultIn(file, piece, error), context.caller.spelling);
    }
  };

  try {
    for (const { path, text } of files) {
      for (const piece of piecesIn(text)) {
        if (piece instanceof Error) await checker.abandonFile(piece, path, (verdict) => report(verdict, path));
        else await checker.check(piece.sql, params, placeOf(path, piece), (verdict) => report(verdict, path, piece));
      }
      await checker.endFile();
    }
    await checker.flush();
  } catch (error) {
    if (held) await context.emit(held);
    throw error;
  }
  if (!held) throw emptyFile();
  return Object.assign(held, { summary });
}

const placeOf = (path: string, { line }: Piece): string => (path === "-" ? `line ${line}` : `${path}:${line}`);
