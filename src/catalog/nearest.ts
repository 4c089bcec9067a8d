export interface Candidate {
  readonly name: string;
  /** How to write it in the statement. */
  readonly text: string;
  readonly schema?: string | null;
  /** True where the statement looked, false elsewhere in its reach, and null for what it would have to join. */
  readonly is_near: boolean | null;
}

const MOST_SUGGESTIONS = 5;
/** A name that starts with the other is shown beside one slip of the fingers. */
const ABBREVIATED = 2;
/** A name that holds the other elsewhere ranks behind every slip of the fingers. */
const CONTAINED = 4;
/** The very name, but in a relation that the statement doesn't use. */
const UNJOINED = 4.5;

const plain = (name: string): string => name.toLowerCase().replace(/[_\s]/g, "");
const wordsOf = (name: string): string[] => name.split(/[_-]|(?<=[a-z])(?=[A-Z])/).map(plain);
const singular = (name: string): string => name.replace(/ies$/, "y").replace(/(?<=s|x|ch|sh)es$|(?<!s)s$/, "");

/** The candidates that are close to a name, the closest first. */
export function nearest(name: string, candidates: readonly Candidate[], schema?: string): string[] {
  const scored = candidates.flatMap((candidate) => {
    const distance = candidate.is_near === null ? UNJOINED : distanceOf(name, candidate.name);
    return distance === undefined ? [] : [{ text: candidate.text, score: distance + detourTo(candidate, schema) }];
  });
  scored.sort((a, b) => a.score - b.score || a.text.length - b.text.length || (a.text < b.text ? -1 : 1));
  // Beside a near miss, a far one is noise.
  const least = scored[0]?.score ?? 0;
  const close = scored.filter(({ score }) => score < (least < 1 ? 1 : least + 1.5));
  return [...new Set(close.map(({ text }) => text))].slice(0, MOST_SUGGESTIONS);
}

/**
 * The one of some names that was meant, if any was. Their words are set apart, as a column's may not be, so `file` is no
 * part of `profile`.
 */
export function meantAmong(written: string, names: readonly string[]): string | undefined {
  const [wanted, words] = [plain(written), wordsOf(written).map(singular)];
  const isRelated = (name: string): boolean => {
    const real = plain(name);
    if (Math.abs(real.length - wanted.length) < 2 || real.startsWith(wanted)) return true;
    const isPart = real.includes(wanted) || wanted.includes(real);
    return !isPart || wordsOf(name).some((word) => words.includes(singular(word)));
  };
  return nearest(
    written,
    names.filter(isRelated).map((text) => ({ name: text, text, is_near: true })),
  )[0];
}

function detourTo(candidate: Candidate, namedSchema?: string): number {
  if (namedSchema !== undefined) return candidate.schema === namedSchema ? 0 : 0.75;
  return candidate.is_near ? 0 : 0.25;
}

function distanceOf(written: string, candidate: string): number | undefined {
  const [wanted, real] = [plain(written), plain(candidate)];
  if (wanted === real) return 0;
  if (singular(wanted) === singular(real)) return 0.5;
  const allowed = slipsAllowed(wanted, real);
  const gap = Math.abs(wanted.length - real.length);
  const edits = gap > allowed ? gap : editsBetween(wanted, real);
  if (edits <= allowed) return edits;
  const [short, long] = wanted.length < real.length ? [wanted, real] : [real, wanted];
  if (short.length > 2 && long.startsWith(short)) return ABBREVIATED + gap / 100;
  const isPart =
    short.length > 3 ? long.includes(short) : wordsOf(long === real ? candidate : written).at(-1) === short;
  return isPart ? CONTAINED + gap / 100 : undefined;
}

/** One edit turns a name of two letters into many others, and two turn `section` into `action`. */
function slipsAllowed(a: string, b: string): number {
  if (Math.min(a.length, b.length) < 3) return 0;
  return Math.min(Math.floor(Math.max(a.length, b.length) / 3), a[0] === b[0] ? 3 : 1);
}

/** Insertions, deletions, replacements and swaps of neighbours. */
function editsBetween(a: string, b: string): number {
  let [older, above]: [number[], number[]] = [[], Array.from({ length: b.length + 1 }, (_, index) => index)];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const replaced = (above[j - 1] as number) + Number(a[i - 1] !== b[j - 1]);
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const swapped = isSwap ? (older[j - 2] as number) + 1 : Infinity;
      row[j] = Math.min(replaced, swapped, (above[j] as number) + 1, (row[j - 1] as number) + 1);
    }
    [older, above] = [above, row];
  }
  return above[b.length] as number;
}
