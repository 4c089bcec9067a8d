// Builds a proposal from runs of a plan that are rolled back, so that it shows what triggers and rules really do.
import { setTimeout as sleep } from "node:timers/promises";
import { Session } from "../../../db/session.ts";
import { type Reply, rowsOf, type TransactionScope } from "../../../db/statement.ts";
import type { Rehearsal } from "../../../proposals/frames.ts";
import { type Cascade, type Detail, OPERATIONS } from "../../../protocol/effect.ts";
import type { Assessment } from "../assess.ts";
import { countRows } from "../batch.ts";
import { reportedName } from "../catalog/table.ts";
import { detailOf, type Numbers, textsOf, textsStatement, withFirstRows } from "../detail.ts";
import { groupedBy } from "../grouped.ts";
import type { Cell } from "../sql-text.ts";
import type { Actual } from "./actual.ts";
import { actualEffect } from "./actual-effect.ts";
import { withAttempts } from "./attempts.ts";
import { type Outcome, type Run, runPlan } from "./run.ts";
import type { ShownBatch } from "./shown.ts";
import { mayHoldCoarseTime, withMarks } from "./unsettled.ts";

export interface Rehearsed extends Assessment {
  readonly rehearsal: Rehearsal;
}

/** A run that has just been rolled back. */
export interface EarlierRun {
  readonly actual: Actual;
  /** By `performance.now()`. */
  readonly endedAt: number;
}

type Rehearsing = Omit<Run, "plan"> & { readonly numbers: Numbers };

const CLOCK_TICK_MS = 1010;

/** One run is enough if it goes as predicted. Otherwise a second shows which values are settled only by the apply. */
export async function rehearse(predicted: Assessment, how: Rehearsing, earlier?: EarlierRun): Promise<Rehearsed> {
  if (!earlier) return rehearseOnce(predicted, how);
  if (mayHoldCoarseTime(earlier.actual.batches)) {
    await sleep(Math.max(earlier.endedAt + CLOCK_TICK_MS - performance.now(), 0));
  }
  if (how.session.holdsState) return rehearseOnce(predicted, how, earlier);
  // An audit trail may record the backend's process id, or the client's port. A role may have only one connection.
  const fresh = new Session(how.session.target);
  try {
    const session = await fresh.connection(how.guard.signal).then(
      () => fresh,
      () => how.session,
    );
    return await rehearseOnce(predicted, { ...how, session }, earlier);
  } finally {
    await fresh.close();
  }
}

async function rehearseOnce(predicted: Assessment, how: Rehearsing, earlier?: EarlierRun): Promise<Rehearsed> {
  const { guard, numbers } = how;
  const conclude = async (outcome: Outcome, tx: TransactionScope): Promise<Rehearsed | EarlierRun> => {
    const actual = outcome.actual as Actual;
    if (!earlier && !actual.isAsPredicted) return { actual, endedAt: performance.now() };
    const effect = actualEffect(predicted.effect, actual, outcome.warnings);
    const batches = withMarks((earlier?.actual ?? actual).batches, actual.batches);
    const own = batches.filter(({ origin }) => origin !== undefined);
    const rehearsal = { writes: countsOf(actual), detail: await detailFrom(tx, own, effect.table, numbers) };
    if (!earlier) return { ...predicted, effect, rehearsal };
    const detail = await detailFrom(tx, batches, effect.table, numbers);
    return { effect, detail, plan: { ...predicted.plan, rehearsed: batches }, rehearsal };
  };
  const run: Run = { ...how, guard: { ...guard, access: "rehearse" }, plan: predicted.plan };
  const result = await withAttempts(run.plan, (attempt) => runPlan(run, attempt, conclude));
  return "actual" in result ? rehearse(predicted, how, result) : result;
}

async function detailFrom(
  tx: TransactionScope,
  batches: readonly ShownBatch[],
  main: string,
  numbers: Numbers,
): Promise<Detail> {
  const samples = withFirstRows(batches);
  const replies = samples.length > 0 ? await tx.send(samples.map(textsStatement)) : [];
  const rows = samples.flatMap(({ table, operation, kept, columns, deferred, approximate }, at) =>
    rowsOf<{ before: Cell[]; after: Cell[] }>(replies[at] as Reply).map(({ before, after }) => ({
      table,
      before: operation === "insert" ? undefined : textsOf(kept, before),
      after: operation === "delete" ? undefined : textsOf(columns, after),
      columns: operation === "delete" ? kept : columns,
      deferred,
      approximate,
    })),
  );
  return detailOf(rows, countRows(batches), main, numbers);
}

function countsOf({ batches, unseen }: Actual): Cascade[] {
  const parts = [
    ...batches.map(({ table, operation, rows }) => ({ table: reportedName(table), operation, count: rows.length })),
    ...unseen,
  ];
  const tables = groupedBy(parts, ({ table }) => table);
  return [...tables.keys()].sort().flatMap((table) =>
    OPERATIONS.map((action) => {
      const alike = tables.get(table)?.filter(({ operation }) => operation === action) ?? [];
      return { table, action, row_count: alike.reduce((sum, { count }) => sum + count, 0) };
    }).filter(({ row_count }) => row_count > 0),
  );
}
