// Writes several deltas in one statement, so that foreign keys are checked at its end.
import type { Reply, Statement } from "../../../db/statement.ts";
import type { Operation } from "../../../protocol/effect.ts";
import { type AnyDelta, countRows, type GeneratedKey } from "../changes/delta.ts";
import { ALL_ROWS, allRowsOf } from "../queries/all-rows.ts";
import { select, unionAll, withRecursive } from "../queries/builder.ts";
import { type Bindings, bound, equal, infix } from "../queries/sql-text.ts";
import { raise, stateChanged } from "../refusals.ts";
import { identityColumns } from "../tables/table.ts";
import { type ReturnedRow, type Returning, returnedOutputs } from "./returning.ts";
import { writeDelta } from "./write-delta.ts";

export interface WrittenRow extends ReturnedRow {
  readonly delta: AnyDelta;
}

/** Keys are given up before they are taken. */
const ORDER: readonly Operation[] = ["delete", "update", "insert"];

const partName = (part: number): string => `afpsql_${part}`;

export class RowWrites {
  /** The deltas in the order in which they are written. */
  readonly #parts: readonly AnyDelta[];

  constructor(
    readonly deltas: readonly AnyDelta[],
    readonly returning: Returning,
  ) {
    this.#parts = deltas.toSorted((one, other) => ORDER.indexOf(one.operation) - ORDER.indexOf(other.operation));
  }

  get statement(): Statement {
    return { ...bound((bindings) => this.#sql(bindings)), rows: { ...ALL_ROWS, maxBytes: Infinity } };
  }

  read(reply: Reply): WrittenRow[] {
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
