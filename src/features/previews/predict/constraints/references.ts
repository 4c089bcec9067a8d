// Foreign keys: new rows need their parents, and parents that go must leave no child behind.
import { rowsOf } from "../../../../db/statement.ts";
import type { SqlErrorFields } from "../../../../protocol/errors.ts";
import { ident, literal } from "../../../../sql/quote.ts";
import type { ChangeLog } from "../../changes/change-log.ts";
import {
  type DeltaRow,
  differsIn,
  idOf,
  leaving,
  levelOf,
  newValue,
  oldValue,
  type TableDelta,
} from "../../changes/delta.ts";
import { attachedRows } from "../../queries/row-identity.ts";
import { allOf, bound, type Cell, compare, infix } from "../../queries/sql-text.ts";
import { type ForeignKeyInfo, ownRows } from "../../tables/table.ts";
import type { Edge } from "../cascades.ts";
import { AT_COMMIT, type ConstraintCheck, knows, listed, narrowed, newRows, rowsWithDeltas } from "./check.ts";

const cellsOf = (delta: TableDelta, row: DeltaRow, value: typeof oldValue, columns: readonly string[]): Cell[] =>
  columns.map((column) => value(delta, column)(row));

const keyText = (columns: readonly string[], cells: readonly Cell[]): string =>
  `Key (${columns.join(", ")})=(${listed(cells)})`;

function violation({ child, name }: ForeignKeyInfo, sqlstate: string, message: string, detail: string): SqlErrorFields {
  return { sqlstate, message, detail, schema: child.schema, table: child.name, constraint: name };
}

/** The rows that come to hold a key of `side`, new or changed. */
function arriving(outcome: readonly TableDelta[], side: ForeignKeyInfo["parent"]): TableDelta[] {
  const leaves = new Set<string | null>(side.leaves);
  return narrowed(outcome, (delta) => {
    const differs = differsIn(delta, side.columns);
    return (row) => leaves.has(row.into) && (differs(row) || row.into !== row.leaf);
  });
}

/** The delta's rows that have to find a parent through `key`. */
export function seeking(delta: TableDelta, key: ForeignKeyInfo): TableDelta | undefined {
  const { columns } = key.child;
  // A default may be the very key that has just gone, so it is looked up although it hasn't changed.
  const isReset =
    delta.operation === "update" &&
    delta.cascade?.via.includes(key.oid) &&
    Object.values(key.on).includes("set default");
  const [changed] = isReset ? [delta] : arriving([delta], key.child);
  if (!changed || !knows(delta, columns)) return undefined;
  return narrowed([changed], () => (row) => {
    const cells = cellsOf(delta, row, newValue, columns);
    return key.matchFull ? cells.some((cell) => cell !== null) : !cells.includes(null);
  })[0];
}

/** Undefined if a new parent's key is not known yet. */
export function parentCheck(
  children: TableDelta,
  key: ForeignKeyInfo,
  outcome: readonly TableDelta[],
): ConstraintCheck | undefined {
  const { parent, child, operators } = key;
  const newParents = arriving(outcome, parent);
  if (!newParents.every((delta) => knows(delta, parent.columns))) return undefined;
  const gone = outcome.flatMap((delta) => leaving(delta, key, parent.leaves).rows.map(idOf));
  const isParent = allOf(
    operators.map((each, at) => compare(`p.${ident(parent.columns[at] as string)}`, each, `c.afpsql_k${at}`)),
  );
  const statement = bound((bindings) => {
    const stays =
      gone.length > 0
        ? `and ${infix("pg_catalog.concat(p.tableoid, p.ctid)", "<>", `all(${bindings.array(gone)})`)}`
        : "";
    const isMissing = [
      `not exists (select from ${ownRows(parent)} p where ${isParent} ${stays} offset 0)`,
      ...(newParents.length > 0
        ? [`not exists (select from ${newRows(bindings, newParents, parent.columns)} p where ${isParent})`]
        : []),
    ];
    return `select pg_catalog.min(afpsql_n) as n from ${newRows(bindings, [children], child.columns, "afpsql_k")} c where ${allOf(isMissing)}`;
  });
  return {
    statement,
    judge(reply) {
      const n = rowsOf<{ n: number | null }>(reply)[0]?.n;
      if (!n) return undefined;
      const cells = cellsOf(children, children.rows[n - 1] as DeltaRow, newValue, child.columns);
      const message = `insert or update on table "${child.name}" violates foreign key constraint "${key.name}"`;
      const detail = cells.includes(null)
        ? "MATCH FULL does not allow mixing of null and nonnull key values."
        : `${keyText(child.columns, cells)} is not present in table "${parent.name}".`;
      const phase = key.deferred ? AT_COMMIT : 2 * levelOf(children) + 1;
      return { error: violation(key, "23503", message, detail), phase, row: n };
    },
  };
}

