// Tells from the rows whether an interrupted apply committed. After a crash, its id may have gone to another transaction.
import type { Context } from "../../../core/context.ts";
import type { Fate, Ticket } from "../../../db/commit-fate.ts";
import { rowsOf, type Statement } from "../../../db/statement.ts";
import type { ReceiptRecord } from "../../../proposals/store/format.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { loadedChange } from "../changes/stored-rows.ts";
import { select } from "../queries/builder.ts";
import { allRows, matchesRow } from "../queries/row-identity.ts";
import { builtIn, rowSet } from "../queries/row-set.ts";
import { adopting, printingAs } from "../queries/server.ts";
import { setLocally } from "../queries/settings.ts";
import { bound } from "../queries/sql-text.ts";
import { columnOf } from "../tables/table.ts";
import { asLeft } from "../undo/as-left.ts";
import type { Applied } from "./record.ts";

/** Of each change. One row that speaks either way is enough. */
const MAX_ROWS = 1000;

/** What is stored now under the identities of a change's rows. */
interface Evidence {
  readonly isPresent: boolean;
  /** A row holds what the apply wrote, and is no older than the apply. */
  readonly isWritten: boolean;
  /** A row is older than the apply, and doesn't hold what it wrote. */
  readonly isUntouched: boolean;
}

export async function fateByRows(receipt: ReceiptRecord, { xid }: Ticket, { session, guard }: Context): Promise<Fate> {
  const changes = receipt.changes
    .map(loadedChange)
    .filter(({ table, operation, rows }) => rows.length > 0 && (table.key.length > 0 || operation !== "delete"));
  const hasEnded = { sql: "select where pg_xact_status($1::xid8) = 'committed'", params: [xid], own: true };
  const settings = [adopting(receipt.server), printingAs(receipt.server), setLocally({ row_security: "off" })];
  try {
    const [ended, ...replies] = await session.run({ ...guard, access: "read" }, [
      hasEnded,
      ...settings,
      ...changes.map((change) => evidenceOf(change, receipt.xid)),
    ]);
    const found = replies.slice(settings.length).flatMap((reply) => rowsOf<Evidence>(reply));
    if (ended.rowCount === 0 || found.length === 0) return "unknown";
    const isWritten = found.some(({ isWritten }) => isWritten);
    if (found.some(({ isUntouched }) => isUntouched)) return isWritten ? "unknown" : "aborted";
    const areGone = changes.every(({ operation }, at) => operation === "delete" && !found[at]?.isPresent);
    return isWritten || areGone ? "committed" : "unknown";
  } catch (error) {
    // A table may have been altered since, or be closed to this role.
    if (error instanceof SqlError) return "unknown";
    throw error;
  }
}

function evidenceOf(change: Applied, xid: string): Statement {
  const { table, operation, kept, xids = [] } = change;
  const rows = change.rows.slice(0, MAX_ROWS);
  const left = asLeft({ ...change, rows });
  const keys = table.key.map(({ column }, at) => ({
    name: `afpsql_k${at}`,
    type: columnOf(table, column).plain,
    cells: rows.map(
      ({ before, identity }) => (operation === "delete" ? before[kept.indexOf(column)] : identity[at]) ?? null,
    ),
  }));
  const statement = bound((bindings) => {
    const wanted = rowSet(bindings, [
      ...keys,
      { name: "afpsql_leaf", type: builtIn("oid"), cells: rows.map(({ leaf }) => leaf) },
      ...left.columns,
    ]);
    const holdsSame = `coalesce(${left.condition}, false)`;
    const isOlder = `age(t.xmin) > age(${bindings.text(xid)}::xid)`;
    // Without a key, a row is known by its version and its values.
    const isSameRow =
      keys.length > 0
        ? matchesRow(table, "t", "v")
        : `t.xmin::text = any(${bindings.array([xid, ...xids])}) and ${left.condition}`;
    const outputs: Record<keyof Evidence, string> = {
      isPresent: "count(*) > 0",
      isWritten: `count(*) filter (where ${holdsSame} and not ${isOlder}) > 0`,
      isUntouched: `count(*) filter (where ${isOlder} and not ${holdsSame}) > 0`,
    };
    return select({ outputs, from: `${wanted} v join ${allRows(table)} t on ${isSameRow}` });
  });
  return { ...statement, own: true };
}
