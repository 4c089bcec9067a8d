// Runs an apply and rolls it back, to see what triggers and rules really do.
import type { Session } from "../../db/session.ts";
import { type Guard, rowsOf, type Statement } from "../../db/statement.ts";
import { type Cascade, OPERATIONS, type Operation } from "../../protocol/effect.ts";
import type { Rehearsal } from "../../protocol/families/previews.ts";
import type { Assessment } from "../assess.ts";
import type { AnyBatch } from "../batch.ts";
import { namesOf } from "../catalog/table.ts";
import { detailOf, MAX_DETAIL_ROWS, type Numbers, type RowTexts, textsOf } from "../detail.ts";
import { sameDatabase } from "../target.ts";
import { runPlan } from "./run.ts";
import type { Written } from "./writes.ts";

type Counts = { readonly table: string } & Readonly<Record<Operation, number>>;

// The counters may still hold earlier transactions of the session, so they are read before and after.
const COUNTS: Statement = {
  sql: `select concat(n.nspname, '.', c.relname) as table,
      sum(n_tup_ins) as insert, sum(n_tup_upd) as update, sum(n_tup_del) as delete
    from pg_stat_xact_user_tables s
    join pg_class c on c.oid = coalesce(pg_partition_root(s.relid), s.relid) join pg_namespace n on n.oid = c.relnamespace
    where n_tup_ins + n_tup_upd + n_tup_del > 0 group by 1 order by 1`,
};

export async function rehearse(
  session: Session,
  guard: Guard,
  { plan, effect }: Assessment,
  numbers: Numbers,
): Promise<Rehearsal> {
  const { observed, written, count } = await runPlan(
    session,
    { ...guard, access: "rehearse" },
    plan,
    sameDatabase({ server: plan.server }, {}, "proposal"),
    [COUNTS],
    (outcome) => outcome,
  );
  const [before = [], after = []] = observed.map((reply) => rowsOf<Counts>(reply));
  const writes = after.flatMap(({ table, ...counts }) =>
    OPERATIONS.map((action): Cascade => {
      const earlier = before.find((each) => each.table === table)?.[action] ?? 0;
      return { table, action, row_count: counts[action] - earlier };
    }),
  );
  const first = written.filter(({ texts }) => texts).slice(0, MAX_DETAIL_ROWS);
  const rows = first.map((row) => storedRow(plan.batches[row.batch] as AnyBatch, row));
  return {
    writes: writes.filter(({ row_count }) => row_count > 0),
    detail: detailOf(rows, count, effect.table, numbers),
  };
}

function storedRow({ table, operation, written }: AnyBatch, { texts, earlier }: Written): RowTexts {
  const all = namesOf(table.columns);
  const stored = textsOf(all, texts ?? []);
  if (operation !== "update") return { table, columns: all, [operation === "insert" ? "after" : "before"]: stored };
  const before = textsOf(all, earlier ?? []);
  const columns = all.filter((name) => written.includes(name) || before.get(name) !== stored.get(name));
  return { table, columns, before, after: stored };
}
