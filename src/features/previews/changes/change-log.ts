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
  #hasCascades: boolean;

  /** `earlier` is what other statements have written before. Only the rows' histories include it. */
  constructor(
    deltas: readonly TableDelta<T>[],
    readonly earlier: readonly TableDelta<T>[] = [],
  ) {
    this.deltas = [...deltas];
    this.#hasCascades = deltas.some(({ cascade }) => cascade);
  }

  add(delta: TableDelta<T>): void {
    this.deltas.push(delta);
    this.#hasCascades ||= delta.cascade !== undefined;
  }

  isEarlier(delta: TableDelta<T> | undefined): boolean {
    return delta !== undefined && this.earlier.includes(delta);
  }

  /** Built on first use, since most writes never look a row up. */
  get #index(): ReadonlyMap<string, LoggedRow<T>[]> {
    const { earlier, deltas } = this;
    for (; this.#indexed < earlier.length + deltas.length; this.#indexed++) {
      const delta = (earlier[this.#indexed] ?? deltas[this.#indexed - earlier.length]) as TableDelta<T>;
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
    return row.leaf === null || !this.#hasCascades || this.history(idOf(row)).at(-1)?.row === row;
  }

  /** The deltas with each row only in its last state. */
  get outcome(): TableDelta<T>[] {
    return this.deltas.map((delta) => ({ ...delta, rows: delta.rows.filter((row) => this.isLast(row)) }));
  }
}
