// Builds a proposal's recheck within the round trips of its preview, and tries it there on the same snapshot.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { parseOne } from "../../../sql/classify.ts";
import { loadParser } from "../../../sql/parser.ts";
import { type Batch, countRows, idOf } from "../batch.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Table } from "../catalog/table.ts";
import { Derivation } from "../derive/derivation.ts";
import { derive } from "../derive/derive.ts";
import type { Plan } from "../plan.ts";
import type { Question } from "../question.ts";
import { unsupported } from "../refusals.ts";
import { Bindings, equal, shown } from "../sql-text.ts";
import { readWrites, type WriteStatement } from "../statement/writes.ts";
import { comparison, contentsOf, isPinned } from "./compare.ts";
import { fingerprintOf, TABLES_READ, type TableRead } from "./fingerprint.ts";
import { readsOthers } from "./reads.ts";
import { asPreviewed, isFaultOfRead, type Recheck } from "./recheck.ts";
import { sampled } from "./samples.ts";
import { type Varying, varyingIn } from "./varying.ts";

/** The recheck didn't give the preview's own rows. The preview has to start again with `isUnrepeatable`. */
export class Unrepeatable extends Error {}

/** A constant may break what the call that it replaces did not. An error of the statement's own comes again. */
export const mayComeFromRecheck = (error: unknown): boolean =>
  error instanceof SqlError && error.index !== undefined && isFaultOfRead(error);

export interface Previewed {
  readonly catalog: Catalog;
  readonly given: NonNullable<Plan["statement"]>;
  readonly statement: WriteStatement;
  readonly tables: readonly Table[];
  readonly derivation: Derivation;
  readonly isUnrepeatable: boolean;
}

/** What to ask last, once the rows are known. */
export type Trial = (batches: readonly Batch[]) => Promise<Question<Recheck> | undefined>;

/** Tables larger than this are not scanned only because a view or a function may read the clock. */
const MAX_BYTES_IF_UNSURE = 64 * 1024 * 1024;

/** What to ask right after the statement's rows, if it needs a recheck. */
export async function prepareRecheck(previewed: Previewed): Promise<Question<Trial> | undefined> {
  const { catalog, given, statement, derivation, isUnrepeatable } = previewed;
  const changes = derivation.drafts.flatMap(({ variants }) => variants);
  if (!readsOthers(statement, changes, catalog.routines)) return undefined;

  const { parts, rest }: Varying = isUnrepeatable
    ? { parts: [], rest: "yes" }
    : varyingIn(statement, previewed.tables, given.params, catalog.routines);
  const samples = sampled(given, (await loadParser()).scan(given.sql), parts);
  const first = rest === "no" ? [] : TABLES_READ.statements;
  return {
    statements: [...first, ...samples.statements],
    answer(replies) {
      const watched = rest === "no" ? undefined : worthWatching(TABLES_READ.answer(replies), rest);
      const sql = samples.answer(replies.slice(first.length));
      return async (batches) => (countRows(batches) > 0 ? trial(previewed, { sql, watched }, batches) : undefined);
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
function withoutDraws(table: Table): Table {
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

async function trial(
  previewed: Previewed,
  { sql, watched }: Restated,
  batches: readonly Batch[],
): Promise<Question<Recheck>> {
  const { catalog, given, isUnrepeatable } = previewed;
  const { paramTypes, settings } = given;
  const bindings = new Bindings(given.params);
  const tables = isUnrepeatable ? previewed.tables : previewed.tables.map(withoutDraws);
  const statement = sql === given.sql ? previewed.statement : await readWrites(sql, await parseOne(sql));
  const derivation = new Derivation(statement.recursive, {
    answers: previewed.derivation.answers,
    condition: (batch) => isPinned(bindings, batches[batch] as Batch),
  });
  await derive(catalog.tx, derivation, statement, tables, paramTypes);
  const hasConstants = sql !== given.sql || tables.some((table, at) => table !== previewed.tables[at]);

  const select = derivation.select(countRows(batches) + derivation.drafts.length + 1);
  const repeat: Statement = { ...select, ...bindings.statement(select.sql), paramTypes };
  const fingerprint = watched && fingerprintOf(watched);
  const first = fingerprint ? [{ sql: `select ${fingerprint} as fingerprint` }] : [];
  return {
    statements: [...first, ...(isUnrepeatable ? [] : asPreviewed(repeat, settings))],
    answer(replies) {
      const repeated = isUnrepeatable ? [] : derivation.read(replies[first.length + 2] as Reply).batches;
      const contents = batches.map((batch, at) => repeatedContents(batch, repeated[at], hasConstants));
      if (!fingerprint && contents.includes(undefined)) throw new Unrepeatable();
      const expected = batches.map((batch, at) => ({ batch, contents: contents[at] ?? contentsOf(batch) }));
      const before = fingerprint && rowsOf<{ fingerprint: string }>(replies[0] as Reply)[0]?.fingerprint;
      const isUnchanged = before && equal(fingerprint, bindings.text(before));
      const { sql, params = [] } = bindings.statement(comparison(bindings, derivation, expected, isUnchanged));
      return { sql, params, paramTypes };
    },
  };
}

/** What the recheck gave for each of the batch's rows, in their order. Undefined if it gave other rows. */
function repeatedContents(batch: Batch, repeated: Batch | undefined, hasConstants: boolean): string[] | undefined {
  if (repeated?.rows.length !== batch.rows.length) return undefined;
  const [wanted, found] = [contentsOf(batch), contentsOf(repeated)];
  if (!hasConstants) {
    const sorted = found.toSorted();
    return wanted.toSorted().every((content, at) => content === sorted[at]) ? wanted : undefined;
  }
  if (batch.operation === "insert") return found;
  const byRow = new Map(repeated.rows.map((row, at) => [idOf(row), found[at]]));
  const contents = batch.rows.flatMap((row) => byRow.get(idOf(row)) ?? []);
  return contents.length === batch.rows.length ? contents : undefined;
}
