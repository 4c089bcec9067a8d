// What a connection has seen of relations. None of it is believed: `check` has the server confirm it, in the round trip
// of the statement that rests on it.
import { catalogQuery } from "../catalog/query.ts";
import { rowsOf, type Statement, type TransactionScope } from "../db/statement.ts";
import { IS_OUTDATED } from "../reach/sources.ts";
import { qualifiedCheck } from "../reach/statements.ts";
import { arrayText } from "../sql/quote.ts";
import factsSql from "./facts.sql?raw";
import type { RuleMatcher } from "./rules.ts";

export interface SeenColumn {
  readonly name: string;
  readonly number: number;
  /** Of its base type, under any domains. */
  readonly type: string;
  readonly typeSchema: string;
  /** Its collation, if any, takes only equal bytes for equal. */
  readonly isExact: boolean;
  readonly generated: { readonly sql: string; readonly from: readonly number[] } | null;
}

export interface RelationFacts {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  readonly kind: string;
  /** Null if it was read for no check. */
  readonly stamp: number | null;
  readonly isUnderPolicies: boolean;
  readonly parents: readonly number[];
  readonly children: readonly number[];
  readonly columns: readonly SeenColumn[];
  /** Empty unless the role may read it. */
  readonly primaryKey: readonly number[];
  readonly foreignKeys: readonly { column: number; relation: number; referenced: number }[];
  readonly indexes: readonly { keys: readonly number[]; isClustered: boolean; isPartial: boolean }[];
  /** The columns that a sequence fills, or that an index is on. It goes when a column that owns it does. */
  readonly serves: readonly { relation: number; column: number; isOwner: boolean }[];
  readonly partitionKey: readonly number[];
  /** Of a view. It is only ever parsed. */
  readonly definition: string | null;
  /** Its definition has a set-returning function in a select list. */
  readonly selectsSets: boolean;
  /** Its definition calls a user's function that may read a table. */
  readonly callsReader: boolean;
  readonly policies: readonly { name: string; sql: string }[];
  /** What the names in its definition and policies stand for. */
  readonly reads: readonly { oid: number; schema: string; name: string; isVisible: boolean }[];
}

/** Thrown for what has yet to be read. */
export class NotYetSeen extends Error {
  constructor(readonly oids: readonly number[] = []) {
    super("the catalog has not been read");
  }
}

/** A new index, key, policy, child or definition shows in pg_depend, as a row that refers to the relation. */
const stampsOf = (oids: string): string => `
  select concat(x.xmin, x.ctid, row_security_active(x.oid), (select nspname from pg_namespace n where n.oid = x.relnamespace))
    from pg_class x where x.oid = ${oids}
  union all select concat(x.xmin, x.ctid) from pg_attribute x where x.attrelid = ${oids} and x.attnum > '0'::int2
  union all select concat(x.xmin, x.ctid) from pg_depend x where x.refclassid = '1259'::oid and x.refobjid = ${oids}`;

const FACTS = factsSql.replace("STAMPS", () => stampsOf("c.oid"));
const NAMES = "select name, to_regclass(name)::int8 as oid from unnest($1::text[]) name";
/** Definitions are printed with every schema, and by a query of the server's own that a hostile path would break. */
const LEAVE_PATH = `select set_config('afpsql.wanted', (array (select to_regclass(unnest($1::text[]))::oid) || $2::oid[])::text, true),
  set_config('afpsql.path', current_setting('search_path'), true), set_config('search_path', 'pg_catalog, pg_temp', true),
  pg_current_xact_id_if_assigned() is null as "isCommitted"`;
const RESTORE_PATH = "select set_config('search_path', current_setting('afpsql.path'), true)";
const LOOK_AGAIN = "'afpsql will look at what is private in this statement, and send it again'";

