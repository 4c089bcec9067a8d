// Learns whether a transaction committed, when the connection dropped before the server could say.
import type { Target } from "../connect/target.ts";
import { Connection } from "./connection.ts";
import { ownQuery } from "./own-query.ts";
import type { Statement } from "./statement.ts";

/** What identifies a transaction that has written. */
export interface Ticket {
  readonly xid: string;
  readonly began: string;
  readonly boot: string;
}

const epoch = (moment: string): string => `pg_catalog.date_part('epoch', pg_catalog.${moment}())::pg_catalog.numeric`;

/** Gives one Ticket if the transaction has written, else no row. */
export const TICKET: Statement = {
  sql: `select xid::pg_catalog.text, ${epoch("now")} as began, ${epoch("pg_postmaster_start_time")} as boot
    from pg_catalog.pg_current_xact_id_if_assigned() xid where xid is not null`,
  rows: { rows: "objects", numbers: "string", maxRows: 1, maxBytes: Infinity },
  silent: true,
};

// A crash can hand the same id to another transaction. It also resets the statistics, which is how we see one.
const STATUS = `select pg_catalog.pg_xact_status($1::pg_catalog.xid8) as status,
  ${epoch("pg_postmaster_start_time")} = $2 as same_server,
  ${epoch("pg_stat_get_bgwriter_stat_reset_time")} < $3 as no_crash`;

// Our own backend, still waiting for a COMMIT that will never come and holding its locks.
const END_ORPHAN = `select pg_catalog.pg_terminate_backend(pid) from pg_catalog.pg_stat_activity
  where backend_xid = $1::pg_catalog.xid8::pg_catalog.xid and wait_event = 'ClientRead' and usename = session_user`;

const PATIENCE_MS = 5000;
const RETRY_MS = 200;

interface Status {
  readonly status: "committed" | "aborted" | "in progress" | null;
  readonly same_server: boolean;
  readonly no_crash: boolean;
}

export type Fate = "committed" | "aborted" | "unknown";

/** With `mayHaveOwner`, the process that sent the commit may still live, and is given time to finish. */
export async function fateOf(ticket: Ticket, target: Target, { mayHaveOwner = false } = {}): Promise<Fate> {
  const deadline = AbortSignal.timeout(PATIENCE_MS);
  const orphanedAt = Date.now() + (mayHaveOwner ? PATIENCE_MS / 2 : 0);
  while (!deadline.aborted) {
    const fate = await ask(ticket, target, Date.now() >= orphanedAt, deadline).catch(() => undefined);
    if (fate) return fate;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  return "unknown";
}

async function ask(
  ticket: Ticket,
  target: Target,
  isOrphan: boolean,
  deadline: AbortSignal,
): Promise<Fate | undefined> {
  const connection = new Connection(await target.open(deadline));
  try {
    const fate = await fateOn(connection, ticket);
    if (!fate && isOrphan) await ownQuery(connection, { sql: END_ORPHAN, params: [ticket.xid] });
    return fate;
  } finally {
    connection.close();
  }
}

/** Undefined while the transaction is still open. */
export async function fateOn(connection: Connection, { xid, boot, began }: Ticket): Promise<Fate | undefined> {
  const [row] = await ownQuery<Status>(connection, { sql: STATUS, params: [xid, boot, began] });
  if (row?.status === "aborted") return "aborted";
  if (!row?.same_server || !row.no_crash) return "unknown";
  return row.status === "committed" ? "committed" : undefined;
}
