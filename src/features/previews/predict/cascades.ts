// Follows ON DELETE and ON UPDATE actions outwards from a statement's own rows, one round trip for each level.
import type { Reply, Statement } from "../../../db/statement.ts";
import type { Veil } from "../../../privacy/veil.ts";
import type { Operation } from "../../../protocol/effect.ts";
import { Failure } from "../../../protocol/errors.ts";
import { advice, firstOf, flag } from "../../../protocol/hint.ts";
import type { ChangeLog } from "../changes/change-log.ts";
import { incoming } from "../changes/columns.ts";
import {
  type Change,
  countRows,
  type DeltaRow,
  differsIn,
  leaving,
  levelOf,
  newValue,
  oldValue,
  type TableDelta,
} from "../changes/delta.ts";
import { withoutHidden } from "../privacy/values.ts";
import { refersTo } from "../queries/row-identity.ts";
import { rowSet, rowSetColumns } from "../queries/row-set.ts";
import { Bindings, bound, shown } from "../queries/sql-text.ts";
import { hiddenRows, unsupported } from "../refusals.ts";
import type { Catalog } from "../tables/catalog.ts";
import {
  columnNames,
  columnOf,
  type ForeignKeyInfo,
  overlaps,
  ownRows,
  type ReferentialAction,
  readable,
} from "../tables/table.ts";
import { type Children, logCascade } from "./cascade-overlaps.ts";
import { Derivation } from "./derive/derivation.ts";
import { deriveDelete, deriveUpdate } from "./derive/existing.ts";
import { cast, defaultValue } from "./derive/values.ts";

/** Rows that give up their keys, and one foreign key that may refer to them. */
export interface Edge {
  /** The delta of which `parents` is a part. */
  readonly delta: TableDelta;
  readonly parents: TableDelta;
  readonly key: ForeignKeyInfo;
  readonly action: ForeignKeyInfo["on"]["delete"];
}

/** An edge that acts on its children, and those children. */
export interface Attachment extends Edge {
  readonly children: Children;
}

/** However low the cap on a statement's own rows, its cascades may reach this many. */
const MIN_CASCADE_ROWS = 100_000;

const actionOf = (key: ForeignKeyInfo, operation: Operation): Edge["action"] =>
  key.on[operation === "delete" ? "delete" : "update"];

export const changesChildren = (action: Edge["action"]): action is ReferentialAction =>
  action !== "restrict" && action !== "no action";

function keysAffectedBy({ table, operation, columns, deferred }: Change): ForeignKeyInfo[] {
  if (operation === "insert") return [];
  return incoming(table).filter(
    (key) => operation === "delete" || overlaps(key.parent.columns, [...columns, ...deferred]),
  );
}

/** The OIDs of the tables that these changes may cascade into. */
export function cascadeTargets(changes: readonly Change[]): string[] {
  return changes.flatMap((change) =>
    keysAffectedBy(change)
      .filter((key) => changesChildren(actionOf(key, change.operation)))
      .map(({ child }) => child.oid),
  );
}

export function edgesOf(delta: TableDelta): Edge[] {
  return keysAffectedBy(delta)
    .map((key) => ({
      delta,
      key,
      action: actionOf(key, delta.operation),
      parents: leaving(delta, key, key.parent.leaves),
    }))
    .filter(({ parents }) => parents.rows.length > 0);
}

/**
 * Adds to the change log every row that its rows reach. `major` is the server's version.
 * Hidden rows have a ceiling of their own, or a caller could count them by adding rows until a shared one is passed.
 */
export async function followCascades(
  catalog: Catalog,
  log: ChangeLog,
  maxRows: number,
  major: number,
  veil?: Veil,
): Promise<Attachment[]> {
  const attachments: Attachment[] = [];
  const limit = Math.max(maxRows, MIN_CASCADE_ROWS);
  const ceiling = countRows(log.deltas) + limit;
  for (let done = 0; done < log.deltas.length; ) {
    const frontier = log.deltas.slice(done);
    done = log.deltas.length;
    for (const delta of frontier) refuseUnfollowable(delta, major);
    const edges = frontier.flatMap(edgesOf).filter(({ action }) => changesChildren(action));
    if (edges.length === 0) break;

    const reads = edges.map((edge) => childrenOf(edge, catalog, ceiling + 1));
    const own = log.deltas.filter(({ cascade }) => !cascade);
    const rivals = edges.flatMap((edge) => movedOnto(edge, own));
    const changes = reads.flatMap(({ derivation }) => derivation.drafts.flatMap(({ variants }) => variants));
    const statements = [...reads.map(({ statement }) => statement), ...rivals];
    // A child's change is merged with what an earlier statement did to it, and then reaches as far as that did.
    const replies = await catalog.sendAndLoad(statements, cascadeTargets([...changes, ...log.earlier]));
    if (replies.slice(reads.length).some(({ rowCount }) => rowCount > 0)) {
      throw unsupported(
        "the statement points rows at keys that it also changes, so the cascade would change them again",
      );
    }
    reads.forEach(({ derivation, edge }, at) => {
      const found = derivation.read(replies[at] as Reply).deltas[0] as TableDelta;
      const follows = edge.action === "cascade" && found.operation === "update";
      const cascade = { action: edge.action as ReferentialAction, level: levelOf(edge.delta) + 1, via: [], follows };
      const children = { ...found, origin: undefined, cascade };
      attachments.push({ ...edge, children });
      logCascade(log, edge.key, children);
      const visible = veil && countRows(withoutHidden(veil, log.deltas));
      const sizes = visible === undefined ? [log.size] : [visible, countRows(log.deltas) - visible];
      if (Math.max(...sizes, found.rows.length) > ceiling) throw tooFar(edge, limit);
    });
  }
  return attachments;
}

