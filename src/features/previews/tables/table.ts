// What the catalog says about a table, as tables.sql returns it. OIDs are kept as text.
import type { Operation } from "../../../protocol/effect.ts";
import { qualified } from "../../../sql/quote.ts";
import { type Name, shown } from "../queries/sql-text.ts";
import type { DefaultTraits } from "./default-traits.ts";

/** A column as a proposal stores it: names only, with nothing that could be run. */
export interface StoredColumn {
  readonly name: string;
  /** The type without its domain, length or precision, to which any of the column's values can be cast unharmed. */
  readonly plain: Name;
  readonly generated: boolean;
  /** The OID of the sequence whose next value is the default. */
  readonly sequence?: string | null;
}

interface TableRef extends Name {
  readonly oid: string;
  readonly partitioned: boolean;
}

/** A table as a proposal stores it. */
export interface Relation extends TableRef {
  /** It has children by plain inheritance, so a key may occur once in each. */
  readonly inherited: boolean;
  readonly columns: readonly StoredColumn[];
  /** The primary key, or else a unique key without nulls. Empty if there is neither. */
  readonly key: readonly { readonly column: string; readonly operator: Name }[];
  /** A digest of the definition, from shape.sql. */
  readonly shape: string;
  /** The columns that a trigger stamps at every update. */
  readonly stamped?: readonly string[];
  /** For a partition, the table at the top of its tree. */
  readonly root?: Name | null;
  /** Set if the role may not read the table as a whole, nor therefore its row versions: the columns that it can't read. */
  readonly hidden?: readonly string[] | null;
  /** Row-level security applies to the role. */
  readonly secured?: boolean;
  /** A trigger or rule may store other values than were written. */
  readonly mayAlterRows?: boolean;
}

export interface Typed extends StoredColumn {
  readonly type: string;
  /** The plain type of an array's elements. */
  readonly element: Name | null;
  /** The type modifier of a string type, to which an explicit cast would cut a value. */
  readonly limit: number | null;
  readonly fields?: readonly Typed[] | null;
}

export interface TableColumn extends Typed, DefaultTraits {
  readonly collation: string | null;
  /** The default, or the expression of a generated column. */
  readonly expression: string | null;
  /** The columns that `expression` reads. */
  readonly reads: readonly string[];
  /** The functions that the default calls, less PostgreSQL's own unless they are volatile. */
  readonly calls: readonly { readonly name: string; readonly mayWrite: boolean }[];
  readonly identity: boolean;
}

interface CheckConstraint {
  readonly name: string;
  readonly expression: string;
  readonly columns: readonly string[];
  readonly validated: boolean;
}

/** A unique index or an exclusion constraint: two rows conflict when every term compares true. */
export interface Index {
  readonly name: string;
  readonly terms: readonly {
    readonly expression: string;
    readonly column: string | null;
    readonly collation: string | null;
    readonly operator: Name;
  }[];
  readonly predicate: string | null;
  readonly columns: readonly string[];
  readonly exclusion: boolean;
  readonly nullsNotDistinct: boolean;
  readonly immediate: boolean;
  readonly valid: boolean;
}

/** The table itself, or one of its partitions or children. */
export interface MemberTable extends Name {
  readonly oid: string;
  readonly kind: string;
  readonly bound: string | null;
  readonly notNull: readonly string[];
  readonly checks: readonly CheckConstraint[];
  readonly indexes: readonly Index[];
  /** The columns that a child by inheritance adds to the table's. */
  readonly ownColumns: readonly string[];
  /** The role can read all of it by its own name. */
  readonly readable: boolean;
}

export interface Side extends TableRef {
  readonly columns: readonly string[];
}

/** A foreign key as a proposal stores it. */
export interface StoredForeignKey {
  readonly name: string;
  readonly child: Side;
  readonly parent: Side;
  /** Each takes the parent's column on its left. */
  readonly operators: readonly Name[];
}

