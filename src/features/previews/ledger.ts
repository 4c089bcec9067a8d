import { type Batch, idOf, type Row } from "./batch.ts";
import type { Relation, Table } from "./catalog/table.ts";

export interface Entry<T extends Relation = Table> {
  readonly batch: Batch<T>;
  readonly row: Row;
}

/** Every change in the order in which it happens. A row that is reached again has several, and the last holds all. */
export class Ledger<T extends Relation = Table> {
  readonly batches: Batch<T>[];
  readonly #histories = new Map<string, Entry<T>[]>();
  #indexed = 0;

  constructor(batches: readonly Batch<T>[]) {
    this.batches = [...batches];
  }

  add(batch: Batch<T>): void {
    this.batches.push(batch);
  }

  /** Built on first use, since most writes never look a row up. */
  get #index(): ReadonlyMap<string, Entry<T>[]> {
    while (this.#indexed < this.batches.length) {
      const batch = this.batches[this.#indexed++] as Batch<T>;
      for (const row of batch.operation === "insert" ? [] : batch.rows) {
        const id = idOf(row);
        this.#histories.set(id, [...(this.#histories.get(id) ?? []), { batch, row }]);
      }
    }
    return this.#histories;
  }

  /** How many existing rows are touched. */
  get size(): number {
    return this.#index.size;
  }

  history(id: string): readonly Entry<T>[] {
    return this.#index.get(id) ?? [];
  }

  isLast(row: Row): boolean {
    return row.leaf === null || !this.batches.at(-1)?.reach || this.history(idOf(row)).at(-1)?.row === row;
  }

  /** The batches with each row only in its last state. */
  get outcome(): Batch<T>[] {
    return this.batches.map((batch) => ({ ...batch, rows: batch.rows.filter((row) => this.isLast(row)) }));
  }
}
