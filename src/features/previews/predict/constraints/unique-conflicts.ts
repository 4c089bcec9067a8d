// When two rows collide in a unique index or an exclusion constraint.

import { allOf, collated, compare, equal, infix } from "../../queries/sql-text.ts";
import type { Index } from "../../tables/table.ts";

/** The rows of `source` that the index covers, with `outputs` and the index's terms. */
export function indexed(index: Index, outputs: string, source: string, condition = "true"): string {
  const terms = index.terms.map(
    ({ expression, collation }, at) => `${collated(expression, collation)} as afpsql_t${at}`,
  );
  return `(select ${outputs}, ${terms.join(", ")} from ${source} where ${index.predicate ?? "true"} and ${condition})`;
}

/** `one` and `other` are aliases of `indexed` rows. */
export function conflictsOn({ terms, nullsNotDistinct }: Index, one: string, other: string): string {
  return allOf(
    terms.map(({ operator }, at) => {
      const [left, right] = [`${one}.afpsql_t${at}`, `${other}.afpsql_t${at}`];
      const collisions = compare(left, operator, right);
      return nullsNotDistinct ? `(${collisions} or ${left} is null and ${right} is null)` : collisions;
    }),
  );
}

/** A query for the `afpsql_n` of each row in `later` that conflicts with a row of a lower number in `earlier`. */
export function repeats(index: Index, later: string, earlier: string): string {
  if (index.exclusion) {
    return `select afpsql_n from ${indexed(index, "afpsql_n", later)} a where exists (
      select from ${indexed(index, "afpsql_n", earlier)} b where ${conflictsOn(index, "a", "b")} and ${infix("b.afpsql_n", "<", "a.afpsql_n")})`;
  }
  // Sorting, unlike a join, takes no longer when the planner misjudges the number of rows.
  const terms = index.terms.map((_, at) => `afpsql_t${at}`).join(", ");
  return `select afpsql_n from (
      select afpsql_n, is_later, pg_catalog.min(afpsql_n) filter (where not is_later) over (partition by ${terms}) as first
      from (${indexed(index, "afpsql_n, true as is_later", later)} union all ${indexed(index, "afpsql_n, false", earlier)}) a
      where ${index.nullsNotDistinct ? "true" : equal(`pg_catalog.num_nulls(${terms})`, 0)}
    ) a where is_later and ${infix("first", "<", "afpsql_n")}`;
}
