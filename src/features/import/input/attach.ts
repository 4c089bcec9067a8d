// Puts files into a statement as WITH items over array parameters. The rows then travel with the statement, so a proposal
// holds them and needs the file no more.
import type { Node, WithClause } from "libpg-query";
import { wrongParamCount } from "../../../db/round-trip-error.ts";
import { Failure, SqlError } from "../../../protocol/errors.ts";
import type { Json } from "../../../protocol/json.ts";
import type { SqlInput } from "../../../protocol/sql-source.ts";
import { parseOne } from "../../../sql/classify.ts";
import { as, nodesOf } from "../../../sql/parser.ts";
import { ident } from "../../../sql/quote.ts";
import type { InputTable } from "./read-input.ts";

/** It is there only for a statement that names it, so that `select *` gives the file's own columns. */
const LINE = "_line";

interface Attached extends SqlInput {
  /** The names of the files that the statement reads. */
  readonly reads: readonly string[];
  /** The error with its position in the statement as it was typed. */
  asTyped(error: unknown): unknown;
}

export type Attach = (statement: SqlInput) => Promise<Attached>;

export async function attachInputs({ sql, params = [] }: SqlInput, tables: readonly InputTable[]): Promise<Attached> {
  const node = await parseOne(sql);
  const nodes = [...nodesOf(node)];
  // The table that a statement writes to is no such node, and is never a WITH item.
  const relations = nodes.flatMap((each) => as("RangeVar", each) ?? []).filter(({ schemaname }) => !schemaname);
  const read = tables.filter(({ name }) => relations.some(({ relname }) => relname === name));
  const reads = read.map(({ name }) => name);
  if (read.length === 0) return { sql, params, reads, asTyped: (error) => error };

  const highest = nodes.reduce((most, each) => Math.max(most, as("ParamRef", each)?.number ?? 0), 0);
  if (highest !== params.length) throw wrongParamCount(highest, params.length);
  const bound: Json[] = [...params];
  const wantsLine = nodes.some((each) => as("String", each)?.sval === LINE);
  const items = read.map((table) => withItem(table, wantsLine, bound)).join(", ");

  const first = as("CommonTableExpr", withClauseOf(node)?.ctes?.[0]);
  const before = first ? Buffer.from(sql).toString("utf8", 0, first.location) : "";
  const added = first ? ` ${items}, ` : `with ${items} `;
  const [start, length] = [[...before].length, [...added].length];
  return {
    sql: before + added + sql.slice(before.length),
    params: bound,
    reads,
    asTyped(error) {
      if (!(error instanceof SqlError) || !(Number(error.fields.position) > start)) return error;
      const position = Number(error.fields.position) - length;
      return error.with({ position: position > start ? String(position) : undefined });
    },
  };
}

function withClauseOf(node: Node): WithClause | undefined {
  const fields =
    as("SelectStmt", node) ??
    as("InsertStmt", node) ??
    as("UpdateStmt", node) ??
    as("DeleteStmt", node) ??
    as("MergeStmt", node);
  if (fields) return fields.withClause;
  throw new Failure("invalid_request", "only SELECT, INSERT, UPDATE, DELETE and MERGE can read an input");
}

/** Adds each column's values to `params`. */
function withItem({ name, columns, lines }: InputTable, wantsLine: boolean, params: Json[]): string {
  const hasLine = wantsLine && !columns.some((column) => column.name === LINE);
  const all = hasLine ? [...columns, { name: LINE, type: "integer", values: lines }] : columns;
  const arrays = all.map(({ values }) => `pg_catalog.unnest($${params.push(values)}::pg_catalog.text[])`);
  const names = all.map((column) => ident(column.name));
  const casts = all.map(({ type }, at) => `cast(${names[at]} as ${type})`);
  const rows = `select ${casts.join(", ")} from rows from (${arrays.join(", ")}) as file(${names.join(", ")})`;
  return `${ident(name)}(${names.join(", ")}) as materialized (${rows})`;
}
