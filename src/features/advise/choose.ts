// Picks the few indexes that help most, greedily: each is judged with those before it in place.
import { sum } from "../explain/nodes.ts";
import type { IndexCandidate, IndexOption } from "./candidates.ts";
import type { Estimate, EstimateOrError, WhatIf } from "./planner.ts";
import { covers } from "./tables.ts";

/** A statement to make faster. */
export interface Goal extends Pick<WhatIf, "statement"> {
  /** As the user or pg_stat_statements gave it. */
  readonly text: string;
  /** Its share of the workload's time. */
  readonly weight: number;
  readonly before: Estimate;
  /** With the share of the plan's cost that goes to the scan that each is for. */
  readonly options: readonly (IndexOption & { readonly share: number })[];
}

export interface Advice {
  readonly index: IndexCandidate;
  /** Those that it helps, the most helped first. */
  readonly goals: readonly Goal[];
  /** The share of the workload's time that it should save. */
  readonly saving: number;
  /** The planner's costs for the first goal, with none of the advised indexes and with all. */
  readonly verified?: { readonly before: number; readonly after: number; readonly bytes: number };
}

/** An index must cut some statement's cost by this much, which the error in a hypothetical size doesn't reach. */
const LEAST_CUT = 0.3;
const LEAST_SAVING = 0.001;
/** Of options that help about as much as each other, the smallest wins. */
const NEAR = 0.9;

/** Below this cost, differences between plans are smaller than the error in a hypothetical index. */
const CHEAP = 100;

type Ask = (trials: readonly WhatIf[]) => Promise<EstimateOrError[]>;

const idOf = ({ indexes }: IndexOption): string => indexes.map(({ sql }) => sql).join(";");
const savingOf = (goal: Goal, from: number, to: number): number => (goal.weight * (from - to)) / goal.before.cost;

export async function chooseByCost(goals: readonly Goal[], most: number, ask: Ask): Promise<Advice[]> {
  const all = goals.flatMap(({ options }) => options).filter(({ indexes }) => indexes[0]?.method === "btree");
  const options: IndexOption[] = [...new Map(all.map((option) => [idOf(option), option])).values()];
  const relevant = new Map(options.map((option) => [option, goals.filter((goal) => mayServe(option, goal))]));
  const now = new Map(goals.map((goal) => [goal, goal.before]));
  const tried = new Map(goals.map((goal) => [goal, new Map<IndexOption, EstimateOrError>()]));
  const chosen: IndexCandidate[] = [];
  const inUse = (goal: Goal): IndexCandidate[] => chosen.filter(({ sql }) => now.get(goal)?.used.has(sql));
  const gainsOf = (option: IndexOption): { goal: Goal; from: number; to: Estimate }[] =>
    (relevant.get(option) ?? []).flatMap((goal) => {
      const [from, to] = [now.get(goal)?.cost ?? 0, tried.get(goal)?.get(option)];
      return to && !(to instanceof Error) && to.cost <= from * (1 - LEAST_CUT) ? [{ goal, from, to }] : [];
    });

  while (chosen.length < most) {
    const open = options.filter(
      ({ indexes }) => indexes.length <= most - chosen.length && !indexes.some((index) => isCovered(index, chosen)),
    );
    const untried = open.flatMap((option) =>
      (relevant.get(option) ?? []).filter((goal) => !tried.get(goal)?.has(option)).map((goal) => ({ goal, option })),
    );
    const results = await ask(
      untried.map(({ goal, option }) => ({ ...goal, indexes: [...inUse(goal), ...option.indexes] })),
    );
    for (const [at, { goal, option }] of untried.entries())
      tried.get(goal)?.set(option, results[at] as EstimateOrError);

    const scored = open.map((option) => {
      const gains = gainsOf(option);
      const bytes = sum(
        option.indexes.map(({ sql }) => gains.find(({ to }) => to.used.has(sql))?.to.used.get(sql) ?? Infinity),
      );
      const saving = sum(gains.map(({ goal, from, to }) => savingOf(goal, from, to.cost)));
      // Time saved can't tell a hundredfold gain from a tenfold one, but a user can.
      const factor = sum(
        gains.map(({ goal, from, to }) => goal.weight * Math.log(from / Math.max(to.cost, Math.min(CHEAP, from / 2)))),
      );
      // A partial index serves fewer statements, so it must be much the smaller.
      const size = option.indexes.some(({ predicate }) => predicate) ? bytes * 2 : bytes;
      return { option, gains, bytes: size, saving, factor };
    });
    const worthy = scored.filter(({ saving, bytes }) => saving >= LEAST_SAVING && bytes < Infinity);
    const [best] = nearBest(nearBest(worthy, "saving"), "factor").sort(
      (a, b) => a.bytes - b.bytes || b.saving - a.saving,
    );
    if (!best) break;
    chosen.push(...best.option.indexes);
    for (const { goal, to } of best.gains) {
      now.set(goal, to);
      tried.get(goal)?.clear();
    }
    // A later index can take an earlier one's place.
    const kept = chosen.filter((index) => goals.some((goal) => now.get(goal)?.used.has(index.sql)));
    chosen.splice(0, Infinity, ...kept);
  }
  return evidenceFor(chosen, goals, ask);
}

