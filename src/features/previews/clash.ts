// When two rows collide in a unique index or an exclusion constraint.
import type { Index } from "./catalog/table.ts";
import { allOf, collated, compare, equal, infix } from "./sql-text.ts";

/** The rows of `source` that the index covers, with `outputs` and the index's terms. */
export function indexed(index: Index, outputs: string, source: string, condition = "true"): string {
  const terms = index.terms.map(
    ({ expression, collation }, at) => `${collated(expression, collation)} as afpsql_t${at}`,
  );
  return `(select ${outputs}, ${terms.join(", ")} from ${source} where ${index.predicate ?? "true"} and ${condition})`;
}

/** `one` and `other` are aliases of `indexed` rows. */
export function clash({ terms, nullsClash }: Index, one: string, other: string): string {
  return allOf(
    terms.map(({ operator }, at) => {
      const [left, right] = [`${one}.afpsql_t${at}`, `${other}.afpsql_t${at}`];
      const clashes = compare(left, operator, right);
      return nullsClash ? `(${clashes} or ${left} is null and ${right} is null)` : clashes;
    }),
  );
}

/** A query for the `afpsql_n` of each row in `later` that clashes with a row of a lower number in `earlier`. */
export function repeats(index: Index, later: string, earlier: string): string {
  if (index.exclusion) {
    return `select afpsql_n from ${indexed(index, "afpsql_n", later)} a where exists (
      select from ${indexed(index, "afpsql_n", earlier)} b where ${clash(index, "a", "b")} and ${infix("b.afpsql_n", "<", "a.afpsql_n")})`;
  }
  // Sorting, unlike a join, takes no longer when the planner misjudges the number of rows.
  const terms = index.terms.map((_, at) => `afpsql_t${at}`).join(", ");
  return `select afpsql_n from (
      select afpsql_n, is_later, pg_catalog.min(afpsql_n) filter (where not is_later) over (partition by ${terms}) as first
      from (${indexed(index, "afpsql_n, true as is_later", later)} union all ${indexed(index, "afpsql_n, false", earlier)}) a
      where ${index.nullsClash ? "true" : equal(`pg_catalog.num_nulls(${terms})`, 0)}
    ) a where is_later and ${infix("first", "<", "afpsql_n")}`;
}
