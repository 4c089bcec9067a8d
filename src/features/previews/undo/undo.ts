// Previews the write that restores what an apply changed.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import type { Effect, Warning } from "../../../protocol/effect.ts";
import { type Failure, SqlError } from "../../../protocol/errors.ts";
import { ident } from "../../../sql/quote.ts";
import type { Applied } from "../apply/record.ts";
import { ChangeLog } from "../changes/change-log.ts";
import { changeOf } from "../changes/columns.ts";
import { byOwnTable, type Change, countRows, type DeltaRow, idOf, type TableDelta } from "../changes/delta.ts";
import { notRestored } from "../changes/effect.ts";
import { firesTriggers } from "../changes/write-plan.ts";
import { type Assessment, assess, inSnapshot, ofDerivedSql, type Reading } from "../predict/assess.ts";
import { cascadeTargets, followCascades } from "../predict/cascades.ts";
import { ALL_ROWS, allRowsOf } from "../predict/derive/derivation.ts";
import { allRows, digestOf, matchesRow, versionOf } from "../queries/row-identity.ts";
import { builtIn, type RowSetColumn, rowSet } from "../queries/row-set.ts";
import { adopting, BEGIN_READING, printingAs, type SourceServer } from "../queries/server.ts";
import { bound, type Cell, cellArray, shown } from "../queries/sql-text.ts";
import { cannotUndo, decodeRaised, hiddenRows, stateChanged, unsupported } from "../refusals.ts";
import { Catalog, tablesStatement } from "../tables/catalog.ts";
import { columnNames, columnOf, identityColumns, reportedName, type TableInfo } from "../tables/table.ts";
import { columnsSetBy, triggersOf } from "../tables/triggers.ts";
import { isOnlyAppended, lostRows } from "../verify/actual-effect.ts";
import { dependentRows, isAppended, mayReferTo } from "./appended.ts";

/** What a receipt holds for its undo. */
export interface Undoable {
  readonly server: SourceServer;
  readonly xid: string;
  readonly changes: readonly Applied[];
  readonly effect: Effect;
}

const changedSince = (what: string): Failure =>
  stateChanged(what).with({ hint: "Nothing was written. Preview a write that takes the later changes into account." });

type Found = [n: number, leaf: string, ctid: string, version: string, before: Cell[]];

export async function previewUndo(applied: Undoable, sameDatabase: Statement, how: Reading): Promise<Assessment> {
  const loss = lostRows(applied.effect);
  if (loss) throw cannotUndo(loss);
  const recorded = applied.changes.filter(({ rows }) => rows.length > 0);
  const appended = recorded.filter((change) => isAppended(change, applied.effect));
  const changes = recorded.filter((change) => !appended.includes(change)).flatMap(byOwnTable);
  if (changes.length === 0) throw unsupported("the receipt records no changed row, so there is nothing to restore");
  return inSnapshot(how, async (unit) => {
    const catalog = new Catalog(unit);
    const oids = [...changes, ...appended].map(({ table }) => table.oid);
    const [, , , begun, tables] = await unit
      .send([sameDatabase, adopting(applied.server), printingAs(applied.server), BEGIN_READING, tablesStatement(oids)])
      .catch((error) => Promise.reject(decodeRaised(error)));
    const server = rowsOf<SourceServer>(begun)[0] as SourceServer;
    catalog.take(tables);
    try {
      const steps = changes.map((change) => stepOf(change, tableOf(change, catalog), applied.xid));
      if (applied.effect.complete === undefined) refuseUnrecorded(steps, applied.effect);
      const seedings = mayReferTo(steps, appended, catalog).map(([change, table]) =>
        stepOf(change, table, applied.xid),
      );
      const lookups = [...steps, ...seedings].flatMap(({ lookup }) => lookup ?? []);
      const reached = cascadeTargets([...steps, ...seedings].map(({ inverse }) => inverse));
      const replies = await catalog.sendAndLoad(lookups, reached);
      const deltas = steps.map((step) => inverseDelta(step, step.lookup && replies.shift()));
      const present = seedings.map(({ inverse }) => ({ ...inverse, rows: [...foundRows(replies.shift()).values()] }));
      const seeded = dependentRows(deltas, present);

      const followers = deltas.filter((_, at) => changes[at]?.cascade?.follows);
      const own = [...deltas.filter((delta) => !followers.includes(delta)), ...seeded];
      const hasMain = own.some(({ origin }) => origin === 0);
      const log = new ChangeLog(
        own.map((delta, at) => ({ ...delta, origin: (hasMain ? delta.origin === 0 : at === 0) ? 0 : 1 })),
      );
      const attachments = await followCascades(catalog, log, countRows(followers), server.major);
      refuseOthers(log, followers, present);
      const warnings = [...leftBehind(applied.effect, seeded), ...steps.flatMap(losses)];
      const operation = operationOf(log);
      const assessed = await assess(
        catalog,
        { server, operation, log, attachments, probes: [], warnings },
        how.numbers,
      );
      return firesTriggers(assessed.plan) || !assessed.effect.complete ? inSteps(assessed, appended) : assessed;
    } catch (error) {
      if (!(error instanceof SqlError && error.fields.sqlstate.startsWith("23"))) throw ofDerivedSql(error);
      const { sqlstate, message, detail } = error.fields;
      throw changedSince(`the rows can't be restored as things are now: ${message}`).with({ sqlstate, detail });
    }
  });
}

