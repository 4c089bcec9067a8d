// Learns whether a transaction committed, when the connection dropped before the server could say.
import type { Target } from "../connect/target.ts";
import { SqlError } from "../protocol/errors.ts";
import type { LeftOut } from "../protocol/frames.ts";
import { Connection } from "./connection.ts";
import { ifExecutable, withAvailableParts, withoutParts } from "./optional-parts.ts";
import { ownQuery } from "./own-query.ts";
import type { Statement } from "./statement.ts";

/** What identifies a transaction that has written. */
export interface Ticket {
  readonly xid: string;
  readonly began: string;
  /** Empty if the server won't say when it started. */
  readonly boot: string;
}

const epoch = (moment: string): string => `pg_catalog.date_part('epoch', pg_catalog.${moment}())::pg_catalog.numeric`;

/** Gives one Ticket if the transaction has written, else no row. */
export const TICKET: Statement = {
  sql: `select xid::pg_catalog.text, ${epoch("now")} as began,
      coalesce(${ifExecutable("pg_postmaster_start_time", epoch("pg_postmaster_start_time"))}, '') as boot
    from pg_catalog.pg_current_xact_id_if_assigned() xid where xid is not null`,
  rows: { rows: "objects", numbers: "string", maxRows: 1, maxBytes: Infinity },
  silent: true,
};

// A crash can hand the same id to another transaction. It also resets the statistics, which is how we see one.
const STATUS = `select /* if status */ pg_catalog.pg_xact_status(xid) /* else status: null::pg_catalog.text */ as status,
    /* if restarts */ ${epoch("pg_postmaster_start_time")}::pg_catalog.text = boot /* else restarts: false */ as same_server,
    /* if crashes */ ${epoch("pg_stat_get_bgwriter_stat_reset_time")} < began /* else crashes: false */ as no_crash
  from (select $1::pg_catalog.xid8, $2::pg_catalog.text, $3::pg_catalog.numeric) ticket(xid, boot, began)`;

// Our own backend, still waiting for a COMMIT that will never come and holding its locks.
const END_ORPHAN = `select pg_catalog.pg_terminate_backend(pid) from pg_catalog.pg_stat_activity
  where backend_xid = $1::pg_catalog.xid8::pg_catalog.xid and wait_event = 'ClientRead' and usename = session_user`;

const PATIENCE_MS = 5000;
const RETRY_MS = 200;
const ID_IN_THE_FUTURE = "22023";

interface Status {
  readonly status: "committed" | "aborted" | "in progress" | null;
  readonly same_server: boolean;
  readonly no_crash: boolean;
}

export type Fate = "committed" | "aborted" | "unknown";

interface Asking {
  /**
   * Another process sent the commit, and may still live. The caller has made sure that this is the same database, so
   * a restart in between is no sign of a failover.
   */
  readonly isLater?: boolean;
  /** Hears what the server couldn't be asked. */
  readonly onLeftOut?: (leftOut: readonly LeftOut[]) => void;
}

export async function fateOf(ticket: Ticket, target: Target, asking: Asking = {}): Promise<Fate> {
  const deadline = AbortSignal.timeout(PATIENCE_MS);
  const orphanedAt = Date.now() + (asking.isLater ? PATIENCE_MS / 2 : 0);
  const ask = async (): Promise<Fate | undefined> => {
    const connection = new Connection(await target.open(deadline));
    try {
      const fate = await fateOn(connection, ticket, asking);
      if (!fate && Date.now() >= orphanedAt) await ownQuery(connection, { sql: END_ORPHAN, params: [ticket.xid] });
      return fate;
    } finally {
      connection.close();
    }
  };
  while (!deadline.aborted) {
    const fate = await ask().catch(() => undefined);
    if (fate) return fate;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  return "unknown";
}

/** Undefined while the transaction is still open. */
export async function fateOn(
  connection: Connection,
  ticket: Ticket,
  { isLater, onLeftOut }: Asking,
): Promise<Fate | undefined> {
  const params = [ticket.xid, ticket.boot, ticket.began];
  let row: Status | undefined;
  try {
    const { value, leftOut } = await withAvailableParts(STATUS, (omitted) =>
      ownQuery<Status>(connection, { sql: withoutParts(STATUS, omitted), params }),
    );
    [row] = value;
    if (leftOut) onLeftOut?.(leftOut);
  } catch (error) {
    // A primary that has never heard of the id crashed before any of the transaction reached its log.
    const isPrimary = connection.parameters.get("in_hot_standby") === "off";
    if (isLater && isPrimary && error instanceof SqlError && error.fields.sqlstate === ID_IN_THE_FUTURE)
      return "aborted";
    throw error;
  }
  if (row?.status === "aborted") return "aborted";
  if (!row?.status || !(row.same_server || isLater) || !row.no_crash) return "unknown";
  return row.status === "committed" ? "committed" : undefined;
}
