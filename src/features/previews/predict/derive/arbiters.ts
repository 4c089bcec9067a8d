// Finds the indexes that an ON CONFLICT clause means. EXPLAIN of the INSERT would tell, but needs the right to insert.
import type { IndexElem, OnConflictClause } from "libpg-query";
import { type Reply, rowsOf, type Statement } from "../../../../db/statement.ts";
import { SqlError } from "../../../../protocol/errors.ts";
import { as } from "../../../../sql/parser.ts";
import { ident, qualified } from "../../../../sql/quote.ts";
import type { PipelinedQuery } from "../../queries/pipelined.ts";
import { unsupported } from "../../refusals.ts";
import { type Index, memberOf, type TableInfo } from "../../tables/table.ts";
import { cut, listIn, sourceText, type TokenTrees } from "../statement/token-trees.ts";

interface PlanNode {
  readonly Output?: readonly string[];
  readonly "One-Time Filter"?: string;
}

const planOf = (reply: Reply | undefined): PlanNode =>
  rowsOf<{ "QUERY PLAN": { Plan: PlanNode }[] }>(reply as Reply)[0]?.["QUERY PLAN"][0]?.Plan ?? {};

const fail = (sqlstate: string, message: string): SqlError => new SqlError({ sqlstate, message });

const excluding = (value: string): Statement => ({ sql: `set local constraint_exclusion to ${value}` });

export function arbitersOf(
  table: TableInfo,
  alias: string,
  clause: OnConflictClause,
  pieces: TokenTrees,
): PipelinedQuery<Index[]> {
  const { infer } = clause;
  const all = memberOf(table, table.oid)?.indexes ?? [];
  // An index that isn't valid yet can't be named, but one that takes entries still conflicts.
  const indexes = all.filter(({ valid }) => valid || !(infer || table.partitioned));
  const known = (found: readonly Index[]): PipelinedQuery<Index[]> => ({
    statements: [],
    answer: () => usable(found, clause),
  });
  if (!infer) {
    if (table.members.some((member) => table.partitioned && member.indexes.length > indexes.length)) {
      throw unsupported("a partition has a unique index of its own; name the columns after ON CONFLICT");
    }
    return known(indexes);
  }
  if (infer.conname) {
    if (all.some(({ name }) => name === infer.conname))
      return known(indexes.filter(({ name }) => name === infer.conname));
    throw fail("42809", "constraint in ON CONFLICT clause has no associated index");
  }

  const elements = (infer.indexElems ?? []).map((node) => as("IndexElem", node) as IndexElem);
  if (elements.some(({ collation, opclass }) => collation || opclass)) {
    throw unsupported("a collation or operator class after ON CONFLICT can't be previewed; use ON CONSTRAINT");
  }
  const [list, predicate] = cut(cut(pieces, "do")[0], "where");
  const wanted = elements.map(({ name }, at) => (name ? ident(name) : sourceText(listIn(list)[at] ?? [])));
  const candidates = indexes.filter((index) => !index.exclusion && (predicate || index.predicate === null));
  if (!predicate && elements.every(({ name }) => name)) {
    const names = elements.map(({ name }) => name);
    return known(
      candidates.filter(({ terms }) =>
        isSameSet(
          names,
          terms.map(({ column }) => column),
        ),
      ),
    );
  }

  // The planner prints equal expressions alike, and sees that no row is left when one predicate implies another.
  const explain = (outputs: string, condition: string): Statement => ({
    sql: `explain (verbose, format json) select ${outputs} from pg_catalog.unnest(null::${qualified(table)}[]) ${alias} where ${condition}`,
  });
  const lookups = candidates.flatMap((index) => [
    explain([...wanted, ...index.terms.map(({ expression }) => expression)].join(", "), "true"),
    explain("", `(${predicate ? sourceText(predicate) : "true"}) and (${index.predicate ?? "true"}) is not true`),
  ]);
  return {
    statements: [excluding("on"), ...lookups, excluding("default")],
    answer(replies) {
      const found = candidates.filter((_, at) => {
        const outputs = planOf(replies[1 + 2 * at]).Output ?? [];
        const isImplied = planOf(replies[2 + 2 * at])["One-Time Filter"] === "false";
        return isImplied && isSameSet(outputs.slice(0, wanted.length), outputs.slice(wanted.length));
      });
      return usable(found, clause);
    },
  };
}

function isSameSet(some: readonly unknown[], others: readonly unknown[]): boolean {
  return some.every((each) => others.includes(each)) && others.every((each) => some.includes(each));
}

function usable(found: readonly Index[], { infer, action }: OnConflictClause): Index[] {
  if (infer && found.length === 0) {
    throw fail("42P10", "there is no unique or exclusion constraint matching the ON CONFLICT specification");
  }
  if (action === "ONCONFLICT_UPDATE" && found.some(({ exclusion }) => exclusion)) {
    throw fail("42809", "ON CONFLICT DO UPDATE not supported with exclusion constraints");
  }
  if (found.some(({ immediate }) => !immediate)) {
    throw fail("55000", "ON CONFLICT does not support deferrable unique constraints/exclusion constraints as arbiters");
  }
  return [...found];
}
