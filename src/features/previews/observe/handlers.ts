// The server doesn't say whose an aborted transaction was. It can be a subtransaction of ours only if code caught an error.
import { catalogQuery } from "../../../catalog/query.ts";
import { rowsOf, type TransactionScope } from "../../../db/statement.ts";
import { lookUpRoutines } from "../tables/routines.ts";

const WRITTEN_TABLES = catalogQuery(`select relation::regclass::text as name,
    to_json(array(select proname from pg_trigger join pg_proc p on p.oid = tgfoid where tgrelid = relation and not tgisinternal)) as calls
  from pg_lock_status() where pid = pg_backend_pid() and locktype = 'relation' and mode = 'RowExclusiveLock'`);

/** Tells whether the triggers and defaults of the tables that the transaction has written may catch an error. */
export async function mayHaveCaught(tx: TransactionScope): Promise<boolean> {
  const tables = rowsOf<{ name: string; calls: string[] }>((await tx.send([WRITTEN_TABLES]))[0]);
  const { statement, answer } = lookUpRoutines(
    tables.flatMap(({ calls }) => calls),
    [],
    tables.map(({ name }) => name),
  );
  return (await answer((await tx.send([statement]))[0], tx)).mayCatch;
}
