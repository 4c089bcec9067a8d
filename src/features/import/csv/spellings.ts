// What the readers of numbers and dates have in common.
import type { Hint } from "../../../protocol/hint.ts";

/** For each convention under which the text is valid, the value as PostgreSQL is to get it. */
export type Readings = Readonly<Record<string, string | undefined>>;

export class Unreadable {
  constructor(
    readonly reason: string,
    readonly hint?: Hint,
  ) {}
}

/** A string is the value under any convention. */
export type Spelt = string | Readings | Unreadable;
