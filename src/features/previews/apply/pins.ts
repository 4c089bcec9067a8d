// The statements that come before an apply's writes. Each ends the transaction unless things are as previewed.

import { catalogQuery } from "../../../catalog/query.ts";
import type { Statement } from "../../../db/statement.ts";
import { ident } from "../../../sql/quote.ts";
import { type AnyDelta, leaving } from "../changes/delta.ts";
import type { Pinned, WritePlan } from "../changes/write-plan.ts";
import { type RowLock, type SelectList, select } from "../queries/builder.ts";
import {
  allRows,
  attachedRows,
  excludingChildren,
  locators,
  matchesUnchangedRow,
  versions,
} from "../queries/row-identity.ts";
import { rowSet } from "../queries/row-set.ts";
import { type Bindings, bound, compare, shown } from "../queries/sql-text.ts";
import { hiddenRows, raise, raiseForRows, stateChanged } from "../refusals.ts";
import { SHAPE } from "../tables/shape.ts";

const own = (write: (bindings: Bindings) => string): Statement => ({ ...bound(write), own: true });

export function tablesUnchanged({ deltas }: WritePlan): Statement {
  const tables = [...new Map(deltas.map(({ table }) => [table.oid, table])).values()];
  const changed = raise(stateChanged("a table was altered or dropped after the preview: "), "pinned.name");
  return catalogQuery(
    `select ${changed} from unnest($1::oid[], $2::text[], $3::text[]) pinned(oid, shape, name)
      where pinned.shape is distinct from (select ${SHAPE} from pg_class c where c.oid = pinned.oid)`,
    [tables.map(({ oid }) => oid), tables.map(({ shape }) => shape), tables.map(shown)],
  );
}

/** Pins every existing row of the plan, and the number of rows that refer to them. */
export function rowPins(plan: WritePlan, locks: boolean): Statement[] {
  // FOR UPDATE also keeps new children from attaching. It is only needed where a key is given up.
  const lockOf = ({ operation }: AnyDelta, at: number): RowLock =>
    operation === "delete" || plan.attached.some(({ delta }) => delta === at) ? "update" : "no key update";
  return [
    ...plan.deltas.flatMap((delta, at) =>
      delta.operation === "insert" ? [] : rowsUnchanged(delta, locks ? lockOf(delta, at) : undefined),
    ),
    ...plan.attached.map((pinned) => noNewChildren(plan, pinned)),
  ];
}

/** A query over those of the delta's rows, as `v`, that were written or deleted since it was read. */
export function changedRows(bindings: Bindings, delta: AnyDelta, outputs: SelectList, lock?: RowLock): string {
  const { table } = delta;
  const unchanged = select({
    from: `${allRows(table)} t`,
    where: [matchesUnchangedRow(table, "t", "v"), ...excludingChildren(bindings, table, "t", locators(delta))],
    fenced: true,
    lock,
  });
  const from = `${rowSet(bindings, [...locators(delta), versions(delta)])} v`;
  return select({ outputs, from, where: [`not exists (${unchanged})`] });
}

function rowsUnchanged(delta: AnyDelta, lock?: RowLock): Statement {
  const key = delta.table.key.map(({ column }, at) => `v.afpsql_k${at} as ${ident(column)}`);
  const outputs = key.length > 0 ? key : { ctid: "v.afpsql_ctid" };
  return own((bindings) =>
    raiseForRows(delta.table, changedRows(bindings, delta, outputs, lock), "changed or deleted after the preview"),
  );
}

/** The children that were previewed are pinned one by one, so the same count means the same rows. */
function noNewChildren(plan: WritePlan, { delta, link, leaves, count }: Pinned): Statement {
  const parents = leaving(plan.deltas[delta] as AnyDelta, link, leaves);
  return own((bindings) => {
    const child = bindings.text(shown(link.child));
    const grown = raise(stateChanged("a row was attached after the preview, and the cascade would reach it: "), child);
    return `select case when row_security_active(${bindings.text(link.child.oid)}::oid)
        then ${raise(hiddenRows("a table that the cascade reaches"))}
      when count(*) <> ${bindings.text(String(count))}::bigint then ${grown} end
      from ${attachedRows(bindings, parents, link)}`;
  });
}

/** Locks those of the rows that exist, whatever they hold, so that no other session gets to them first. */
export function lockedFirst(delta: AnyDelta): Statement {
  const { table } = delta;
  const key = table.key.map((part, at) => compare(`t.${ident(part.column)}`, part.operator, `v.afpsql_k${at}`));
  const locked = select({ from: `${allRows(table)} t`, where: key, fenced: true, lock: "no key update" });
  return own((bindings) => select({ from: `${rowSet(bindings, locators(delta))} v, lateral (${locked}) locked` }));
}