/** Hidden in a subquery, the values have no say in the plan, so one plan serves for all. */
const CHECK = qualifiedCheck(`select from (${stampsOf("any ((select $2::oid[])::oid[])")}) found (stamp)
  having current_setting(case
    when concat(sum(hashtext(stamp)), array (select to_regclass(unnest((select $3::text[])))::oid)) <> $1::text
    then ${LOOK_AGAIN} end) is not null`);

/** The server reads a statement by the latest catalog, even where a query of the catalog sees an older snapshot. */
const OUTDATED = qualifiedCheck(`select from (
    select xmax from pg_class where oid = any ($1::oid[])
    union all select xmax from pg_attribute where attrelid = any ($1::oid[])
    union all select xmax from pg_depend where refclassid = '1259'::oid and refobjid = any ($1::oid[])) x
  where current_setting(case when ${IS_OUTDATED} then ${LOOK_AGAIN} end) is not null`);

const precondition = (sql: string, params: readonly string[]): Statement => ({
  sql,
  params,
  isPrecondition: true,
  silent: true,
});

export class SeenRelations {
  readonly #facts = new Map<number, RelationFacts | undefined>();
  readonly #names = new Map<string, number | null>();

  constructor(readonly rules: RuleMatcher) {}

  /** Undefined if the transaction's snapshot doesn't have it. */
  facts(oid: number): RelationFacts | undefined {
    if (!this.#facts.has(oid)) throw new NotYetSeen([oid]);
    return this.#facts.get(oid);
  }

  /** `name` is quoted, with or without its schema. */
  oidOf(name: string): number | undefined {
    if (!this.#names.has(name)) throw new NotYetSeen();
    return this.#names.get(name) ?? undefined;
  }

  /** Everything, or what these names mean. */
  forget(names?: readonly string[]): void {
    if (!names) this.#facts.clear();
    for (const name of names ?? [...this.#names.keys()]) this.#names.delete(name);
  }

  /**
   * One round trip. A rename would take a rule's column from under it, so each rule must still match.
   * Without `isForCheck` it is quicker, and a `check` of these relations fails.
   */
  async read(
    tx: TransactionScope,
    names: readonly string[],
    oids: readonly number[],
    isForCheck = true,
  ): Promise<void> {
    const unseen = names.filter((name) => !this.#names.has(name));
    const statements = [
      this.rules.matching,
      catalogQuery(NAMES, [unseen]),
      catalogQuery(LEAVE_PATH, [unseen, oids]),
      catalogQuery(FACTS, [String(isForCheck)]),
      catalogQuery(RESTORE_PATH),
    ];
    const [matches, named, left, found] = await tx.send(statements.map((each) => ({ ...each, isPrecondition: true })));
    if (!matches || !named || !left || !found) return;
    this.rules.requireMatches(matches);
    const all = rowsOf<{ facts: RelationFacts }>(found).map(({ facts }) => facts);
    const isCommitted = rowsOf<{ isCommitted: boolean }>(left)[0]?.isCommitted === true;
    for (const facts of all) this.rules.requireKept(facts, isCommitted);
    for (const oid of oids) this.#facts.set(oid, undefined);
    for (const { name, oid } of rowsOf<{ name: string; oid: number | null }>(named)) this.#names.set(name, oid);
    for (const facts of all) this.#facts.set(facts.oid, facts);
  }

  /** Raises MISMATCH unless these are as seen. */
  check(names: readonly string[], oids: readonly number[]): Statement {
    const sum = oids.reduce((all, oid) => all + (this.facts(oid)?.stamp ?? 0), 0);
    const expected = `${oids.length > 0 ? sum : ""}{${names.map((name) => this.oidOf(name) ?? "NULL")}}`;
    const params = [expected, arrayText(oids), arrayText(names)];
    const watchable = { id: params.join(), names, oids, functions: [], operators: [] };
    return { watchable, ...precondition(CHECK, params) };
  }
}

/** Raises MISMATCH if another session has changed one of these since the transaction took its snapshot. */
export const snapshotCheck = (oids: readonly number[]): Statement => precondition(OUTDATED, [arrayText(oids)]);