/** Under triggers and rules, the rows are what the apply must end with, by whatever writes that takes. */
function inSteps({ effect, detail, plan }: Assessment, appended: readonly Applied[]): Assessment {
  const rows = appended.map(({ table, rows }) => ({
    oid: table.oid,
    identities: rows.map(({ identity }) => identity),
  }));
  return { effect: { ...effect, complete: false }, detail, plan: { ...plan, method: "restore", appended: rows } };
}

/** A receipt of 0.7 holds only the predicted rows, whatever triggers and rules made of them or wrote elsewhere. */
function refuseUnrecorded(steps: readonly Step[], { warnings }: Effect): void {
  const hasOpaqueTrigger = ({ change: { operation, written }, inverse: { table } }: Step): boolean =>
    triggersOf(table, operation, written).some(({ onlyStamps }) => !onlyStamps);
  const lacksColumns = ({ change, inverse }: Step): boolean => change.table.inherited && inverse.deferred.length > 0;
  if (steps.some(lacksColumns))
    throw cannotUndo("the receipt is from afpsql 0.7, which didn't keep a child table's own columns");
  const codes = warnings.map(({ code }) => code);
  if (codes.includes("rule") || (codes.includes("trigger") && steps.some(hasOpaqueTrigger))) {
    throw cannotUndo("the receipt is from afpsql 0.7, which didn't record what triggers and rules wrote");
  }
}

function tableOf(change: Applied, catalog: Catalog): TableInfo {
  const table = catalog.find(change.table.oid);
  // The receipt has no type for the columns that a child by inheritance adds.
  const isIntact = (name: string): boolean => {
    const [then, now] = [change.table, table].map((each) => each?.columns.find((column) => column.name === name));
    return now !== undefined && now.plain.name === (then ?? now).plain.name;
  };
  const hasSameKey =
    change.operation === "delete" || (table && identityColumns(table).join() === identityColumns(change.table).join());
  if (!table || !hasSameKey || !change.kept.every(isIntact)) {
    throw changedSince(`${shown(change.table)} was altered or dropped after the apply`);
  }
  if (table.secured && change.operation !== "delete") throw hiddenRows(shown(table));
  return table;
}

interface Step {
  readonly change: Applied;
  readonly inverse: Change;
  /** Finds the rows that the apply left, for as long as they hold what it left. */
  readonly lookup?: Statement;
}

function stepOf(change: Applied, table: TableInfo, xid: string): Step {
  const stored = (names: readonly string[]): string[] => names.filter((name) => !columnOf(table, name).generated);
  if (change.operation === "delete") {
    const added = stored(columnNames(table.columns)).filter((name) => !change.kept.includes(name));
    return { change, inverse: changeOf(table, "insert", stored(change.kept), added) };
  }
  // A trigger may have changed any of the kept columns, so all are compared.
  const inverse =
    change.operation === "insert" ? changeOf(table, "delete") : changeOf(table, "update", stored(change.kept));
  return { change, inverse, lookup: lookupOf(change, inverse, xid) };
}

function lookupOf({ rows, table: then, xids = [] }: Applied, { table, kept }: Change, xid: string): Statement {
  const identity = identityColumns(table);
  const fields: RowSetColumn[] = identity.map((column, at) => ({
    name: `afpsql_k${at}`,
    type: columnOf(table, column).plain,
    cells: rows.map((row) => row.identity[at] ?? null),
  }));
  const leaves = { name: "afpsql_leaf", type: builtIn("oid"), cells: rows.map(({ leaf }) => leaf) };
  const digests = { name: "afpsql_digest", type: builtIn("text"), cells: rows.map(({ digest }) => digest) };
  const statement = bound((bindings) => {
    const wanted = `${rowSet(bindings, [...fields, leaves, digests])} v`;
    const stored = `t.tableoid::text as leaf, t.ctid::text, ${versionOf(table, "t")} as version,
      ${cellArray(kept.map((name) => `t.${ident(name)}`))} as before`;
    const untouched = `t.xmin::text = any(${bindings.array([xid, ...xids])})`;
    if (table.key.length > 0) {
      const holdsSame = then.shape === table.shape ? `${digestOf(then, "t")} = v.afpsql_digest` : "false";
      return `select v.afpsql_n as n, f.* from ${wanted}, lateral (select ${stored} from ${allRows(table)} t
        where ${matchesRow(table, "t", "v")} and (${untouched} or ${holdsSame}) offset 0) f`;
    }
    // Without a key, only the version tells the apply's rows from older twins. Its own twins are paired off in turn.
    const copy = (values: readonly string[]): string =>
      `row(${values})::text as content, row_number() over (partition by row(${values})::text collate "C") as copy`;
    return `select n, leaf, ctid, version, before from (select afpsql_n as n, ${copy(columnNames(fields))} from ${wanted}) w
      join (select ${stored}, ${copy(identity.map((name) => `t.${ident(name)}`))}
        from ${allRows(table)} t where ${untouched}) f using (content, copy)`;
  });
  return { ...statement, rows: ALL_ROWS, own: true };
}