/** SQL for the name by which an effect knows the table. */
function rootName(oid: string): string {
  const table = `${literal(oid)}::pg_catalog.oid`;
  return `(select pg_catalog.concat(n.nspname, '.', r.relname) from pg_catalog.pg_class r, pg_catalog.pg_namespace n
    where ${infix("n.oid", "=", "r.relnamespace")} and ${infix("r.oid", "=", `coalesce(pg_catalog.pg_partition_root(${table})::pg_catalog.oid, ${table})`)})`;
}

/** For a key that says RESTRICT or NO ACTION. */
export function blockerCheck(
  edge: Edge,
  log: ChangeLog,
  outcome: readonly TableDelta[],
  major: number,
): ConstraintCheck | undefined {
  const { key, action } = edge;
  const { parent, child } = key;
  // NO ACTION is content when another row takes the key over.
  const heirs = action === "no action" ? rowsWithDeltas(arriving(outcome, parent)) : [];
  const takenOver = new Set(
    heirs.map(({ delta, row }) => JSON.stringify(cellsOf(delta, row, newValue, parent.columns))),
  );
  const [parents] = narrowed([edge.parents], (delta) => (row) => {
    return !takenOver.has(JSON.stringify(cellsOf(delta, row, oldValue, parent.columns)));
  });
  if (!parents) return undefined;
  const isDeferred = key.deferred && action === "no action";
  /** How many levels after its parent a child is deleted or pointed elsewhere. */
  const lagOf = (id: string): number => {
    const freeing = log.history(id).find(({ delta, row }) => differsIn(delta, child.columns)(row));
    return !freeing ? Infinity : isDeferred ? 0 : levelOf(freeing.delta) - levelOf(parents);
  };
  const leaves = new Set<string | null>(child.leaves);
  const freed = [...log.earlier, ...log.deltas]
    .flatMap(({ rows }) => rows.filter(({ leaf }) => leaves.has(leaf)).map(idOf))
    .filter((id) => lagOf(id) <= 1);
  const id = "pg_catalog.concat(c.tableoid, c.ctid)";
  const statement = bound(
    (bindings) => `select p.afpsql_n as n, ${id} as id, ${rootName(child.oid)} as table,
        pg_catalog.count(*) filter (where ${infix(id, "<>", `all(${bindings.array(freed)})`)}) over () as count
      from ${attachedRows(bindings, parents, key)} order by 1 limit ${log.size + 1}`,
  );
  return {
    statement,
    judge(reply) {
      const children = rowsOf<{ n: number; id: string; table: string; count: number }>(reply);
      // A child that goes in the very next level races with this check; one that goes later is too late.
      const certain = children.find(({ id }) => lagOf(id) > 1);
      const found = certain ?? children.find(({ id }) => lagOf(id) === 1);
      if (!found) return undefined;
      const values = keyText(
        parent.columns,
        cellsOf(parents, parents.rows[found.n - 1] as DeltaRow, oldValue, parent.columns),
      );
      const [sqlstate, what, still] =
        action === "restrict" && major >= 18 ? ["23001", "RESTRICT setting of ", ""] : ["23503", "", "still "];
      const message = `update or delete on table "${parent.name}" violates ${what}foreign key constraint "${key.name}" on table "${child.name}"`;
      const error = violation(key, sqlstate, message, `${values} is ${still}referenced from table "${child.name}".`);
      const blocker = certain && {
        table: certain.table,
        columns: child.columns,
        constraint: key.name,
        row_count: certain.count,
      };
      return {
        error,
        blocker,
        phase: isDeferred ? AT_COMMIT : 2 * levelOf(parents) + 1,
        row: found.n,
        byOrder: !certain,
      };
    },
  };
}
