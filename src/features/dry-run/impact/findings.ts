// What a reviewer should know of a statement, from its forecast.
import { blockedBy, type LockMode } from "../../../sql/locks.ts";
import { as } from "../../../sql/parser.ts";
import type { Finding, Severity } from "../frames.ts";
import { type Forecast, mostWork } from "./forecast.ts";
import { type SchemaIndex, SchemaRelation } from "./objects.ts";
import { patientForm, saferForm } from "./safer.ts";

export interface HeldLock {
  readonly mode: LockMode;
  /** The statement that took it, by its number and by its line. */
  readonly statement: number;
  readonly line: number;
}

type HeldLocks = ReadonlyMap<SchemaRelation | SchemaIndex, HeldLock>;

/** From here on, a scan or a rewrite takes long enough for waiting sessions to notice. */
const LARGE = { rows: 10_000, bytes: 8 * 2 ** 20 };
const MOST_NAMED = 3;
/** A DELETE has no `impact` to list the rest. */
const MOST_CASCADES_NAMED = 20;

const total = (tables: readonly SchemaRelation[], size: "rows" | "bytes"): number =>
  tables.reduce((sum, table) => sum + (table[size] ?? 0), 0);

function severityFor(tables: readonly SchemaRelation[]): Severity {
  const isUnmeasured = tables.some(({ isPrivate, rows, bytes }) => (isPrivate ? rows : bytes) === undefined);
  return isUnmeasured || total(tables, "rows") >= LARGE.rows || total(tables, "bytes") >= LARGE.bytes
    ? "danger"
    : "warning";
}

const isEmpty = (tables: readonly SchemaRelation[]): boolean =>
  tables.every(({ bytes, wasFilled }) => bytes === 0 && !wasFilled);

function sizeOf(tables: readonly SchemaRelation[]): string {
  if (isEmpty(tables)) return "empty here";
  const [rows, bytes] = [total(tables, "rows"), total(tables, "bytes")];
  const space =
    bytes >= 2 ** 20 ? `${Math.round(bytes / 2 ** 20).toLocaleString("en")} MB` : `${Math.round(bytes / 1024)} kB`;
  return (
    [rows > 0 && `about ${rows.toLocaleString("en")} ${rows === 1 ? "row" : "rows"}`, bytes > 0 && space]
      .filter(Boolean)
      .join(", ") || "size unknown"
  );
}

