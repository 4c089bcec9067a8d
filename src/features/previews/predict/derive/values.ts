// Turns the value that a statement assigns into the value that the column would hold.
import { as } from "../../../../sql/parser.ts";
import { qualified } from "../../../../sql/quote.ts";
import { equal, oidOf } from "../../queries/sql-text.ts";
import { raise, unsupported } from "../../refusals.ts";
import type { TableColumn, Typed } from "../../tables/table.ts";
import { listedValues, type Value } from "../statement/clauses.ts";
import { rowFields, sourceText, type TokenTrees } from "../statement/token-trees.ts";
import type { Derivation } from "./derivation.ts";

/**
 * An assignment cast. The server has already accepted the statement, so the cast is allowed, and an explicit one
 * differs only in that it cuts a string that is too long. The type's length function fails instead.
 */
export function cast(sql: string, { type, plain, element, limit }: Typed): string {
  if (limit === null) return `(${sql})::${type}`;
  const whole = `(${sql})::${qualified(plain)}`;
  if (!element) return `${qualified(plain)}(${whole}, ${limit}, false)::${type}`;
  const fitted = `pg_catalog.count(${qualified(element)}(afpsql_item, ${limit}, false))`;
  return `(select case when (select ${fitted} from pg_catalog.unnest(afpsql_v) afpsql_item) is not null then afpsql_v end
    from (select ${whole} as afpsql_v offset 0) afpsql_v)::${type}`;
}

/** A cast on ARRAY[…] itself would reach inside, and change the type in which its elements are computed. */
export function sqlOf({ node, pieces }: Value): string {
  return as("A_ArrayExpr", node) ? `coalesce(${sourceText(pieces)})` : sourceText(pieces);
}

export function assigned(value: Value, column: Typed): string {
  const row = as("RowExpr", value.node);
  const { fields } = column;
  if (!row || !fields) return cast(sqlOf(value), column);
  const values = listedValues(row.args ?? [], rowFields(value.pieces));
  return `row(${values.map((each, at) => assigned(each, fields[at] as Typed)).join(", ")})::${column.type}`;
}

/** Stands in for a value that only the apply will know. It passes no domain's NOT NULL. */
export const unknownValue = (column: Typed): string => `null::${qualified(column.plain)}`;

export const defaultValue = (column: TableColumn): string | undefined =>
  column.defers ? undefined : cast(column.expression ?? "null", column);

/** Tells whether the value draws from the column's own sequence, which is the same as asking for its default. */
export function drawsDefault({ node, pieces }: Value, column: TableColumn, derivation: Derivation): boolean {
  const name = as("String", as("FuncCall", node)?.funcname?.at(-1))?.sval;
  const argument: TokenTrees | undefined = pieces.length > 1 ? pieces.at(-1)?.inner : undefined;
  if (name !== "nextval" || !argument || !column.sequence) return false;
  const refusal = unsupported(`nextval() for ${column.name} names a sequence other than the column's own`);
  const named = `(${sourceText(argument)})::pg_catalog.regclass::pg_catalog.oid`;
  derivation.guard(`select ${raise(refusal)} where not ${equal(named, oidOf(column.sequence))}`);
  return true;
}

/** The SQL of a value for a whole column, or undefined if it is left to the apply. */
export function columnValue(value: Value, column: TableColumn, derivation: Derivation): string | undefined {
  if (as("SetToDefault", value.node)) return column.generated ? unknownValue(column) : defaultValue(column);
  return drawsDefault(value, column, derivation) ? undefined : assigned(value, column);
}
