// Counts the rows that depend on some rows, a level at a time, on one snapshot.

import { rowsOf, type Statement, type TransactionScope } from "../../db/statement.ts";
import { Failure } from "../../protocol/errors.ts";
import { arrayText } from "../../sql/quote.ts";

/** A foreign key, as referrers.sql gives it. */
export interface Referrer {
  /** The OIDs of the two tables, or of their roots. */
  readonly child: string;
  readonly parent: string;
  readonly table: string;
  readonly references: string;
  readonly constraint: string;
  readonly on_delete: string;
  readonly columns: readonly string[];
  readonly referenced: readonly string[];
  readonly child_rows: string;
  readonly parent_rows: string;
  readonly condition: string;
  readonly is_readable: boolean;
}

/** Its rows would have to go with their parents, so what refers to them matters too. */
export const goesWithParent = ({ on_delete }: Referrer): boolean => !on_delete.startsWith("set");

/** Rows of one table or partition. */
interface Places {
  readonly leaf: string;
  readonly ctids: readonly string[];
}

/** Of the rows that have dependents of their own. Those at the ends are only counted. */
const MAX_FOLLOWED_ROWS = 1_000_000;

export const placesIn = (rows: string): string =>
  `select c.tableoid::text as leaf, array_agg(c.ctid::text) as ctids
    from (select c.tableoid, c.ctid from ${rows} limit ${MAX_FOLLOWED_ROWS + 1}) c group by 1`;

interface Counted {
  /** How many rows `start` found. */
  readonly matched: number;
  readonly counts: ReadonlyMap<Referrer, number>;
}

/** `start` gives the Places of rows in the table `root`. */
export async function countDependents(
  tx: TransactionScope,
  root: string,
  start: Statement,
  keys: readonly Referrer[],
): Promise<Counted> {
  const parents = new Set(keys.map(({ parent }) => parent));
  const isFollowed = (key: Referrer): boolean => goesWithParent(key) && parents.has(key.child);
  const counts = new Map<Referrer, number>();
  const seen = new Set<string>();
  let level: (Places & { readonly table: string })[] = [];
  const reach = (table: string, found: readonly Places[]): number => {
    for (const { leaf, ctids } of found) {
      const fresh = ctids.filter((ctid) => !seen.has(leaf + ctid));
      for (const ctid of fresh) seen.add(leaf + ctid);
      if (fresh.length > 0) level.push({ table, leaf, ctids: fresh });
    }
    if (seen.size <= MAX_FOLLOWED_ROWS) return found.reduce((sum, { ctids }) => sum + ctids.length, 0);
    throw new Failure("too_many_rows", `more than ${MAX_FOLLOWED_ROWS} rows would have to be followed`, {
      hint: "Give fewer rows.",
    });
  };

  const matched = reach(root, rowsOf<Places>((await tx.send([start]))[0]));
  while (level.length > 0) {
    const steps = level.flatMap((places) =>
      keys.filter((key) => key.parent === places.table && key.is_readable).map((key) => ({ key, places })),
    );
    level = [];
    const replies = await tx.send(steps.map(({ key, places }) => childrenOf(key, places, isFollowed(key))));
    for (const [at, reply] of replies.entries()) {
      const { key } = steps[at] as (typeof steps)[number];
      const count = isFollowed(key)
        ? reach(key.child, rowsOf<Places>(reply))
        : rowsOf<{ count: number }>(reply)[0]?.count;
      counts.set(key, (counts.get(key) ?? 0) + (count ?? 0));
    }
  }
  return { matched, counts };
}

function childrenOf(
  { child_rows, parent_rows, condition }: Referrer,
  { leaf, ctids }: Places,
  isFollowed: boolean,
): Statement {
  const rows = `${child_rows} c where exists (
    select from ${parent_rows} p where p.tableoid = $1::oid and p.ctid = any($2::tid[]) and ${condition})`;
  return {
    sql: isFollowed ? placesIn(rows) : `select count(*) from ${rows}`,
    params: [leaf, arrayText(ctids)],
    own: true,
  };
}