function listOf(items: readonly string[], most = MOST_NAMED): string {
  const more = items.length - most;
  return `${items.slice(0, most).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

const slowTablesOf = ({ works }: Forecast): SchemaRelation[] =>
  [...works].filter(([, work]) => work !== "instant").map(([table]) => table);

/** A lock on what the files create keeps nobody waiting. */
function blockingAmong(
  locks: Iterable<readonly [SchemaRelation | SchemaIndex, LockMode]>,
): (readonly [SchemaRelation | SchemaIndex, LockMode])[] {
  return [...locks].filter(([object, mode]) => !object.isNew && blockedBy(mode));
}

function whatWaits(locks: readonly (readonly [SchemaRelation | SchemaIndex, LockMode])[], { model }: Forecast): string {
  const phrases = (["reads and writes", "writes"] as const).flatMap((blocks) => {
    const names = locks.filter(([, mode]) => blockedBy(mode) === blocks).map(([object]) => model.fullName(object));
    return names.length > 0 ? `${blocks} on ${listOf(names)}` : [];
  });
  return phrases.join(", and ");
}

function workOn(tables: readonly SchemaRelation[], forecast: Forecast): string {
  const verb = { rewrite: "rewrites", scan: "scans", unknown: "may scan or rewrite", instant: "may scan or rewrite" }[
    mostWork([...forecast.works.values()])
  ];
  return `${verb} ${listOf(tables.map((table) => forecast.model.fullName(table)))} (${sizeOf(tables)})`;
}

export function blockingWork(forecast: Forecast): Finding[] {
  // A materialized view takes no writes, so a concurrent refresh blocks only another.
  if (as("RefreshMatViewStmt", forecast.statement)?.concurrent) return [];
  const locks = blockingAmong(forecast.locks);
  const slow = slowTablesOf(forecast);
  const tables =
    slow.length > 0 || !forecast.isOpaque
      ? slow
      : locks.flatMap(([each]) => (each instanceof SchemaRelation && each.hasStorage ? each : []));
  if (locks.length === 0 || tables.length === 0) return [];
  const isSure = slow.some((table) => forecast.works.get(table) !== "unknown");
  const message = `It ${workOn(tables, forecast)} while it blocks ${whatWaits(locks, forecast)}.`;
  return [
    {
      code: "blocking_work",
      severity: isSure ? severityFor(tables) : "warning",
      message,
      safer_sql: saferForm(forecast),
    },
  ];
}

export function lockHeld(forecast: Forecast, held: HeldLocks): Finding[] {
  const tables = slowTablesOf(forecast);
  if (tables.length === 0) return [];
  const earlier = blockingAmong([...held].map(([object, { mode }]) => [object, mode]));
  const locks = earlier.filter(([object, mode]) => {
    const own = blockedBy(forecast.locks.get(object));
    return own !== "reads and writes" && own !== blockedBy(mode);
  });
  if (locks.length === 0) return [];
  const line = Math.min(...locks.map(([object]) => held.get(object)?.line ?? 0));
  const message = `It ${workOn(tables, forecast)} while its transaction blocks ${whatWaits(locks, forecast)}, since line ${line}. Commit before it.`;
  return [{ code: "lock_held", severity: severityFor(tables), message }];
}

export function noLockTimeout(forecast: Forecast, held: HeldLocks, isSlow: boolean): Finding[] {
  if (as("RefreshMatViewStmt", forecast.statement)?.concurrent) return [];
  const locks = blockingAmong(forecast.locks).filter(
    ([object, mode]) => held.get(object)?.mode !== mode && held.get(object)?.mode !== "AccessExclusiveLock",
  );
  if (locks.length === 0) return [];
  const isForNewTable = [...forecast.locks.keys()].some(({ isNew, kind }) => isNew && kind === "table");
  const isMild = isForNewTable && locks.every(([, mode]) => blockedBy(mode) === "writes");
  const message = `No lock_timeout is set. While it waits for its lock behind a long transaction, it blocks ${whatWaits(locks, forecast)}.`;
  return [
    {
      code: "no_lock_timeout",
      severity: isMild ? "info" : "warning",
      message,
      safer_sql: isSlow ? undefined : patientForm(forecast),
    },
  ];
}

export function dataLoss({ losses, cascadedDeletes, model }: Forecast): Finding[] {
  if (losses.length === 0 && cascadedDeletes.length === 0) return [];
  // A cascade takes only the rows that refer to deleted ones, so the size is that of the table it starts from.
  const lost =
    losses.length > 0
      ? losses.flatMap((loss) => loss.tables)
      : cascadedDeletes.flatMap((table) => table.withPartitions);
  const tables = [...new Set(lost)];
  const cascades = listOf(
    cascadedDeletes.map((table) => model.fullName(table)),
    MOST_CASCADES_NAMED,
  );
  const sentences = [
    losses.length > 0 && `It destroys ${listOf(losses.map(({ what }) => what))} (${sizeOf(tables)}).`,
    cascades && `ON DELETE CASCADE deletes the rows that depend on the deleted ones in ${cascades}.`,
  ];
  return [
    {
      code: "data_loss",
      severity: isEmpty(tables) ? "warning" : "danger",
      message: sentences.filter(Boolean).join(" "),
    },
  ];
}

/** `isBack` says whether a later statement brings a name back. */
export function breakingChange({ retired }: Forecast, isBack: (name: string) => boolean): Finding[] {
  const changes = retired.filter(({ name }) => !isBack(name)).map(({ what }) => what);
  if (changes.length === 0) return [];
  return [
    {
      code: "breaking_change",
      severity: "warning",
      message: `It ${listOf(changes)}. Running code that uses the old name will fail.`,
    },
  ];
}

export function requiredColumn({ required, model }: Forecast): Finding[] {
  return required
    .filter(({ table }) => !table.isNew && table.form !== "f")
    .map((column) => ({
      code: "required_column",
      severity: total(column.table.family, "rows") > 0 && !model.mayHaveDeleted ? "danger" : "warning",
      message: `${model.fullName(column)} is NOT NULL and has no default, so this fails wherever the table has rows.`,
    }));
}
