// An apply's isolation level. A trigger that takes a lock and then reads counts on READ COMMITTED: under a snapshot it
// would miss what the lock's last holder wrote. So does one that catches an error, such as a unique violation, and then
// looks for the row that caused it. So that level is left only where it must be.
import { catalogQuery } from "../../../catalog/query.ts";
import { rowsOf, type TransactionScope } from "../../../db/statement.ts";
import type { Isolation } from "../../../protocol/options.ts";
import { planSteps, type WritePlan } from "../changes/write-plan.ts";
import { lookUpRoutines } from "../tables/routines.ts";
import type { Attempt } from "./attempts.ts";

export function isolationOf(plan: WritePlan, { locks, needsSnapshot, prefersSnapshot }: Attempt): Isolation {
  if (plan.method === "observed" || planSteps(plan).some(({ recheck }) => recheck)) return "serializable";
  // What a rule wrote in place of a row doesn't show which row that was, so the statement must see what was counted.
  const isHidden = plan.method === "statement" && plan.rewritten;
  return !locks || needsSnapshot || prefersSnapshot || isHidden ? "repeatable read" : "read committed";
}

const WRITTEN_TABLES = catalogQuery(`select relation::regclass::text as name,
    to_json(array(select proname from pg_trigger join pg_proc p on p.oid = tgfoid where tgrelid = relation and not tgisinternal)) as calls
  from pg_lock_status() where pid = pg_backend_pid() and locktype = 'relation' and mode = 'RowExclusiveLock'`);

/** Tells whether the triggers and defaults of the tables that the transaction has written may count on READ COMMITTED. */
export async function needsReadCommitted(tx: TransactionScope): Promise<boolean> {
  const tables = rowsOf<{ name: string; calls: string[] }>((await tx.send([WRITTEN_TABLES]))[0]);
  const { statement, answer } = lookUpRoutines(
    tables.flatMap(({ calls }) => calls),
    [],
    tables.map(({ name }) => name),
  );
  return (await answer((await tx.send([statement]))[0], tx)).mayLockOrCatch;
}
