import type { Context } from "../../core/context.ts";
import type { ValuesOf } from "../../core/inputs.ts";
import { errorFrame, SqlError } from "../../protocol/errors.ts";
import type { Frames } from "../../protocol/frames.ts";
import { faultIn, locationOf } from "../../sql/files/places.ts";
import { emptyFile, piecesIn, refuseSharedParams } from "../../sql/files/statements.ts";
import type { Piece } from "../../sql/split.ts";
import { withSuggestions } from "../query/suggestions.ts";
import { dryRunFrame } from "./frame.ts";
import type { DryRunFrame } from "./frames.ts";
import { acceptanceReader } from "./impact/acceptance.ts";
import type { DRY_RUN_INPUTS } from "./inputs.ts";
import { prepareChecker } from "./prepare.ts";
import { Survey } from "./survey.ts";
import type { StatementVerdict } from "./verdicts.ts";

/** Each look-up of near names costs a round trip, and so many faults mean the wrong database rather than typos. */
const MAX_SUGGESTED = 20;

type Checked = DryRunFrame | Frames["error"];

/** Gives a frame for each statement, and goes on after a fault. The last frame carries the `summary`. */
export async function dryRunFiles(
  { sql_file: files = [], params = [], autocommit = false, fail_on }: ValuesOf<typeof DRY_RUN_INPUTS>,
  context: Context,
): Promise<Checked> {
  const survey = await Survey.ofFiles(files, autocommit);
  refuseSharedParams(params, survey.statements);
  const checker = await prepareChecker(survey, context);
  const summary = { statements: 0, faults: 0, plan: 0, types: 0, syntax: 0 };
  let held: Checked | undefined;

  const emitHeld = async (): Promise<void> => {
    if (held && (!context.options.brief || isNotable(held))) await context.emit(held);
  };
  const report = async (
    verdict: StatementVerdict,
    file: string,
    piece?: Piece,
    accepted: string[] = [],
  ): Promise<void> => {
    await emitHeld();
    summary.statements++;
    summary[verdict instanceof Error ? "faults" : verdict.checked]++;
    if (!piece) held = { ...errorFrame(verdict, context.caller.spelling), file };
    else if (!(verdict instanceof Error))
      held = { ...dryRunFrame(piece.sql, verdict, accepted, fail_on), file, ...locationOf(piece) };
    else {
      const isSettled = summary.faults > MAX_SUGGESTED || (verdict instanceof SqlError && verdict.fields.suggestions);
      const error = isSettled ? verdict : await withSuggestions(verdict, piece.sql, context);
      held = errorFrame(faultIn(file, piece, error), context.caller.spelling);
    }
  };

  try {
    for (const file of files) {
      const { path, text } = file;
      const refusal = survey.refusals.get(file);
      const acceptedFor = acceptanceReader(text);
      for (const piece of piecesIn(text)) {
        if (piece instanceof Error) {
          await checker.abandonFile(piece, path, (verdict) => report(verdict, path));
          continue;
        }
        const accepted = acceptedFor(piece);
        const refused = refusal?.fields.statement === piece.statement ? refusal : undefined;
        await checker.check(piece, params, placeOf(path, piece), (verdict) =>
          report(refused ?? verdict, path, piece, accepted),
        );
        if (autocommit) await checker.commitUnlessInBlock();
      }
      await checker.endFile();
    }
    await checker.flush();
  } catch (error) {
    await emitHeld();
    throw error;
  }
  if (!held) throw emptyFile();
  return Object.assign(held, { summary });
}

const isNotable = (frame: Checked): boolean =>
  frame.code !== "dry_run" || Boolean(frame.unchecked || frame.findings?.length);

const placeOf = (path: string, { line }: Piece): string => (path === "-" ? `line ${line}` : `${path}:${line}`);
