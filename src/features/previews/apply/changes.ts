// What a receipt keeps of an apply, so that it can be undone.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import type { RowValues } from "../../../protocol/effect.ts";
import { type AnyBatch, allRows, digestOf, locate, locators, newValue, type Row, rowSet } from "../batch.ts";
import { identityOf, type Relation } from "../catalog/table.ts";
import { fitting, type Numbers, type Texts, textsOf, valuesOf } from "../detail.ts";
import { groupedBy } from "../grouped.ts";
import { Ledger } from "../ledger.ts";
import type { Plan } from "../plan.ts";
import { bound, type Cell } from "../sql-text.ts";
import { type Actual, originOf } from "./actual.ts";
import { MAX_RECEIPT_KEYS, type WrittenRow } from "./writes.ts";

export interface AppliedRow {
  /** The table that stored the row before, or that stores a new one. */
  readonly leaf: string;
  readonly before: readonly Cell[];
  /** The values of its identity columns afterwards. Empty if it was deleted. */
  readonly identity: readonly Cell[];
  readonly digest: Cell;
}

export interface Applied extends Omit<AnyBatch, "rows"> {
  readonly rows: readonly AppliedRow[];
  /** For a table without a key: the ids of the subtransactions that wrote the rows. */
  readonly xids?: readonly string[];
}

/** The JSON of the columns that name a row. */
export interface RowKey {
  readonly table: Relation;
  readonly texts: Texts;
}

export interface Recorded {
  /** Each row that was changed, once, with the values that it had at first. */
  readonly changes: readonly Applied[];
  /** Those of the main write's first rows. */
  readonly keys: readonly RowKey[];
}

/** The identity of a batch's rows after it, as far as the batch tells it. */
function identityAfter(batch: AnyBatch): (row: Row) => Cell[] {
  const readers = batch.operation === "delete" ? [] : identityOf(batch.table).map((name) => newValue(batch, name));
  return (row) => readers.map((read) => read(row));
}

export function recordedFrom({ batches, mainTable }: Actual): Recorded {
  const changes = batches.map(({ unsettled: _, ...batch }): Applied => {
    const identity = identityAfter(batch);
    const isKeyless = batch.table.key.length === 0 && batch.operation !== "delete";
    return {
      ...batch,
      xids: isKeyless
        ? [...new Set(batch.rows.map(({ latest }) => latest.version.split("/")[0] as string))]
        : undefined,
      rows: batch.rows.map((row) => ({
        leaf: row.leaf ?? row.latest.leaf,
        before: row.before,
        identity: identity(row),
        digest: row.latest.digest ?? null,
      })),
    };
  });
  // A child or a root may lack the key of the table that the statement names.
  const keys = batches
    .filter(({ origin }) => origin === 0)
    .flatMap(({ table, rows }) =>
      rows.slice(0, MAX_RECEIPT_KEYS).map(({ latest }) => ({
        table: table.key.length > 0 ? table : (mainTable ?? table),
        texts: textsOf(identityOf(table), latest.keyTexts),
      })),
    );
  // An update that changed no value leaves nothing to restore.
  return { changes: changes.filter(({ operation, written }) => operation !== "update" || written.length > 0), keys };
}

/** Records an apply whose counts prove that it wrote the predicted rows and no others. */
export class PredictedRecord {
  readonly #updatedByCascade: readonly AnyBatch[];

  constructor(readonly plan: Plan) {
    this.#updatedByCascade = plan.batches.filter(
      ({ reach, operation, table }) => reach && operation === "update" && table.key.length > 0,
    );
  }

  /** To be sent after the writes, which can't return the rows that cascades update. */
  get statements(): Statement[] {
    return this.#updatedByCascade.map(digestsOf);
  }

  read(written: readonly WrittenRow[], replies: readonly Reply[]): Recorded {
    const ledger = new Ledger(this.plan.batches);
    const digests = new Map(
      this.#updatedByCascade.flatMap(({ rows }, at) =>
        rowsOf<{ position: number; digest: Cell }>(replies[at] as Reply).map(
          ({ position, digest }) => [rows[position - 1], digest] as const,
        ),
      ),
    );
    const returned = groupedBy(written, ({ batch }) => batch);
    const changes = this.plan.batches.map((batch) => {
      const predictedIdentity = identityAfter(batch);
      const existing = (row: Row, digest: Cell, identity?: WrittenRow["identity"]): AppliedRow[] =>
        ledger.isLast(row)
          ? [{ leaf: row.leaf as string, before: row.before, identity: identity ?? predictedIdentity(row), digest }]
          : [];
      const rows = batch.reach
        ? batch.rows.flatMap((row) => existing(row, digests.get(row) ?? null))
        : (returned.get(batch) ?? []).flatMap(({ position, leaf, identity, digest }) =>
            position === null
              ? { leaf: leaf as string, before: [], identity: identity ?? [], digest }
              : existing(batch.rows[position - 1] as Row, digest, identity),
          );
      return { ...batch, origin: originOf(ledger, batch), rows };
    });
    // The levels of a deep cascade become one change.
    const alike = groupedBy(changes, ({ table, operation, written, kept, origin, reach }) =>
      JSON.stringify([table.oid, operation, written, kept, origin, reach?.follows]),
    );
    return {
      changes: [...alike.values()].map((group) => ({
        ...(group[0] as Applied),
        rows: group.flatMap(({ rows }) => rows),
      })),
      keys: written
        .filter(({ batch, keyTexts }) => batch.origin === 0 && keyTexts)
        .map(({ batch, keyTexts }) => ({
          table: batch.table,
          texts: textsOf(identityOf(batch.table), keyTexts ?? []),
        })),
    };
  }
}

function digestsOf(batch: AnyBatch): Statement {
  const { table } = batch;
  const statement = bound(
    (bindings) => `select afpsql_n as "position", digest from ${rowSet(bindings, locators(batch, newValue))} v,
      lateral (select ${digestOf(table, "t")} as digest from ${allRows(table)} t where ${locate(table, "t", "v")} offset 0) found`,
  );
  return { ...statement, own: true };
}

const MAX_KEY_BYTES = 48 * 1024;

/** The keys that a receipt's frame lists. */
export function listedKeys(keys: readonly RowKey[], numbers: Numbers): RowValues[] {
  const values = keys
    .slice(0, MAX_RECEIPT_KEYS)
    .map(({ table, texts }) => valuesOf(table, texts, identityOf(table), numbers));
  return fitting(values, MAX_KEY_BYTES);
}