/** The reply to a lookup, by each row's place in its change. */
function foundRows(reply: Reply | undefined): Map<number, DeltaRow> {
  const rows = reply ? allRowsOf<Found>(reply) : [];
  return new Map(
    rows.map(([n, leaf, ctid, version, before]) => [n - 1, { leaf, ctid, version, into: null, before, after: [] }]),
  );
}

function inverseDelta({ change, inverse }: Step, reply: Reply | undefined): TableDelta {
  const { table, operation } = inverse;
  const found = foundRows(reply);
  if (reply && found.size < change.rows.length) {
    const count = `${change.rows.length - found.size} of the ${change.rows.length} row(s) in ${shown(table)}`;
    throw changedSince(`${count} were changed or deleted after the apply`);
  }
  const hasChanged = (name: string): boolean => {
    const [then, now] = [change.kept.indexOf(name), inverse.kept.indexOf(name)];
    return (
      change.written.includes(name) || change.rows.some((row, at) => row.before[then] !== found.get(at)?.before[now])
    );
  };
  const changed = operation === "update" ? inverse.written.filter(hasChanged) : [];
  const narrowed = changed.length > 0 ? changeOf(table, "update", changed) : inverse;
  const columns = narrowed.columns.filter((name) => change.kept.includes(name));
  const places = columns.map((name) => change.kept.indexOf(name));
  const rows = change.rows.map(({ leaf, before }, at) => ({
    ...(found.get(at) ?? { leaf: null, ctid: null, version: null, before: [] }),
    into: operation === "delete" ? null : leaf,
    after: places.map((place) => before[place] ?? null),
  }));
  // Rows that made way for each other go back in the opposite order.
  return {
    ...narrowed,
    columns,
    kept: inverse.kept,
    origin: change.origin,
    rows: operation === "update" ? rows.reverse() : rows,
  };
}

/** The undo's own cascades may reach the rows that followed their parents in the apply, or that it appended, and no others. */
function refuseOthers(log: ChangeLog, followers: readonly TableDelta[], appended: readonly TableDelta[]): void {
  const allowed = new Set(appended.flatMap(({ rows }) => rows.map(idOf)));
  const expected = new Set(followers.flatMap(({ rows }) => rows.map(idOf)));
  for (const { table, rows } of log.outcome.filter(({ cascade }) => cascade)) {
    if (rows.map(idOf).every((id) => expected.delete(id) || allowed.has(id) || !log.history(id)[0]?.delta.cascade))
      continue;
    throw changedSince(`rows of ${shown(table)} were attached after the apply, and the undo would change them too`);
  }
  if (expected.size > 0) throw changedSince("a foreign key no longer cascades as it did");
}

function operationOf({ deltas }: ChangeLog): Effect["operation"] {
  const [first, ...others] = deltas.filter(({ origin }) => origin === 0).map(({ operation }) => operation);
  return first && others.every((other) => other === first) ? first : "merge";
}

function leftBehind(effect: Effect, removed: readonly TableDelta[]): Warning[] {
  const drewValues = effect.warnings.some(({ code }) => code === "deferred_default");
  const appended = effect.cascades.flatMap(({ table, row_count }) => {
    const staying = row_count - countRows(removed.filter((delta) => reportedName(delta.table) === table));
    return isOnlyAppended(table, effect) && staying > 0
      ? `${staying} row(s) that triggers or rules appended to ${table} stay`
      : [];
  });
  return [...(drewValues ? ["sequence values that the apply drew stay used"] : []), ...appended].map(notRestored);
}

function losses({ inverse: { table, operation, written, deferred } }: Step): Warning[] {
  if (operation === "delete") return [];
  // What a trigger stamps on an insert is put right by an update, unless it is stamped then too.
  const stampsOf = (fired: typeof operation): string[] =>
    columnsSetBy(triggersOf(table, fired, written).filter(({ onlyStamps }) => onlyStamps));
  const stamped = stampsOf("update").filter((column) => stampsOf(operation).includes(column));
  return [
    ...stamped.map((column) => notRestored(`${column} of ${reportedName(table)}, which a trigger sets`)),
    ...deferred.map((column) => notRestored(`${column} of ${shown(table)}, which the receipt doesn't hold`)),
  ];
}
