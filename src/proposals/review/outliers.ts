// Finds the few values in a column that are unlike the rest, where nearly all of them differ.

import type { Json } from "../../protocol/json.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import { RawJson } from "../../protocol/raw-json.ts";

/** One column of one row. The side that an insert or a delete lacks is undefined. */
export interface ValueChange {
  readonly before: Json | undefined;
  readonly after: Json | undefined;
}

/** How many interquartile ranges from the middle half make an outlier: Tukey's outer fence. */
const FENCE = 3;
/** Texts of one kind still differ in length by this much. */
const LEAST_LENGTH_SPREAD = 3;
/** A text that lacks a trait is odd only if no more than this share of the others lack it. */
const RARE_SHARE = 0.05;

export const outcomeOf = ({ before, after }: ValueChange): Json | undefined => (after === undefined ? before : after);

export const numberOf = (value: Json | undefined): number =>
  typeof value === "number" || value instanceof RawJson ? Number(value.toString()) : Number.NaN;

export const timeOf = (value: Json | undefined): number =>
  typeof value === "string" && /^\d{4}-\d\d-\d\d/.test(value) ? Date.parse(value) : Number.NaN;

/** A number, or a date in days. NaN for any other value. */
export const magnitudeOf = (value: Json | undefined): number =>
  typeof value === "string" ? timeOf(value) / DAY_MS : numberOf(value);

const TRAITS: readonly ((text: string) => string)[] = [
  (text) => text.slice(0, 4).replace(/\d/g, "0"),
  (text) => text.slice(-4).replace(/\d/g, "0"),
  (text) => /(?:@|:\/\/)([^@/]*)/.exec(text)?.[1] ?? "",
  (text) => [...new Set(text.replace(/[A-Za-z\d]/g, ""))].sort().join(""),
];

/** How far each size lies outside the middle half, where 1 is the fence. */
function distances(sizes: readonly number[], leastSpread = 0): number[] {
  const sorted = Float64Array.from(sizes.filter(Number.isFinite)).sort();
  const [low = 0, high = 0] = [0.25, 0.75].map((share) => sorted[Math.floor(sorted.length * share)]);
  const fence = FENCE * Math.max(high - low, leastSpread, Number.EPSILON);
  return sizes.map((size) => Math.max(low - size, size - high, 0) / fence || 0);
}

/** 2 for each value that lacks what nearly all have, and otherwise 0. */
function rarities<T>(traits: readonly T[]): number[] {
  const counts = new Map<T, number>();
  for (const trait of traits) counts.set(trait, (counts.get(trait) ?? 0) + 1);
  const [usual] = [...counts].filter(([, count]) => count >= traits.length * (1 - RARE_SHARE));
  return traits.map((trait) => (usual && trait !== usual[0] ? 2 : 0));
}

/** The oddest first: by size, sign, length or form, or by how much the value changes. */
export function outliers<T extends ValueChange>(cells: readonly T[]): T[] {
  const values = cells.map(outcomeOf);
  const magnitudes = values.map(magnitudeOf);
  const texts = values.map((value, at) => (typeof value === "string" && Number.isNaN(magnitudes[at]) ? value : null));
  const lengths = texts.map((text) => text?.length ?? Number.NaN);
  const scores = [
    distances(magnitudes),
    distances(cells.map(({ before, after }) => magnitudeOf(after) - magnitudeOf(before))),
    distances(lengths, LEAST_LENGTH_SPREAD),
    rarities(magnitudes.map((magnitude) => magnitude < 0)),
    ...TRAITS.map((trait) => rarities(texts.map((text) => text && trait(text)))),
  ];
  return cells
    .map((cell, at) => ({ cell, score: Math.max(...scores.map((each) => each[at] ?? 0)) }))
    .filter(({ score }) => score > 1)
    .sort((one, other) => other.score - one.score)
    .map(({ cell }) => cell);
}
