// Assembles the one read that stands in for a write.

import type { Reply, Statement } from "../../../../db/statement.ts";
import { ident } from "../../../../sql/quote.ts";
import type { Change, DeltaRow, TableDelta } from "../../changes/delta.ts";
import { groupedBy } from "../../grouped.ts";
import { ALL_ROWS, allRowsOf, type OutputsFor } from "../../queries/all-rows.ts";
import { select, unionAll } from "../../queries/builder.ts";
import { cellsOfRecord, equal, infix, record } from "../../queries/sql-text.ts";
import type { Relation } from "../../tables/table.ts";

/**
 * A common table expression with the rows of a change. Each has afpsql_leaf, afpsql_ctid, afpsql_version, afpsql_into
 * and afpsql_variant, old values under `oldName`, and new ones under the columns' own names.
 */
export interface Draft {
  readonly cte: string;
  /** One for each value of afpsql_variant. They differ in which columns are deferred. */
  readonly variants: readonly Change[];
  readonly origin: number;
  /** Its rows are checked against NOT NULL and CHECK, but not written. */
  readonly isProbe?: boolean;
  /** It has afpsql_skipped. */
  readonly hasGaps?: boolean;
}

export const oldName = (table: Relation, column: string): string =>
  `afpsql_o${table.columns.findIndex(({ name }) => name === column)}`;

/** The draft's columns that make up a row's `before`, and those of its `after`. */
const oldColumns = ({ table, kept, children }: Change): string[] => [
  ...kept.map((column) => oldName(table, column)),
  ...(children ? ["afpsql_child"] : []),
];
export const newColumns = ({ columns, generatedKeys = [] }: Change): string[] =>
  [...columns, ...generatedKeys.map(({ column }) => column)].map(ident);

/** A row of the derived read. */
interface Selected extends Pick<DeltaRow, "leaf" | "ctid" | "version" | "into" | "skipped"> {
  /** Each is the text of a record. */
  readonly before: string;
  readonly after: string;
  readonly draft: number;
  readonly variant: number;
}

function selectVariant({ cte, hasGaps }: Draft, draft: number, change: Change, variant: number): string {
  const outputs: OutputsFor<Selected> = {
    leaf: "afpsql_leaf",
    ctid: "afpsql_ctid",
    version: "afpsql_version",
    into: "afpsql_into",
    before: record(oldColumns(change)),
    after: record(newColumns(change)),
    skipped: hasGaps ? "afpsql_skipped" : "0",
    draft: String(draft),
    variant: "afpsql_variant",
  };
  return select({ outputs, from: cte, where: [equal("afpsql_variant", variant)] });
}

/** What a statement's second derivation takes from its first. */
interface Repetition {
  readonly answers: Derivation["answers"];
  /** Narrows the delta with this number to the rows that it had. */
  condition(delta: number): string;
}

export class Derivation {
  readonly drafts: Draft[] = [];
  readonly #ctes: string[] = [];
  readonly #guards = new Set<string>();
  /** The write whose drafts are being added. */
  origin = 0;
  /** The statement reads what that write returns, so its drafts need every column. */
  wantsWholeRows = false;

  /** The replies to what had to be asked on the way. */
  readonly answers: (readonly Reply[])[] = [];

  constructor(
    readonly recursive = false,
    readonly repeats?: Repetition,
  ) {}

  /** A condition on the stored rows, `afpsql_s`, that the next draft may match. */
  get narrowing(): string | undefined {
    return this.repeats?.condition(this.drafts.flatMap(({ isProbe, variants }) => (isProbe ? [] : variants)).length);
  }

  /** Adds an item of the user's WITH clause. */
  include(text: string): void {
    this.#ctes.push(text);
  }

  /** Names a query. It runs once however often it is read, so a volatile value is the same everywhere. */
  define(sql: string): string {
    const name = `afpsql_${this.#ctes.length}`;
    this.#ctes.push(`${name} as materialized (${sql})`);
    return name;
  }

  add(sql: string, variants: readonly Change[], traits: Pick<Draft, "isProbe" | "hasGaps"> = {}): void {
    this.drafts.push({ cte: this.define(sql), variants, origin: this.origin, ...traits });
  }

  /** Adds a query that gives no row unless it raises an error. */
  guard(sql: string): void {
    this.#guards.add(sql);
  }

  /** Gives at most `limit` rows, each a Selected. */
  select(limit: number): Statement {
    const guards = [...this.#guards].map((sql) => `select (${sql} limit 1)`);
    const variants = this.drafts.flatMap((draft, at) =>
      draft.variants.map((change, variant) => selectVariant(draft, at, change, variant)),
    );
    const where = guards.length > 0 ? [infix(`pg_catalog.cardinality(array(${unionAll(guards)}))`, ">", 0)] : [];
    const sql = this.around(select({ outputs: ["*"], from: `(${unionAll(variants)}) afpsql_rows`, where, limit }));
    return { sql, held: true, qualifiesNames: true, rows: ALL_ROWS };
  }

  /** A query, for `around`, that counts the rows of all the drafts. */
  get count(): string {
    const all = this.drafts.filter(({ isProbe }) => !isProbe).map(({ cte }) => `select from ${cte}`);
    return `select pg_catalog.count(*) from (${unionAll(all)}) afpsql_rows`;
  }

  /** The reply to `select` as deltas, those of probes apart. */
  read(reply: Reply): { deltas: TableDelta[]; probes: TableDelta[] } {
    const selected = groupedBy(allRowsOf<Selected>(reply), ({ draft }) => draft);
    const found = { deltas: [] as TableDelta[], probes: [] as TableDelta[] };
    for (const [at, { variants, origin, isProbe }] of this.drafts.entries()) {
      const byVariant = groupedBy(selected.get(at) ?? [], ({ variant }) => variant);
      const deltas = variants.map((change, variant) => ({
        ...change,
        origin,
        rows: deltaRows(change, byVariant.get(variant) ?? []),
      }));
      (isProbe ? found.probes : found.deltas).push(...deltas);
    }
    return found;
  }

  /** A query with everything defined so far in scope. */
  around(query: string): string {
    if (this.#ctes.length === 0) return query;
    return `with ${this.recursive ? "recursive " : ""}${this.#ctes.join(", ")} ${query}`;
  }
}

function deltaRows(change: Change, rows: readonly Selected[]): DeltaRow[] {
  const oldCount = oldColumns(change).length;
  const newCount = newColumns(change).length;
  return rows.map(({ leaf, ctid, version, into, before, after, skipped }) => ({
    leaf,
    ctid,
    version,
    into,
    before: cellsOfRecord(before, oldCount),
    after: cellsOfRecord(after, newCount),
    skipped,
  }));
}
