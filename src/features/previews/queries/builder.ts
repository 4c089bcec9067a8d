// Lays out whole statements from named clauses. A clause is SQL already; the names of columns are quoted here.

import { ident } from "../../../sql/quote.ts";
import { allOf } from "./sql-text.ts";

/** Expressions, either as they are or under the names that they are to have. */
export type SelectList = readonly string[] | Readonly<Record<string, string>>;

/** The SQL of each column's new value. A Map, since an object would reorder columns whose names are numbers. */
export type ColumnValues = ReadonlyMap<string, string>;

interface Filtered {
  readonly from?: string;
  /** All must hold. */
  readonly where?: readonly string[];
}

interface Select extends Filtered {
  readonly outputs?: SelectList;
  readonly orderBy?: string;
  readonly limit?: number;
  /** The planner may not merge it into the query around it, so as a lateral subquery it runs once for each row. */
  readonly fenced?: boolean;
  readonly lock?: RowLock;
}

export type RowLock = "update" | "no key update";

interface Dml extends Filtered {
  /** With its alias. */
  readonly table: string;
  readonly returning?: SelectList;
}

interface WithItem {
  readonly name: string;
  readonly query: string;
}

const clause = (keywords: string, body: string | number | undefined): string =>
  body === undefined || body === "" ? "" : ` ${keywords} ${body}`;

const whereClause = (conditions: readonly string[] = []): string =>
  conditions.length > 0 ? clause("where", allOf(conditions)) : "";

function outputList(outputs: SelectList = []): string {
  if (Array.isArray(outputs)) return outputs.join(", ");
  return Object.entries(outputs)
    .map(([name, sql]) => `${sql} as ${ident(name)}`)
    .join(", ");
}

export function select({ outputs, from, where, orderBy, limit, fenced, lock }: Select): string {
  return [
    `select ${outputList(outputs)}`.trimEnd(),
    clause("from", from),
    whereClause(where),
    clause("order by", orderBy),
    clause("limit", limit),
    fenced ? " offset 0" : "",
    clause("for", lock),
  ].join("");
}

/** Inserts a row for each row of `from`. Identity columns take the values given, and other columns their defaults. */
export function insertInto({ table, values, from, where, returning }: Dml & { readonly values: ColumnValues }): string {
  const columns = values.size > 0 ? ` (${[...values.keys()].map(ident).join(", ")})` : "";
  const rows = select({ outputs: [...values.values()], from, where });
  return `insert into ${table}${columns} overriding system value ${rows}${clause("returning", outputList(returning))}`;
}

export function update({ table, values, from, where, returning }: Dml & { readonly values: ColumnValues }): string {
  const assignments = [...values].map(([column, sql]) => `${ident(column)} = ${sql}`).join(", ");
  return `update ${table} set ${assignments}${clause("from", from)}${whereClause(where)}${clause("returning", outputList(returning))}`;
}

export function deleteFrom({ table, from, where, returning }: Dml): string {
  return `delete from ${table}${clause("using", from)}${whereClause(where)}${clause("returning", outputList(returning))}`;
}

export const unionAll = (queries: readonly string[]): string => queries.join(" union all ");

/** RECURSIVE lets an item read one that is listed after it. */
export const withRecursive = (items: readonly WithItem[], query: string): string =>
  `with recursive ${items.map(({ name, query }) => `${name} as (${query})`).join(", ")} ${query}`;
