// What an apply needs of a preview.
import type { TextParam } from "../../../db/statement.ts";
import { type Effect, OPERATIONS, type Warning } from "../../../protocol/effect.ts";
import type { Attachment } from "../predict/cascades.ts";
import type { SourceServer } from "../queries/server.ts";
import type { SessionSettings } from "../queries/settings.ts";
import type { Cell } from "../queries/sql-text.ts";
import {
  columnNames,
  mayBeUnreadable,
  overlaps,
  type Relation,
  type Side,
  type StoredForeignKey,
  type TableInfo,
} from "../tables/table.ts";
import { columnsSetBy, triggersOf } from "../tables/triggers.ts";
import type { ChangeLog } from "./change-log.ts";
import type { AnyDelta, ShownDelta, TableDelta } from "./delta.ts";
import { isPredictable, sideEffectsOf } from "./side-effects.ts";

/** How many child rows referred to a delta's rows through a foreign key that acts on them. */
export interface Pinned {
  readonly delta: number;
  readonly link: StoredForeignKey;
  /** The partitions that the key covers. */
  readonly leaves: readonly string[];
  readonly count: number;
}

/** A read that gives nothing of use, or else ends the transaction with `state_changed`. */
export interface Recheck {
  readonly sql: string;
  readonly params: readonly TextParam[];
  readonly paramTypes: readonly number[];
}

/** A write as its statement names it. */
export interface NamedWrite extends Pick<Effect, "table" | "operation" | "columns"> {
  readonly isView: boolean;
}

export interface WritePlan {
  /** For several statements, the plan of each. The other fields then stand for all of them together. */
  readonly steps?: readonly WritePlan[];
  /** The statement as it was given. An undo has none. */
  readonly statement?: {
    readonly sql: string;
    readonly params: readonly TextParam[];
    readonly paramTypes: readonly number[];
    /** Those of the preview's session, which give the text its meaning. */
    readonly settings: SessionSettings;
    /** A read with the same parameters that gives the `count` of its rows. Without one, only a rehearsal bounds them. */
    readonly rowCountSql?: string;
    /** For the method "observed". */
    readonly writes?: readonly NamedWrite[];
  };
  /**
   * How it is applied: by writing its rows, by running its statement, or by the steps of an undo under triggers. An
   * "observed" one runs its statements too, but has no `deltas`, since only a rehearsal has seen its rows.
   */
  readonly method: "rows" | "statement" | "restore" | "observed";
  /** Every row that a rehearsal wrote, triggers' rows included, if that was not as predicted. */
  readonly rehearsed?: readonly ShownDelta[];
  /** For an undo: the rows that triggers only appended to each table, by the values of their identity columns. */
  readonly appended?: readonly { readonly oid: string; readonly identities: readonly (readonly Cell[])[] }[];
  /** For each delta, the columns that triggers are taken to stamp. */
  readonly stamps: readonly (readonly string[])[];
  /** Absent if the statement read nothing but the rows that it writes. */
  readonly recheck?: Recheck;
  readonly server: SourceServer;
  /** Those without `cascade` are written. The rest are pinned, and PostgreSQL's own cascades change them. */
  readonly deltas: readonly AnyDelta[];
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

export const planSteps = (plan: WritePlan): readonly WritePlan[] => plan.steps ?? [plan];

/** The steps have one method, and no row is in two of them. */
export function joinedPlan(steps: readonly WritePlan[]): WritePlan {
  const first = steps[0] as WritePlan;
  if (steps.length === 1) return first;
  const deltas = steps.flatMap((step) => step.deltas);
  return {
    ...first,
    steps,
    deltas,
    stamps: steps.flatMap(({ stamps }) => stamps),
    attached: steps.flatMap((step) =>
      step.attached.map((pinned) => ({ ...pinned, delta: deltas.indexOf(step.deltas[pinned.delta] as AnyDelta) })),
    ),
    predictable: steps.every(({ predictable }) => predictable),
    ordered: steps.some(({ ordered }) => ordered),
    checked: steps.every(({ checked }) => checked),
    uncheckedConstraints: steps.flatMap(({ uncheckedConstraints }) => uncheckedConstraints),
  };
}

export const firesTriggers = ({ predictable, stamps }: WritePlan): boolean =>
  !predictable || stamps.some((columns) => columns.length > 0);

const mayAlterRows = (table: TableInfo): boolean =>
  table.rules.length > 0 ||
  OPERATIONS.flatMap((operation) => triggersOf(table, operation, columnNames(table.columns))).some(
    ({ before, onlyStamps }) => before && !onlyStamps,
  );

export function relationOf(table: TableInfo): Relation {
  const { oid, schema, name, partitioned, inherited, shape, root, columns, key } = table;
  const stamps = triggersOf(table, "update", []).filter(({ onlyStamps, selective }) => onlyStamps && !selective);
  return {
    ...{ oid, schema, name, partitioned, inherited, shape, root },
    stamped: columnsSetBy(stamps),
    hidden: table.hidden ?? undefined,
    secured: table.secured || undefined,
    mayAlterRows: mayAlterRows(table) || undefined,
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

function constraintsOnDeferred({ table, deferred }: TableDelta): string[] {
  const keys = table.foreignKeys.map(({ name, child }) => ({ name, columns: child.columns }));
  const all = [...table.members.flatMap(({ indexes }) => indexes), ...keys];
  return all.filter(({ columns }) => overlaps(columns, deferred)).map(({ name }) => name);
}

export function writePlanOf(
  server: SourceServer,
  log: ChangeLog,
  attachments: readonly Attachment[],
  constraintWarnings: readonly Warning[],
): WritePlan {
  const { deltas } = log;
  const sideEffects = sideEffectsOf(deltas);
  const own = deltas.filter(({ cascade }) => !cascade);
  return {
    server,
    method: sideEffectsOf(own).rules.length > 0 ? "statement" : "rows",
    stamps: deltas.map((delta) => columnsSetBy(sideEffectsOf([delta]).triggers.filter(({ onlyStamps }) => onlyStamps))),
    deltas: deltas.map((delta) => ({ ...delta, table: relationOf(delta.table) })),
    attached: attachments.map(({ delta, key, children }) => ({
      delta: deltas.indexOf(delta),
      link: { name: key.name, operators: key.operators, child: sideOf(key.child), parent: sideOf(key.parent) },
      leaves: key.parent.leaves,
      count: children.rows.length,
    })),
    predictable: isPredictable(sideEffects),
    rewritten: sideEffects.rules.some(({ instead }) => instead),
    ordered: constraintWarnings.some(({ code }) => code === "row_order"),
    checked: constraintWarnings.length === 0 && !deltas.some(({ table }) => mayBeUnreadable(table) || table.routed),
    uncheckedConstraints: deltas.flatMap(constraintsOnDeferred),
  };
}