interface KeySide extends Side {
  /** The tables whose rows count as this side's: itself and its partitions. */
  readonly leaves: readonly string[];
  /** The role can read all of its rows. */
  readonly visible: boolean;
  /** The triggers that enforce the key on writes to this side aren't disabled. */
  readonly enforced: boolean;
}

export type ReferentialAction = "cascade" | "set null" | "set default";

export interface ForeignKeyInfo extends StoredForeignKey {
  readonly oid: string;
  readonly child: KeySide;
  readonly parent: KeySide;
  readonly on: Readonly<Record<"update" | "delete", ReferentialAction | "restrict" | "no action">>;
  /** The columns that ON DELETE SET NULL or SET DEFAULT names, if not all. */
  readonly clears: readonly string[] | null;
  readonly matchFull: boolean;
  readonly deferred: boolean;
  readonly temporal: boolean;
}

export interface TriggerInfo {
  readonly name: string;
  readonly member: string;
  readonly before: boolean;
  readonly perRow: boolean;
  readonly operations: readonly Operation[];
  /** The list of UPDATE OF. */
  readonly columns: readonly string[];
  /** Its WHEN tests particular columns. */
  readonly selective: boolean;
  /** The symbol of its function, if that is compiled. */
  readonly symbol: string | null;
  readonly firstArgument: string;
  /** Its WHEN calls a function of the database's own, or one of those has the name of a clock function. */
  readonly mayCallOthers: boolean;
  /** Its function is SECURITY DEFINER, and has an owner whose rights the role lacks. */
  readonly runsAsOther: boolean;
  /** The body of a row trigger's PL/pgSQL function. */
  readonly source: string | null;
}

export interface InsertPolicy {
  readonly name: string;
  readonly isPermissive: boolean;
  readonly expression: string;
  /** The columns that it reads, with "*" for the row as one value. */
  readonly columns: readonly string[];
}

export interface TableInfo extends Relation {
  readonly kind: string;
  /** Null unless the table is `secured` and the role may insert into it. */
  readonly insertPolicies: readonly InsertPolicy[] | null;
  /** It has children by inheritance and has never stored a row, as when an extension sends its rows to them. */
  readonly routed: boolean;
  readonly columns: readonly TableColumn[];
  readonly partitionColumns: readonly string[];
  readonly members: readonly MemberTable[];
  /** Both those that refer to the table and its own, in the order in which PostgreSQL checks them. */
  readonly foreignKeys: readonly ForeignKeyInfo[];
  readonly triggers: readonly TriggerInfo[];
  readonly rules: readonly { readonly name: string; readonly operation: Operation; readonly instead: boolean }[];
}

/** The name by which an effect and a policy know a table. */
export const reportedName = (table: Relation): string => shown(table.root ?? table);

export const overlaps = (some: readonly string[], others: readonly string[]): boolean =>
  some.some((name) => others.includes(name));

export const columnNames = (columns: readonly { readonly name: string }[]): string[] => columns.map(({ name }) => name);

export function columnOf<C extends StoredColumn>(table: { readonly columns: readonly C[] }, name: string): C {
  return table.columns.find((column) => column.name === name) as C;
}

/** Those of the columns that the role can read. */
export const readable = ({ hidden }: Relation, names: readonly string[]): string[] =>
  names.filter((name) => !hidden?.includes(name));

export const mayBeUnreadable = ({ hidden, secured }: Relation): boolean => Boolean(hidden || secured);

export function memberOf(table: TableInfo, oid: string): MemberTable | undefined {
  return table.members.find((member) => member.oid === oid);
}

/** The columns that tell a row from others: its key, or all that there are. */
export function identityColumns(table: Relation): string[] {
  return table.key.length > 0 ? table.key.map(({ column }) => column) : columnNames(table.columns);
}

/** The rows that a foreign key sees, which leaves out children by inheritance. */
export const ownRows = (source: TableRef): string => `${source.partitioned ? "" : "only "}${qualified(source)}`;
