// Writes that leave no count of rows.
import { rowsOf, type TransactionScope } from "../../../db/statement.ts";
import { arrayText, literal } from "../../../sql/quote.ts";
import { shown } from "../queries/sql-text.ts";
import { type Baseline, holdsRows, rootOf, type TableTally, totalOf } from "./counters.ts";
import { askEarlier, EARLIER_ROWS } from "./earlier.ts";

export const isCountable = (tally: TableTally): boolean => holdsRows(tally) && tally.isHeap;

/** Each is a clause that says what was written. */
export function otherStorage(tallies: readonly TableTally[]): string[] {
  return tallies
    .filter((tally) => holdsRows(tally) && !tally.isHeap)
    .map((tally) => {
      const kind = tally.kind === "f" ? "a foreign table" : "a table that isn't stored as heap rows";
      return `it writes to ${shown(rootOf(tally))}, ${kind}`;
    });
}

export const mayHaveRunDdl = (tallies: readonly TableTally[], { isCounting }: Baseline): boolean =>
  tallies.some((tally) => (isCounting ? tally.isCatalog && totalOf(tally) > 0 : tally.isExclusive));

/** TRUNCATE and DDL, apart from making temporary tables and new children of a table, which changes no other row. */
export async function schemaChanges(tx: TransactionScope, tallies: readonly TableTally[]): Promise<string[]> {
  const exclusive = tallies.filter(({ isExclusive }) => isExclusive);
  if (exclusive.length === 0) return ["it writes to the system catalogs"];
  const tables = `select c.oid, concat(nspname, '.', relname) as name from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid = any(${literal(arrayText(exclusive.map(({ oid }) => oid)))}::oid[])
      and relkind not in ('i', 'I', 't') and relpersistence <> 't'`;
  const replies = await tx.send([
    ...askEarlier(tables),
    {
      sql: `select coalesce(old.name, new.name) as name, old.oid is null as "isNew"
        from ${EARLIER_ROWS} old(oid oid, name text) full join (${tables}) new using (oid)
        where old.oid is not null or not exists (select from pg_inherits where inhrelid = new.oid) order by 1`,
    },
  ]);
  return replies
    .slice(-1)
    .flatMap((reply) => rowsOf<{ name: string; isNew: boolean }>(reply))
    .map(({ name, isNew }) => `it ${isNew ? "creates" : "truncates, alters or drops"} ${name}`);
}
