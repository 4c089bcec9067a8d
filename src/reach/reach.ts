// The relations, columns and functions that a statement reaches, each with the path to it.
import type { CatalogRow, KeySet, SeenCatalog } from "./catalog.ts";
import type { SettingMention } from "./mention-kinds.ts";
import type { Routine } from "./rows.ts";

/**
 * How far the server takes a piece of SQL. Parsing runs the checks of domains, and planning also runs functions that are
 * not volatile.
 */
export type Stage = "parse" | "plan" | "run";

/** One step of a path, such as `view public.v`. The statement itself is no step. */
export interface Hop {
  readonly label: string;
  readonly from?: Hop;
  /** Set where the step is a function. */
  readonly routine?: Routine;
}

export interface Reached {
  readonly from?: Hop;
  readonly stage: Stage;
}

export interface ReachedCall extends Reached {
  readonly name: string;
  readonly literals: readonly (string | undefined)[];
  /** The user's functions that the name may mean. It may mean a built-in too. */
  readonly routines: readonly Routine[];
}

export interface Reach {
  /** Plain tables that the statement itself names, and all columns, are listed only by a thorough search. */
  readonly relations: (Reached & { readonly oid: number; readonly columns: readonly CatalogRow<"column">[] })[];
  /** Relations that are named as PostgreSQL's own or the gate's. */
  readonly catalogs: (Reached & { readonly name: string })[];
  readonly functions: (Hop & Reached & { readonly routine: Routine })[];
  readonly calls: ReachedCall[];
  /** The first word of each statement in a function's body. */
  readonly commands: (Reached & { readonly word: string })[];
  readonly settings: (Reached & SettingMention)[];
  /** It may run SQL that can't be read here: built at run time, or another server's. */
  runsUnreadSql: boolean;
  /** Definitions that this transaction can't see as they now are. */
  readonly outdated: string[];
  /** All of the catalog that the above rests on. */
  readonly keys: KeySet;
}

export interface Search {
  readonly catalog: SeenCatalog;
  /** Functions whose bodies are not followed. */
  readonly stopsAt: (routine: Routine) => boolean;
  /** Reads every relation's columns, to rule out the casts, operators and domains of types that play no part. */
  readonly isThorough: boolean;
  /** The transaction's snapshot may be older than the catalog. */
  readonly hasSnapshot: boolean;
}
