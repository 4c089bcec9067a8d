// The statements that come before an apply's writes. Each ends the transaction unless things are as previewed.
import type { Statement } from "../../db/statement.ts";
import {
  type AnyBatch,
  allRows,
  attachedRows,
  leaving,
  locateUnchanged,
  locators,
  rowSet,
  versions,
} from "../batch.ts";
import shapeSql from "../catalog/shape.sql?raw";
import type { Pinned, Plan } from "../plan.ts";
import { hiddenRows, stateChanged, trap } from "../refusals.ts";
import { arrayText, bound, shown } from "../sql-text.ts";

export function tablesUnchanged({ batches }: Plan): Statement {
  const tables = [...new Map(batches.map(({ table }) => [table.oid, table])).values()];
  const changed = trap(stateChanged("a table was altered or dropped after the preview: "), "pinned.name");
  return {
    sql: `select ${changed} from unnest($1::oid[], $2::text[], $3::text[]) pinned(oid, shape, name)
      where pinned.shape is distinct from (select ${shapeSql} from pg_class c where c.oid = pinned.oid)`,
    params: [tables.map(({ oid }) => oid), tables.map(({ shape }) => shape), tables.map(shown)].map(arrayText),
  };
}

/** FOR UPDATE also keeps new children from attaching. It is only needed where a key is given up. */
export function rowsUnchanged(batch: AnyBatch, lock: "" | "for update" | "for no key update"): Statement {
  const { table } = batch;
  const key = table.key.map((_, at) => `v.afpsql_k${at}`).join(", ") || "v.afpsql_ctid";
  const changed = stateChanged("a row was changed or deleted after the preview: ");
  return bound(
    (bindings) => `select ${trap(changed, `${bindings.text(shown(table))}, ' ', row(${key})`)}
      from ${rowSet(bindings, [...locators(batch), versions(batch)])} v where not exists (select from ${allRows(table)} t
        where ${locateUnchanged(table, "t", "v")} offset 0 ${lock})`,
  );
}

/** The children that were previewed are pinned one by one, so the same count means the same rows. */
export function noNewChildren(plan: Plan, { batch, link, leaves, count }: Pinned): Statement {
  const parents = leaving(plan.batches[batch] as AnyBatch, link, leaves);
  return bound((bindings) => {
    const child = bindings.text(shown(link.child));
    const grown = trap(stateChanged("a row was attached after the preview, and the cascade would reach it: "), child);
    return `select case when row_security_active(${bindings.text(link.child.oid)}::oid)
        then ${trap(hiddenRows("a table that the cascade reaches"))}
      when count(*) <> ${bindings.text(String(count))}::bigint then ${grown} end
      from ${attachedRows(bindings, parents, link)}`;
  });
}
