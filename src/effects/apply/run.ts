// Runs a plan in one transaction: one round trip to pin and write, and one to commit or roll back.
import { TICKET, type Ticket } from "../../db/commit-fate.ts";
import type { Session } from "../../db/session.ts";
import { type Guard, type Reply, rowsOf, type Statement, type Unit } from "../../db/statement.ts";
import type { Operation } from "../../protocol/effect.ts";
import { INSUFFICIENT_PRIVILEGE, SqlError } from "../../protocol/errors.ts";
import { type AnyBatch, countRows, idOf, type Row } from "../batch.ts";
import type { Plan } from "../plan.ts";
import { sprung, stateChanged } from "../refusals.ts";
import { adopting } from "../server.ts";
import type { Cell } from "../sql-text.ts";
import type { Identity } from "../target.ts";
import { noNewChildren, rowsUnchanged, tablesUnchanged } from "./pins.ts";
import { survivorsOf, type Written, writeStatement, writtenRows } from "./writes.ts";

export interface Outcome {
  /** The transaction's id, which every row that it wrote carries as its version. */
  readonly xid: string;
  /** By which the server can be asked later whether the transaction committed. */
  readonly ticket: Ticket;
  readonly identity: Identity;
  /** How many rows the server says were written, cascades aside. */
  readonly count: number;
  readonly written: readonly Written[];
  /** The ids of rows that a cascade should have deleted, but that a trigger or rule kept. */
  readonly spared: ReadonlySet<string>;
  /** The digests of the rows that a cascade updated. */
  readonly digests: ReadonlyMap<Row, Cell>;
  /** The replies to `around`, before and after the writes. */
  readonly observed: readonly Reply[];
}

const XID: Statement = { sql: "select pg_current_xact_id()::xid::text as xid" };
const CHECK_NOW: Statement = { sql: "set constraints all immediate" };
// With only nested loops left, rows are written in the order in which they are listed.
const IN_ORDER: Statement = {
  sql: "select set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)",
};

const SERIALIZATION_FAILURE = "40001";
const CLASHES = ["23001", "23503", "23505", "23P01"];

/** `guard.access` says whether to keep the writes. `around` runs before and after them, `conclude` before the commit. */
export function runPlan<T>(
  session: Session,
  guard: Guard,
  plan: Plan,
  sameDatabase: Statement,
  around: readonly Statement[],
  conclude: (outcome: Outcome) => T,
): Promise<T> {
  const attempt = (locks: boolean): Promise<T> => {
    const pins = pinsOf(plan, sameDatabase, locks);
    const work = async (unit: Unit): Promise<T> => {
      const writes = writeStatement(plan, guard.access === "rehearse");
      const result = conclude(await pinAndWrite(unit, plan, { pins, writes, around, locks }));
      await unit.finish([]);
      return result;
    };
    return session.unit({ ...guard, isolation: locks ? "read committed" : "repeatable read" }, work).catch((error) => {
      const index = error instanceof SqlError ? error.index : undefined;
      // Locking a row takes the right to update it. Without that, REPEATABLE READ notices the same changes.
      const mayNotLock = locks && (index ?? Infinity) < pins.length && error.fields.sqlstate === INSUFFICIENT_PRIVILEGE;
      if (mayNotLock) return attempt(false);
      throw explained(sprung(error), plan, locks);
    });
  };
  return attempt(true);
}

function pinsOf(plan: Plan, sameDatabase: Statement, locks: boolean): Statement[] {
  const lockOf = (batch: AnyBatch, at: number): Parameters<typeof rowsUnchanged>[1] => {
    if (!locks) return "";
    return batch.operation === "delete" || plan.attached.some((each) => each.batch === at)
      ? "for update"
      : "for no key update";
  };
  // Without cascades or triggers, the write's own count shows whether every row was unchanged.
  const pinsItself = plan.predictable && plan.attached.length === 0;
  return [
    sameDatabase,
    adopting(plan.server),
    tablesUnchanged(plan),
    ...plan.batches.flatMap((batch, at) =>
      pinsItself || batch.operation === "insert" ? [] : rowsUnchanged(batch, lockOf(batch, at)),
    ),
    ...plan.attached.map((pinned) => noNewChildren(plan, pinned)),
    ...(plan.ordered ? [IN_ORDER] : []),
  ];
}

interface Flight {
  readonly pins: readonly Statement[];
  readonly writes: Statement;
  readonly around: readonly Statement[];
  /** The pins lock their rows. */
  readonly locks: boolean;
}

async function pinAndWrite(unit: Unit, plan: Plan, { pins, writes, around, locks }: Flight): Promise<Outcome> {
  const isCertain = plan.predictable && locks;
  const reached = plan.batches.filter(
    ({ reach, operation, table }) => reach && (operation === "delete" ? !isCertain : table.key.length > 0),
  );
  const before = [...pins, ...around];
  const replies = await unit.send([...before, writes, CHECK_NOW, XID, TICKET, ...reached.map(survivorsOf), ...around]);
  const [wrote, , xid, ticket, ...rest] = replies.slice(before.length) as [Reply, Reply, Reply, Reply, ...Reply[]];
  const survivors = (operation: Operation): [Row, Cell][] =>
    reached.flatMap((batch, at) =>
      (batch.operation === operation ? rowsOf<{ n: number; digest: Cell }>(rest[at] as Reply) : []).map(
        ({ n, digest }): [Row, Cell] => [batch.rows[n - 1] as Row, digest],
      ),
    );
  const spared = survivors("delete").map(([row]) => idOf(row));
  const count = wrote.count ?? 0;
  const missed = countRows(plan.batches.filter(({ reach }) => !reach)) - count + spared.length;
  if (plan.predictable && missed > 0) {
    throw stateChanged(`${missed} of the rows were changed or deleted after the preview`);
  }
  return {
    xid: rowsOf<{ xid: string }>(xid)[0]?.xid as string,
    ticket: rowsOf<Ticket>(ticket)[0] as Ticket,
    identity: rowsOf<Identity>(replies[0] as Reply)[0] as Identity,
    count,
    written: writtenRows(wrote),
    spared: new Set(spared),
    digests: new Map(survivors("update")),
    observed: [...replies.slice(pins.length, before.length), ...rest.slice(reached.length)],
  };
}

/** A constraint that the preview found satisfied can only fail because the data has changed. */
function explained(error: unknown, plan: Plan, locked: boolean): unknown {
  if (!(error instanceof SqlError)) return error;
  const { sqlstate, message, detail, constraint = "" } = error.fields;
  const wasChecked = plan.predictable && plan.checked && !plan.uncheckedConstraints.includes(constraint);
  const hasChanged =
    (sqlstate === SERIALIZATION_FAILURE && (!locked || plan.predictable)) || (wasChecked && CLASHES.includes(sqlstate));
  if (!hasChanged) return error.with({ position: undefined });
  return stateChanged(`the data has changed since the preview: ${message}`).with({ sqlstate, detail });
}