function tooFar({ key }: Edge, limit: number): Failure {
  return new Failure("too_many_rows", `cascades reach more than ${limit} rows, the last in ${shown(key.child)}`, {
    hint: firstOf(
      advice`Narrow the statement, or raise ${flag("max_rows")} above that.`,
      "Check the WHERE clause. Only the operator can raise the limit.",
    ),
  });
}

function refuseUnfollowable(delta: TableDelta, major: number): void {
  const { table, operation, rows, deferred } = delta;
  const foreign = table.members.find(
    ({ kind, oid }) => kind === "f" && rows.some((row) => row.leaf === oid || row.into === oid),
  );
  if (foreign) throw unsupported(`${shown(foreign)} is a foreign table, whose rows can't be pinned`);
  const moved = operation === "update" ? rows.filter((row) => row.into && row.into !== row.leaf) : [];
  for (const { parent, name } of incoming(table)) {
    const leaves = (row: DeltaRow): boolean =>
      parent.leaves.includes(row.leaf as string) && (major < 15 || parent.oid !== table.oid);
    if (moved.some(leaves))
      throw unsupported(`a row that changes partition would count as deleted for the key ${name}`);
  }
  for (const { parent, temporal, name } of rows.length > 0 ? keysAffectedBy(delta) : []) {
    const isKnown = parent.columns.every(
      (column) => readable(table, columnNames(table.columns)).includes(column) && !deferred.includes(column),
    );
    if (temporal || !isKnown) throw unsupported(`the foreign key ${name} refers to values that a preview can't follow`);
  }
}

function childrenOf(
  edge: Edge,
  catalog: Catalog,
  limit: number,
): { edge: Edge; derivation: Derivation; statement: Statement } {
  const { parents, key, action } = edge;
  const table = catalog.get(key.child.oid);
  if (table.secured) throw hiddenRows(shown(table));
  if (!key.child.visible) throw unsupported(`the role can't read ${shown(table)}, into which the change cascades`);
  const isDelete = parents.operation === "delete";
  const bindings = new Bindings();
  const keys = rowSet(bindings, [
    ...rowSetColumns(parents, oldValue, key.parent.columns, "afpsql_old"),
    ...(isDelete ? [] : rowSetColumns(parents, newValue, key.parent.columns, "afpsql_new")),
  ]);
  const derivation = new Derivation();
  const match = { table, alias: "c", clauses: `${keys} p join ${ownRows(key.child)} c on ${refersTo(key)}` };
  if (isDelete && action === "cascade") deriveDelete(derivation, match);
  else {
    const columns = (isDelete && key.clears) || key.child.columns;
    deriveUpdate(derivation, match, (input) => {
      const values = columns.map((name, at): [string, string | undefined] => {
        const column = columnOf(table, name);
        const sql =
          action === "set default"
            ? defaultValue(column)
            : cast(action === "cascade" ? `p.afpsql_new${at}` : "null", column);
        return [name, sql && input(sql)];
      });
      return new Map(values);
    });
  }
  const select = derivation.select(limit);
  return { edge, derivation, statement: { ...select, ...bindings.statement(select.sql) } };
}

/** Looks for rows that `deltas` have just pointed at the keys being given up. The database shows none. */
export function movedOnto({ parents, key }: Edge, deltas: readonly TableDelta[]): Statement[] {
  return deltas.flatMap((delta) => {
    if (delta.operation === "delete") return [];
    const differs = differsIn(delta, key.child.columns);
    const rows = delta.rows.filter((row) => key.child.leaves.includes(row.into as string) && differs(row));
    if (rows.length === 0) return [];
    return bound(
      (
        bindings,
      ) => `select from ${rowSet(bindings, rowSetColumns(parents, oldValue, key.parent.columns, "afpsql_old"))} p
        join ${rowSet(bindings, rowSetColumns({ ...delta, rows }, newValue, key.child.columns))} c on ${refersTo(key)} limit 1`,
    );
  });
}
