// Assembles the one read that stands in for a write.
import { type Reply, type RowsWanted, rowsOf, type Statement } from "../../../../db/statement.ts";
import { Failure } from "../../../../protocol/errors.ts";
import { ident } from "../../../../sql/quote.ts";
import type { Change, DeltaRow, TableDelta } from "../../changes/delta.ts";
import { type Cell, cellsOfRecord, equal, infix, record } from "../../queries/sql-text.ts";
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

type Selected = [
  Cell,
  Cell,
  Cell,
  Cell,
  before: string,
  after: string,
  skipped: number,
  draft: number,
  variant: number,
];

const MAX_MEGABYTES = 128;

export const ALL_ROWS: RowsWanted = {
  rows: "arrays",
  numbers: "exact",
  maxRows: Infinity,
  maxBytes: MAX_MEGABYTES * 1024 * 1024,
};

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
    const outputs = this.drafts.flatMap(({ cte, variants, hasGaps }, draft) =>
      variants.map((change, variant) =>
        [
          `select afpsql_leaf, afpsql_ctid, afpsql_version, afpsql_into`,
          `${record(oldColumns(change))} as before`,
          `${record(newColumns(change))} as after`,
          `${hasGaps ? "afpsql_skipped" : 0} as skipped`,
          `${draft} as draft, afpsql_variant from ${cte} where ${equal("afpsql_variant", variant)}`,
        ].join(", "),
      ),
    );
    const hasRaised = infix(`pg_catalog.cardinality(array(${guards.join(" union all ")}))`, ">", 0);
    const guarded = guards.length > 0 ? ` where ${hasRaised}` : "";
    const sql = this.around(`select * from (${outputs.join(" union all ")}) afpsql_rows${guarded} limit ${limit}`);
    return { sql, held: true, qualifiesNames: true, rows: ALL_ROWS };
  }

  /** A query, for `around`, that counts the rows of all the drafts. */
  get count(): string {
    const all = this.drafts.filter(({ isProbe }) => !isProbe).map(({ cte }) => `select from ${cte}`);
    return `select pg_catalog.count(*) from (${all.join(" union all ")}) afpsql_rows`;
  }

  /** The reply to `select` as deltas, those of probes apart. */
  read(reply: Reply): { deltas: TableDelta[]; probes: TableDelta[] } {
    const found = this.drafts.map(({ variants }) => variants.map((): DeltaRow[] => []));
    const widths = this.drafts.map(({ variants }) =>
      variants.map((each) => [oldColumns(each).length, newColumns(each).length]),
    );
    for (const [leaf, ctid, version, into, old, now, skipped, draft, variant] of allRowsOf<Selected>(reply)) {
      const [kept = 0, changed = 0] = widths[draft]?.[variant] ?? [];
      const [before, after] = [cellsOfRecord(old, kept), cellsOfRecord(now, changed)];
      found[draft]?.[variant]?.push({ leaf, ctid, version, into, before, after, skipped });
    }
    const deltasOf = (isProbe: boolean): TableDelta[] =>
      this.drafts.flatMap((draft, at) =>
        (draft.isProbe ?? false) === isProbe
          ? draft.variants.map((change, variant) => ({
              ...change,
              origin: draft.origin,
              rows: found[at]?.[variant] ?? [],
            }))
          : [],
      );
    return { deltas: deltasOf(false), probes: deltasOf(true) };
  }

  /** A query with everything defined so far in scope. */
  around(query: string): string {
    if (this.#ctes.length === 0) return query;
    return `with ${this.recursive ? "recursive " : ""}${this.#ctes.join(", ")} ${query}`;
  }
}

/** The rows of a statement that asked for ALL_ROWS. */
export function allRowsOf<T>(reply: Reply): T[] {
  if (!reply.cappedBy) return rowsOf<T>(reply);
  throw new Failure("result_too_large", `the rows' values come to more than the limit of ${MAX_MEGABYTES} MiB`, {
    hint: "Make the change in several smaller steps.",
  });
}
