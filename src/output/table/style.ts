import type { Json } from "../../protocol/json.ts";
import type { Palette } from "../terminal.ts";

export interface Style {
  readonly colour: boolean;
  readonly paint: Palette;
  readonly layouts: readonly MemberLayout[];
}

export type Members = { readonly [name: string]: Json };

/** Gives the lines for some members of a record, by name. It is asked of every record, however deep in a frame. */
export type MemberLayout = (record: Members, style: Style) => ReadonlyMap<string, string[]> | undefined;
