import { ident } from "../../../../sql/quote.ts";
import type { Change } from "../../changes/delta.ts";
import { allOf, collated, equal } from "../../queries/sql-text.ts";
import { overlaps, type TableColumn, type TableInfo } from "../../tables/table.ts";
import { cast, unknownValue } from "./values.ts";

/**
 * Adds the new row to each row of the query `source`: the `wanted` columns by name, generated ones computed, and in
 * afpsql_into the table that will store it. `sqlFor` gives a column's SQL over `source`. For the `estimated`
 * columns that is a value although they are deferred.
 */
export function withNewRow(
  source: string,
  variants: readonly Change[],
  wanted: readonly TableColumn[],
  sqlFor: (column: TableColumn) => string,
  estimated: readonly string[] = [],
): string {
  const { table, operation, columns } = variants[0] as Change;
  const deferred = variants.flatMap((variant) => variant.deferred);
  const named = (column: TableColumn, sql: string): string =>
    `${collated(sql, column.collation)} as ${ident(column.name)}`;
  const generate = (column: TableColumn): string => {
    if (![...columns, ...deferred].includes(column.name)) return sqlFor(column);
    const value = cast(column.expression as string, column);
    const unknown = variants.flatMap((variant, at) =>
      column.reads.some((name) => variant.deferred.includes(name) && !estimated.includes(name)) ? at : [],
    );
    if (unknown.length === variants.length) return unknownValue(column);
    const isKnown = allOf(unknown.map((at) => `not ${equal("afpsql_variant", at)}`));
    return unknown.length > 0 ? `case when ${isKnown} then ${value} end` : value;
  };
  const stored = wanted.filter(({ generated }) => !generated).map((column) => named(column, sqlFor(column)));
  const generated = wanted.filter(({ generated }) => generated).map((column) => named(column, generate(column)));
  const stays = operation === "update" && !overlaps(columns, table.partitionColumns);
  const into = stays ? "afpsql_leaf" : overlaps(deferred, table.partitionColumns) ? table.oid : route(table);
  return [stored, generated, [`(${into})::pg_catalog.oid as afpsql_into`]]
    .filter((list) => list.length > 0)
    .reduce((inner, list) => `select *, ${list.join(", ")} from (${inner}) afpsql_s`, source);
}

function route(table: TableInfo): string {
  if (table.partitionColumns.length === 0) return table.oid;
  const leaves = table.members.filter(({ kind }) => kind !== "p");
  return `case when false then 0 ${leaves.map(({ oid, bound }) => `when ${bound ?? "true"} then ${oid}`).join(" ")} end`;
}
