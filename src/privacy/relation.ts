import type { Masking } from "./pseudonym.ts";
import type { Level } from "./rules.ts";

export interface ColumnPrivacy extends Masking {
  readonly name: string;
  readonly number: number;
  readonly level: Level;
  /** The name of its base type, or `enum` or `record`. */
  readonly type: string;
  /** The schema of the `=` that compares its real values. */
  readonly operatorSchema: string;
  readonly isGenerated: boolean;
  /** For some columns of catalogs: the condition without which it is null. */
  readonly shownIf?: string;
}

/** How reading a relation could tell of private values, other than by its columns. */
export type Hazard =
  /** Its rows come in an order that follows them. */
  | "order"
  /** An index-only scan would give that order. */
  | "indexOnlyScan"
  /** So would any index scan. */
  | "indexScan"
  /** They decide which partition a row is in. */
  | "partitions"
  /** It computes on them, so an error could quote one. */
  | "errors"
  /** They decide how often its plan's nodes run, or where a merge of sorted rows ends. */
  | "steps"
  /** It calls functions, which are followed for a view but can't be for the rows that a materialized view has kept. */
  | "calls"
  /** The memory and the pages that a plan uses depend on their sizes. */
  | "sizes"
  /** It is a catalog with rows left out, which a measured plan would count. */
  | "omissions"
  /** A verbose plan would name a hidden column. */
  | "names";

/** What the rules come to for a relation, with all that it inherits. */
export interface RelationPrivacy {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  /** As in pg_class.relkind. */
  readonly kind: string;
  readonly isHidden: boolean;
  /** Completes a sentence about why it can't be read at all. */
  readonly refusal?: string;
  /** It can't be read as it is. */
  readonly isPrivate: boolean;
  readonly columns: readonly ColumnPrivacy[];
  readonly primaryKey: readonly ColumnPrivacy[];
  /** It has a primary key, and no child table that could repeat one. */
  readonly isKeyUnique: boolean;
  /** For a view: the column is the same in all rows that are equal in `keys`. */
  readonly isDetermined?: (column: ColumnPrivacy, keys: readonly ColumnPrivacy[]) => boolean;
  readonly hazards: ReadonlySet<Hazard>;
  /** For a catalog: the condition that leaves out the rows about what is hidden. */
  readonly rowFilter?: string;
}

/** The planner would test a statement's conditions on its rows before they are sorted or left out, and one may fail. */
export const needsFence = ({ hazards, kind }: RelationPrivacy): boolean =>
  hazards.has("order") || (hazards.has("omissions") && kind === "v");

export const isMasked = ({ level }: ColumnPrivacy): boolean => level === "masked" || level === "lookup";
export const isAbsent = ({ level }: ColumnPrivacy): boolean => level === "hidden" || level === "withheld";
