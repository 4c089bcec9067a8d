// What an apply needs of a preview.
import type { TextParam } from "../../db/statement.ts";
import type { Warning } from "../../protocol/effect.ts";
import type { ShownBatch } from "./apply/shown.ts";
import type { AnyBatch, Batch } from "./batch.ts";
import { type Link, overlaps, type Relation, type Side, type Table } from "./catalog/table.ts";
import { columnsSetBy, triggersOf } from "./catalog/triggers.ts";
import { interferenceWith, isPredictable } from "./interference.ts";
import type { Ledger } from "./ledger.ts";
import type { Attachment } from "./reach.ts";
import type { Recheck } from "./recheck/recheck.ts";
import type { Server } from "./server.ts";
import type { Settings } from "./settings.ts";
import type { Cell } from "./sql-text.ts";

/** How many child rows referred to a batch's rows through a foreign key that acts on them. */
export interface Pinned {
  readonly batch: number;
  readonly link: Link;
  /** The partitions that the key covers. */
  readonly leaves: readonly string[];
  readonly count: number;
}

export interface Plan {
  /** The statement as it was given. An undo has none. */
  readonly statement?: {
    readonly sql: string;
    readonly params: readonly TextParam[];
    readonly paramTypes: readonly number[];
    /** Those of the preview's session, which give the text its meaning. */
    readonly settings: Settings;
    /** A read with the same parameters that gives the `count` of its rows. Without one, only a rehearsal bounds them. */
    readonly rowCountSql?: string;
  };
  /** How it is applied: by writing its rows, by running its statement, or by the steps of an undo under triggers. */
  readonly method: "rows" | "statement" | "restore";
  /** Every row that a rehearsal wrote, triggers' rows included, if that was not as predicted. */
  readonly rehearsed?: readonly ShownBatch[];
  /** For an undo: the rows that triggers only appended to each table, by the values of their identity columns. */
  readonly appended?: readonly { readonly oid: string; readonly identities: readonly (readonly Cell[])[] }[];
  /** For each batch, the columns that triggers are taken to stamp. */
  readonly stamps: readonly (readonly string[])[];
  /** Absent if the statement read nothing but the rows that it writes. */
  readonly recheck?: Recheck;
  readonly server: Server;
  /** Those without `reach` are written. The rest are pinned, and PostgreSQL's own cascades change them. */
  readonly batches: readonly AnyBatch[];
  readonly attached: readonly Pinned[];
  /** No trigger or rule can make the write differ from the preview. */
  readonly predictable: boolean;
  /** A rule replaces the write. */
  readonly rewritten: boolean;
  /** The rows must be written in the order in which they are listed. */
  readonly ordered: boolean;
  /** Whether every constraint was checked, and those that weren't because they cover a deferred value. */
  readonly checked: boolean;
  readonly uncheckedConstraints: readonly string[];
}

export const firesTriggers = ({ predictable, stamps }: Plan): boolean =>
  !predictable || stamps.some((columns) => columns.length > 0);

export function relationOf(table: Table): Relation {
  const { oid, schema, name, partitioned, inherited, shape, root, columns, key } = table;
  const stamps = triggersOf(table, "update", []).filter(({ onlyStamps, selective }) => onlyStamps && !selective);
  return {
    ...{ oid, schema, name, partitioned, inherited, shape, root },
    stamped: columnsSetBy(stamps),
    columns: columns.map(({ name, plain, generated, sequence }) => ({ name, plain, generated, sequence })),
    key: key.map(({ column, operator }) => ({ column, operator })),
  };
}

const sideOf = ({ oid, schema, name, partitioned, columns }: Side): Side => ({
  oid,
  schema,
  name,
  partitioned,
  columns,
});

function constraintsOnDeferred({ table, deferred }: Batch): string[] {
  const keys = table.foreignKeys.map(({ name, child }) => ({ name, columns: child.columns }));
  const all = [...table.members.flatMap(({ indexes }) => indexes), ...keys];
  return all.filter(({ columns }) => overlaps(columns, deferred)).map(({ name }) => name);
}

export function planOf(
  server: Server,
  ledger: Ledger,
  attachments: readonly Attachment[],
  doubts: readonly Warning[],
): Plan {
  const { batches } = ledger;
  const interference = interferenceWith(batches);
  const own = batches.filter(({ reach }) => !reach);
  return {
    server,
    method: interferenceWith(own).rules.length > 0 ? "statement" : "rows",
    stamps: batches.map((batch) =>
      columnsSetBy(interferenceWith([batch]).triggers.filter(({ onlyStamps }) => onlyStamps)),
    ),
    batches: batches.map((batch) => ({ ...batch, table: relationOf(batch.table) })),
    attached: attachments.map(({ batch, key, children }) => ({
      batch: batches.indexOf(batch),
      link: { name: key.name, operators: key.operators, child: sideOf(key.child), parent: sideOf(key.parent) },
      leaves: key.parent.leaves,
      count: children.rows.length,
    })),
    predictable: isPredictable(interference),
    rewritten: interference.rules.some(({ instead }) => instead),
    ordered: doubts.some(({ code }) => code === "row_order"),
    checked: doubts.length === 0 && !batches.some(({ table }) => table.secured || table.routed),
    uncheckedConstraints: batches.flatMap(constraintsOnDeferred),
  };
}
