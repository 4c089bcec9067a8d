import type { Relation, TableInfo } from "../tables/table.ts";
import { type DeltaRow, idOf, type TableDelta } from "./delta.ts";

export interface LoggedRow<T extends Relation = TableInfo> {
  readonly delta: TableDelta<T>;
  readonly row: DeltaRow;
}

/** Every change in the order in which it happens. A row that is reached again has several, and the last holds all. */
export class ChangeLog<T extends Relation = TableInfo> {
  readonly deltas: TableDelta<T>[];
  readonly #histories = new Map<string, LoggedRow<T>[]>();
  #indexed = 0;

  constructor(deltas: readonly TableDelta<T>[]) {
    this.deltas = [...deltas];
  }

  add(delta: TableDelta<T>): void {
    this.deltas.push(delta);
  }

  /** Built on first use, since most writes never look a row up. */
  get #index(): ReadonlyMap<string, LoggedRow<T>[]> {
    while (this.#indexed < this.deltas.length) {
      const delta = this.deltas[this.#indexed++] as TableDelta<T>;
      for (const row of delta.operation === "insert" ? [] : delta.rows) {
        const id = idOf(row);
        this.#histories.set(id, [...(this.#histories.get(id) ?? []), { delta, row }]);
      }
    }
    return this.#histories;
  }

  /** How many existing rows are touched. */
  get size(): number {
    return this.#index.size;
  }

  history(id: string): readonly LoggedRow<T>[] {
    return this.#index.get(id) ?? [];
  }

  isLast(row: DeltaRow): boolean {
    return row.leaf === null || !this.deltas.at(-1)?.cascade || this.history(idOf(row)).at(-1)?.row === row;
  }

  /** The deltas with each row only in its last state. */
  get outcome(): TableDelta<T>[] {
    return this.deltas.map((delta) => ({ ...delta, rows: delta.rows.filter((row) => this.isLast(row)) }));
  }
}
