// How one column is shown, from what its name, its kin and its definition each ask for.
import type { ColumnPrivacy } from "./relation.ts";
import { GAP, type OutputList } from "./rewrite/taint.ts";
import type { Level } from "./rules.ts";

export interface Treatment extends Pick<ColumnPrivacy, "level" | "salt"> {
  /** All of its values get one pseudonym. */
  readonly isBlank?: boolean;
}

export const CLEAR: Treatment = { level: "clear" };
const WITHHELD: Treatment = { level: "withheld" };
const BLANK: Treatment = { level: "masked", isBlank: true };
/** Where several hold for a column, the first of these stands. */
const PRECEDENCE: readonly Level[] = ["hidden", "lookup", "masked", "withheld", "clear"];
/** A caller who could mask a column of known values would otherwise learn their pseudonyms in every other. */
export const ADDED = "added";
const COMPUTED = "computed";

const rank = ({ level, salt }: Treatment): number => 2 * PRECEDENCE.indexOf(level) + Number(salt === ADDED);

export function strictest(treatments: readonly Treatment[]): Treatment {
  const best = treatments.reduce((best, each) => (rank(each) < rank(best) ? each : best), CLEAR);
  if (best.level !== "masked" && best.level !== "lookup") return best;
  const isWithheld = treatments.some(({ level }) => level === "withheld");
  const isTelling = isWithheld || treatments.some(({ isBlank }) => isBlank);
  const salts = new Set(treatments.flatMap(({ salt }) => (salt?.startsWith(COMPUTED) ? salt : [])));
  // Only the operator can ask for a lookup. The value may be a part of another, or a clear one, so its pseudonyms stay apart.
  if (best.level === "lookup") return isTelling || salts.size > 0 ? { ...best, salt: best.salt ?? COMPUTED } : best;
  // Even its nulls may tell of a value, and a caller's rule must uncover nothing.
  if (isWithheld && best.salt === ADDED) return WITHHELD;
  // A parent and its child may compute the column in different ways.
  return isTelling || salts.size > 1 ? BLANK : best;
}

/**
 * For a column that holds what an expression gives. It has pseudonyms of its own only if they show no equality that those
 * of its parts don't: 'x' || 'yz' equals 'xy' || 'z', and lower('X') equals lower('x'). No two values of a key are equal.
 */
export function computed(output: OutputList[number] | undefined, path: readonly string[], isKey = false): Treatment {
  if (!output || output === GAP) return WITHHELD;
  const { taint } = output;
  if (!taint) return CLEAR;
  if (taint.form === "secret") return taint.isHidden ? { level: "hidden" } : WITHHELD;
  if (taint.form === "value")
    return taint.family === "blank" ? BLANK : { level: taint.lookup ? "lookup" : "masked", salt: taint.salt };
  const isExact = isKey || (taint.isGroupable && !taint.hasSpellings);
  return isExact ? { level: "masked", salt: `${COMPUTED} ${JSON.stringify(path)}` } : BLANK;
}