function nearBest<Field extends string, T extends Record<Field, number>>(all: readonly T[], field: Field): T[] {
  const best = all.reduce((most, each) => Math.max(most, each[field]), -Infinity);
  return all.filter((each) => each[field] >= best - Math.abs(best) * (1 - NEAR));
}

/** The statement has an option of its own on that table, with one of these first keys. */
function mayServe({ indexes }: IndexOption, goal: Goal): boolean {
  const own = goal.options.flatMap((option) => option.indexes);
  return indexes.every(({ table, keys }) =>
    own.some((each) => each.table.root === table.root && each.keys.some(({ sql }) => sql === keys[0]?.sql)),
  );
}

const isCovered = (index: IndexCandidate, others: readonly IndexCandidate[]): boolean =>
  others.some((other) => other.table.root === index.table.root && covers(other, index));

/** Plans each statement once more with the final set, less any index that a wider one among them makes needless. */
async function evidenceFor(chosen: readonly IndexCandidate[], goals: readonly Goal[], ask: Ask): Promise<Advice[]> {
  const indexes = chosen.filter((index, at) => !isCovered(index, chosen.slice(at + 1)));
  const results = indexes.length > 0 ? await ask(goals.map((goal) => ({ ...goal, indexes }))) : [];
  return indexes.flatMap((index) => {
    const helped = results.flatMap((after, at) => {
      const goal = goals[at] as Goal;
      if (after instanceof Error || !after.used.has(index.sql) || after.cost > goal.before.cost * (1 - LEAST_CUT))
        return [];
      return [{ goal, after, saving: savingOf(goal, goal.before.cost, after.cost) / after.used.size }];
    });
    const [first] = helped.sort((a, b) => b.saving - a.saving);
    if (!first) return [];
    const verified = {
      before: first.goal.before.cost,
      after: first.after.cost,
      bytes: first.after.used.get(index.sql) ?? 0,
    };
    return [
      { index, goals: helped.map(({ goal }) => goal), saving: sum(helped.map(({ saving }) => saving)), verified },
    ];
  });
}

/** Without the planner's word: for each scan, the option that the plan makes the best case for. */
export function chooseByPlan(goals: readonly Goal[], isWanted: (index: IndexCandidate) => boolean): Advice[] {
  const claims = goals.flatMap((goal) => {
    const best = new Map<string, Goal["options"][number]>();
    for (const option of goal.options.filter(({ spares, indexes }) => spares && indexes.every(isWanted))) {
      const scan = `${option.indexes[0]?.table.root} ${option.share}`;
      if ((option.spares ?? 0) > (best.get(scan)?.spares ?? 0)) best.set(scan, option);
    }
    return [...best.values()].flatMap(({ indexes, share, spares = 0 }) =>
      share * spares < LEAST_CUT / 2
        ? []
        : indexes.map((index) => ({ index, goal, saving: (goal.weight * share * spares) / indexes.length })),
    );
  });
  // The widest first, so that it takes in the claims of those that it covers.
  claims.sort(
    (a, b) => b.index.keys.length - a.index.keys.length || Number(!!a.index.predicate) - Number(!!b.index.predicate),
  );
  const merged = new Map<IndexCandidate, typeof claims>();
  for (const claim of claims) {
    const index = [...merged.keys()].find((each) => isCovered(claim.index, [each])) ?? claim.index;
    merged.set(index, [...(merged.get(index) ?? []), claim]);
  }
  const advice = [...merged].map(([index, own]) => ({
    index,
    goals: [...new Set(own.sort((a, b) => b.saving - a.saving).map(({ goal }) => goal))],
    saving: sum(own.map(({ saving }) => saving)),
  }));
  return advice.filter(({ saving }) => saving >= LEAST_SAVING);
}
