// Writes several deltas in one statement, so that foreign keys are checked at its end.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import type { Operation } from "../../../protocol/effect.ts";
import { type AnyDelta, countRows, type GeneratedKey } from "../changes/delta.ts";
import { ALL_ROWS, allRowsOf } from "../queries/all-rows.ts";
import { select, unionAll, withRecursive } from "../queries/builder.ts";
import { type Bindings, bound, equal, infix } from "../queries/sql-text.ts";
import { raise, stateChanged } from "../refusals.ts";
import { identityColumns } from "../tables/table.ts";
import { isKnownAhead, MAX_RECEIPT_KEYS, type ReturnedRow, type Returning, returnedOutputs } from "./returning.ts";
import { writeDelta } from "./write-delta.ts";

export interface WrittenRow extends ReturnedRow {
  readonly delta: AnyDelta;
}

/** Keys are given up before they are taken. */
const ORDER: readonly Operation[] = ["delete", "update", "insert"];

const partName = (part: number): string => `afpsql_${part}`;

const COUNT_AND_KEYS = select({
  outputs: [
    "pg_catalog.count(*)",
    `pg_catalog.json_agg("keyTexts" order by "position") filter (where "keyTexts" is not null)`,
  ],
  from: partName(0),
});

/** If any row was missed, only the number of these is right, and the write is not kept. */
function countedRows(reply: Reply, delta: AnyDelta): WrittenRow[] {
  const [count, keys] = rowsOf<[number, ReturnedRow["keyTexts"][] | null]>(reply)[0] ?? [0, null];
  return delta.rows.slice(0, count).map((_, at) => {
    const keyTexts = keys?.[at] ?? null;
    return {
      part: 0,
      position: at + 1,
      leaf: null,
      ctid: null,
      digest: null,
      settled: null,
      identity: null,
      keyTexts,
      delta,
    };
  });
}

export class RowWrites {
  /** The deltas in the order in which they are written. */
  readonly #parts: readonly AnyDelta[];

  constructor(
    readonly deltas: readonly AnyDelta[],
    readonly returning: Returning,
  ) {
    this.#parts = deltas.toSorted((one, other) => ORDER.indexOf(one.operation) - ORDER.indexOf(other.operation));
  }

  /** The one delta, if its rows are many and need only be counted. None is then sent back. */
  get #counted(): AnyDelta | undefined {
    const [only, another] = this.#parts;
    const isLarge = only && !another && only.rows.length > MAX_RECEIPT_KEYS;
    return this.returning === "receipts" && isLarge && isKnownAhead(only) ? only : undefined;
  }

  get statement(): Statement {
    return { ...bound((bindings) => this.#sql(bindings)), rows: { ...ALL_ROWS, maxBytes: Infinity } };
  }

  read(reply: Reply): WrittenRow[] {
    if (this.#counted) return countedRows(reply, this.#counted);
    return allRowsOf<ReturnedRow>(reply).map((row) => Object.assign(row, { delta: this.#parts[row.part] as AnyDelta }));
  }

  #sql(bindings: Bindings): string {
    const { returning } = this;
    const passesKeys = this.deltas.some(({ generatedKeys }) => generatedKeys?.length);
    const items = this.#parts.map((delta, part) => ({
      name: partName(part),
      query: writeDelta(delta, {
        bindings,
        returning: returnedOutputs(delta, { part, returning, passesKeys }),
        keysFrom: (source) => this.#keysFrom(source),
      }),
    }));
    if (this.#counted) return withRecursive(items, COUNT_AND_KEYS);
    // Rules don't work inside WITH.
    if (items.length === 1 && items[0]) return items[0].query;
    return withRecursive(
      items,
      returning === "nothing" ? "select" : unionAll(items.map(({ name }) => `table ${name}`)),
    );
  }

  /** A key is picked by its row's number, so the statement fails unless every row of the source was written. */
  #keysFrom({ origin, key }: GeneratedKey): string {
    const sources = this.deltas.filter((delta) => delta.origin === origin);
    const keys = sources.map((delta) =>
      select({
        outputs: { key: infix("identity", "->", identityColumns(delta.table).indexOf(key)) },
        from: partName(this.#parts.indexOf(delta)),
        orderBy: delta.operation === "insert" ? undefined : '"position"',
      }),
    );
    const hasAll = equal("pg_catalog.count(*)", countRows(sources));
    const missing = raise(stateChanged("a row whose key is passed on was changed, or skipped by a trigger"));
    const array = `case when ${hasAll} then pg_catalog.jsonb_agg(key) else pg_catalog.to_jsonb(${missing}) end`;
    return `(${select({ outputs: [array], from: `(${unionAll(keys.map((sql) => `(${sql})`))}) given` })})`;
  }
}
