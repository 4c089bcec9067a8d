// Builds a proposal's recheck within the round trips of its preview, and tries it there on the same snapshot.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { parseOne } from "../../../sql/classify.ts";
import { loadParser } from "../../../sql/parser.ts";
import { countRows, idOf, type TableDelta } from "../changes/delta.ts";
import type { Recheck, WritePlan } from "../changes/write-plan.ts";
import { Derivation } from "../predict/derive/derivation.ts";
import { derive } from "../predict/derive/derive.ts";
import { readWrites, type WriteStatement } from "../predict/statement/writes.ts";
import type { PipelinedQuery } from "../queries/pipelined.ts";
import { Bindings, equal, shown } from "../queries/sql-text.ts";
import { unsupported } from "../refusals.ts";
import type { Catalog } from "../tables/catalog.ts";
import type { TableInfo } from "../tables/table.ts";
import { comparedTexts, comparison, isPreviewedRow } from "./compare.ts";
import { fingerprintOf, TABLES_READ, type TableRead } from "./fingerprint.ts";
import { readsOthers } from "./reads.ts";
import { asPreviewed, isFaultOfRead } from "./recheck.ts";
import { sampled } from "./samples.ts";
import { type Varying, varyingIn } from "./varying.ts";

/** The recheck didn't give the preview's own rows. The preview has to start again with `isUnrepeatable`. */
export class Unrepeatable extends Error {}

/** A constant may break what the call that it replaces did not. An error of the statement's own comes again. */
export const mayComeFromRecheck = (error: unknown): boolean =>
  error instanceof SqlError && error.index !== undefined && isFaultOfRead(error);

interface Previewed {
  readonly catalog: Catalog;
  readonly given: NonNullable<WritePlan["statement"]>;
  readonly statement: WriteStatement;
  readonly tables: readonly TableInfo[];
  readonly derivation: Derivation;
  readonly isUnrepeatable: boolean;
  /** The recheck is for one batch, and lists the rows that fail it. No table stays unchanged from batch to batch. */
  readonly isBatch?: boolean;
}

/** What to ask last, once the rows are known. */
export type FinishRecheck = (deltas: readonly TableDelta[]) => Promise<PipelinedQuery<Recheck> | undefined>;

/** Tables larger than this are not scanned only because a view or a function may read the clock. */
const MAX_BYTES_IF_UNSURE = 64 * 1024 * 1024;

/** What to ask right after the statement's rows, if it needs a recheck. */
export async function prepareRecheck(previewed: Previewed): Promise<PipelinedQuery<FinishRecheck> | undefined> {
  const { catalog, given, statement, derivation, isUnrepeatable } = previewed;
  const changes = derivation.drafts.flatMap(({ variants }) => variants);
  if (!readsOthers(statement, changes, catalog.routines)) return undefined;

  const { parts, rest }: Varying = isUnrepeatable
    ? { parts: [], rest: "yes" }
    : varyingIn(statement, previewed.tables, given.params, catalog.routines);
  const samples = sampled(given, (await loadParser()).scan(given.sql), parts);
  const watches = rest !== "no" && !previewed.isBatch;
  const first = watches ? TABLES_READ.statements : [];
  return {
    statements: [...first, ...samples.statements],
    answer(replies) {
      const watched = watches ? worthWatching(TABLES_READ.answer(replies), rest) : undefined;
      const sql = samples.answer(replies.slice(first.length));
      return async (deltas) => (countRows(deltas) > 0 ? tryRecheck(previewed, { sql, watched }, deltas) : undefined);
    },
  };
}

function worthWatching(tables: readonly TableRead[], varies: Varying["rest"]): readonly TableRead[] | undefined {
  const hidden = tables.find(({ readable }) => !readable);
  if (varies === "perhaps") {
    return hidden || tables.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_BYTES_IF_UNSURE ? undefined : tables;
  }
  if (!hidden) return tables;
  throw unsupported(
    `the statement gives another result each time, and the role can't tell whether ${shown(hidden)} has changed`,
  );
}

/** A default that is drawn by chance has nothing to do with other rows. As null it conflicts with none. */
function withoutDraws(table: TableInfo): TableInfo {
  const columns = table.columns.map((column) =>
    !column.defers && column.dependsOn.includes("chance") ? { ...column, expression: "null" } : column,
  );
  return columns.some((column, at) => column !== table.columns[at]) ? { ...table, columns } : table;
}

interface Restated {
  /** The statement, with constants for the calls that vary. */
  readonly sql: string;
  /** While these tables are unchanged, the recheck passes whatever the statement would give. */
  readonly watched: readonly TableRead[] | undefined;
}

async function tryRecheck(
  previewed: Previewed,
  { sql, watched }: Restated,
  deltas: readonly TableDelta[],
): Promise<PipelinedQuery<Recheck>> {
  const { catalog, given, isUnrepeatable } = previewed;
  const { paramTypes, settings } = given;
  const bindings = new Bindings(given.params);
  const tables = isUnrepeatable ? previewed.tables : previewed.tables.map(withoutDraws);
  const statement = sql === given.sql ? previewed.statement : await readWrites(sql, await parseOne(sql));
  const derivation = new Derivation(statement.recursive, {
    answers: previewed.derivation.answers,
    condition: (delta) => isPreviewedRow(bindings, deltas[delta] as TableDelta),
  });
  await derive(catalog.tx, derivation, statement, tables, paramTypes);
  const hasConstants = sql !== given.sql || tables.some((table, at) => table !== previewed.tables[at]);

  const select = derivation.select(countRows(deltas) + derivation.drafts.length + 1);
  const repeat: Statement = { ...select, ...bindings.statement(select.sql), paramTypes };
  const fingerprint = watched && fingerprintOf(watched);
  const first = fingerprint ? [{ sql: `select ${fingerprint} as fingerprint` }] : [];
  return {
    statements: [...first, ...(isUnrepeatable ? [] : asPreviewed(repeat, settings))],
    answer(replies) {
      const repeated = isUnrepeatable ? [] : derivation.read(replies[first.length + 2] as Reply).deltas;
      const contents = deltas.map((delta, at) => repeatedContents(delta, repeated[at], hasConstants));
      if (!fingerprint && contents.includes(undefined)) throw new Unrepeatable();
      const expected = deltas.map((delta, at) => ({ delta, contents: contents[at] ?? comparedTexts(delta) }));
      const before = fingerprint && rowsOf<{ fingerprint: string }>(replies[0] as Reply)[0]?.fingerprint;
      const isUnchanged = before && equal(fingerprint, bindings.text(before));
      const compared = comparison(bindings, derivation, expected, { isUnchanged, lists: previewed.isBatch });
      const { sql, params = [] } = bindings.statement(compared);
      return { sql, params, paramTypes };
    },
  };
}

/** What the recheck gave for each of the delta's rows, in their order. Undefined if it gave other rows. */
function repeatedContents(
  delta: TableDelta,
  repeated: TableDelta | undefined,
  hasConstants: boolean,
): string[] | undefined {
  if (repeated?.rows.length !== delta.rows.length) return undefined;
  const [wanted, found] = [comparedTexts(delta), comparedTexts(repeated)];
  if (!hasConstants) {
    const sorted = found.toSorted();
    return wanted.toSorted().every((content, at) => content === sorted[at]) ? wanted : undefined;
  }
  if (delta.operation === "insert") return found;
  const byRow = new Map(repeated.rows.map((row, at) => [idOf(row), found[at]]));
  const contents = delta.rows.flatMap((row) => byRow.get(idOf(row)) ?? []);
  return contents.length === delta.rows.length ? contents : undefined;
}
