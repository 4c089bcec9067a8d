// What an expression holds of private values. One that holds none has no taint.
import type { Node } from "libpg-query";
import type { Family } from "../pseudonym.ts";
import { type ColumnPrivacy, isMasked, type RelationPrivacy } from "../relation.ts";

interface Origin {
  /** The column to name in a refusal. */
  readonly label: string;
}

/** One masked value, as it is stored. */
export interface MaskedValue extends Origin {
  readonly form: "value";
  readonly type: ColumnPrivacy["type"];
  readonly family: Family;
  readonly salt?: string;
  readonly lookup?: { readonly relation: RelationPrivacy; readonly column: ColumnPrivacy };
}

/** Text, a row, an array or JSON that is made with masked values. It can be shown, and built upon. */
interface Composite extends Origin {
  readonly form: "composite";
  /** Two are equal just when the real ones would be. */
  readonly isGroupable: boolean;
  /** It holds a value that has several spellings under one pseudonym, as 1.0 and 1.00 do. */
  readonly hasSpellings?: boolean;
  /** It is an array, in SQL or JSON, as long as the real one. */
  readonly isList?: boolean;
  readonly isJson?: boolean;
  readonly element?: Taint;
  readonly fields?: OutputList;
}

/** Only in a stored definition, which sees real values: one that must not come out in any form. */
interface Secret extends Origin {
  readonly form: "secret";
  readonly isHidden: boolean;
}

export type Taint = MaskedValue | Composite | Secret;

export interface Output {
  readonly name?: string;
  readonly taint?: Taint;
  /** The expression that gives it. */
  readonly node?: Node;
  /** The column that it is, where `*` gives it. */
  readonly field?: Output;
  /** It is the same in all rows of its query that are equal in these other outputs. */
  isDeterminedBy?(others: readonly Output[]): boolean;
  /** It copies a catalog's OID or name of something that isn't hidden. */
  readonly isListed?: boolean;
}

/** Any number of columns whose names are not known, as a function gives. None is private. */
export const GAP = "gap";
export type OutputList = readonly (Output | typeof GAP)[];

export const known = <T extends Output>(outputs: readonly (T | typeof GAP)[]): T[] =>
  outputs.filter((each) => each !== GAP);

export function taintOf(relation: RelationPrivacy, column: ColumnPrivacy): Taint | undefined {
  const { level, type, family, salt } = column;
  const label = `${relation.name}.${column.name}`;
  if (isMasked(column))
    return { form: "value", label, type, family, salt, lookup: level === "lookup" ? { relation, column } : undefined };
  return level === "clear" ? undefined : { form: "secret", label, isHidden: level === "hidden" };
}

export const isGroupable = (taint: Taint): boolean =>
  taint.form === "value" ? !/^(opaque|blank)$/.test(taint.family) : taint.form === "composite" && taint.isGroupable;

export const isArray = (taint: Taint | undefined): boolean => taint?.form === "value" && taint.type.startsWith("_");

/** JSON drops an array's bounds, and `char` may be padded to any length. */
export const hasSpellings = (taint: Taint): boolean =>
  taint.form === "value"
    ? /^(citext|numeric|float[48]|bpchar|_.*)$/.test(taint.type)
    : taint.form === "composite" && taint.hasSpellings === true;

/** Their pseudonyms are equal just when they are. Next to `char`, a `varchar` loses its trailing spaces. */
export const areAlike = (one: Taint | undefined, other: Taint | undefined): boolean =>
  one?.form === "value" &&
  other?.form === "value" &&
  one.family === other.family &&
  one.salt === other.salt &&
  [one.type, other.type].sort().join() !== "bpchar,varchar";

/** Of something that is built from these parts. */
export function composed(parts: readonly (Taint | undefined)[], more?: Partial<Composite>): Taint | undefined {
  const tainted = parts.filter((part) => part !== undefined);
  const secrets = tainted.filter((part) => part.form === "secret");
  if (secrets.length > 0) return secrets.find(({ isHidden }) => isHidden) ?? secrets[0];
  return (
    tainted[0] && {
      form: "composite",
      label: tainted[0].label,
      isGroupable: tainted.every(isGroupable),
      hasSpellings: tainted.some(hasSpellings),
      ...more,
    }
  );
}

/** What holds of each private one of these holds of a choice among them, and of their concatenation. */
export function sharedBy(parts: readonly (Taint | undefined)[]): Partial<Composite> {
  const all = (flag: "isList" | "isJson"): boolean =>
    parts.every((part) => !part || (part.form === "composite" && part[flag] === true));
  return { isList: all("isList"), isJson: all("isJson") };
}

/** Of the same as text or JSON, in which the spellings of one value differ. */
export const spelt = (taint: Taint | undefined): Taint | undefined =>
  taint?.form === "composite" && taint.hasSpellings ? { ...taint, isGroupable: false } : taint;

export const rowOf = (fields: OutputList): Taint | undefined =>
  composed(
    known(fields).map(({ taint }) => taint),
    { fields },
  );
