// Assignments to a part of a column, which PostgreSQL can evaluate only inside a write, restated as expressions.
import { SqlError } from "../../../../protocol/errors.ts";
import { ident, qualified } from "../../../../sql/quote.ts";
import { allOf, asText, compare, equal, infix } from "../../queries/sql-text.ts";
import { raise, unsupported } from "../../refusals.ts";
import type { Typed } from "../../tables/table.ts";
import type { Indirection } from "../statement/clauses.ts";
import { sourceText, type TokenTrees } from "../statement/token-trees.ts";
import { cast } from "./values.ts";

/** Has an expression of the user's evaluated once, in the statement's own scope, and names the result. */
export type EvaluateOnce = (sql: string) => string;

/** The column's value, `current`, with the part at `path` replaced by the user's expression `value`. */
export function withPart(
  column: Typed,
  current: string,
  path: readonly Indirection[],
  value: string,
  input: EvaluateOnce,
): string {
  const [step] = path;
  if (column.plain.name === "jsonb" && path.every((each) => "index" in each)) {
    const keys = path.map(({ index }) => input(asText(sourceText(index))));
    return withJsonPath(current, keys, `coalesce(${input(`(${value})::pg_catalog.jsonb`)}, 'null')`);
  }
  if (step && path.length === 1) {
    if ("field" in step && column.fields) return withField(column, column.fields, current, step.field, value, input);
    if ("index" in step && column.plain.name === "hstore") {
      return withKey(column, current, input(asText(sourceText(step.index))), input(asText(value)));
    }
    if (!("field" in step) && column.element) return withElements(column, current, step, value, input);
  }
  throw unsupported(`this assignment to a part of ${column.name} can't be previewed; assign the whole column`);
}

function withField(
  column: Typed,
  fields: readonly Typed[],
  current: string,
  name: string,
  value: string,
  input: EvaluateOnce,
): string {
  const values = fields.map((field) => (field.name === name ? input(cast(value, field)) : `(r).${ident(field.name)}`));
  return `(select row(${values.join(", ")})::${column.type} from (select ${current} as r) afpsql_r)`;
}

const failWith = (error: Parameters<typeof raise>[0], type: string): string => `${asText(raise(error))}::${type}`;

function withKey({ plain }: Typed, current: string, key: string, value: string): string {
  const type = qualified(plain);
  const nullKey = new SqlError({ sqlstate: "22004", message: "hstore subscript in assignment must not be null" });
  const joined = compare(`coalesce((${current})::${type}, '')`, { ...plain, name: "||" }, `${type}(${key}, ${value})`);
  return `case when ${key} is null then ${failWith(nullKey, type)} else ${joined} end`;
}

/** The array grows as far as it has to in either direction, with nulls in any gap. */
function withElements(
  column: Typed,
  current: string,
  step: Exclude<Indirection, { field: string }>,
  value: string,
  input: EvaluateOnce,
): string {
  const type = qualified(column.plain);
  const bound = (pieces: TokenTrees, otherwise: string): string =>
    pieces.length > 0 ? input(`(${sourceText(pieces)})::int`) : `pg_catalog.${otherwise}(a, 1)`;
  const isSlice = !("index" in step);
  const first = isSlice ? bound(step.lower, "array_lower") : bound(step.index, "");
  const last = isSlice ? bound(step.upper, "array_upper") : first;
  const source = input(`(${value})::${isSlice ? type : qualified(column.element ?? column.plain)}`);
  const offset = infix("n", "-", first);
  const element = isSlice ? `${source}[${infix(`pg_catalog.array_lower(${source}, 1)`, "+", offset)}]` : source;
  const isLongEnough = infix(`pg_catalog.cardinality(${source})`, ">", infix(last, "-", first));
  const fits = allOf([
    equal("coalesce(pg_catalog.array_ndims(a), 1)", 1),
    infix(first, "<=", last),
    ...(isSlice ? [equal(`pg_catalog.array_ndims(${source})`, 1), isLongEnough] : []),
  ]);
  const items = `array(select case when ${infix("n", ">=", first)} and ${infix("n", "<=", last)} then ${element} else a[n] end
    from pg_catalog.generate_series(low, high) n)`;
  const nullSubscript = new SqlError({ sqlstate: "22004", message: "array subscript in assignment must not be null" });
  const refusal = unsupported(`${column.name} has several dimensions, or the slice doesn't fit its source`);
  // A concatenation starts where its first array does.
  return `(select case
      when ${first} is null or ${last} is null then ${failWith(nullSubscript, type)}
      when ${fits} then (select pg_catalog.array_cat(pg_catalog.array_fill(items[1], array[1], array[low]), items[2:])
        from (select ${items} as items offset 0) afpsql_items)::${type}
      else ${failWith(refusal, type)} end
    from (select (${current})::${type} as a) afpsql_a,
      least(pg_catalog.array_lower(a, 1), ${first}) low, greatest(pg_catalog.array_upper(a, 1), ${last}) high)`;
}

/** Missing objects are created on the way. Where PostgreSQL would create or pad an array, or fail, this refuses. */
function withJsonPath(current: string, [key, ...rest]: readonly string[], value: string): string {
  if (key === undefined) return value;
  const refusal = unsupported("this jsonb subscript would pad or create an array, or meets a scalar; use jsonb_set");
  const [doc, part] = [`afpsql_doc${rest.length}`, `afpsql_part${rest.length}`];
  const isA = (type: string): string => equal(`pg_catalog.jsonb_typeof(${doc})`, `'${type}'`);
  const isNumber = infix(key, "~", "'^[[:space:]]*[-+]?[0-9]+$'");
  const member = `pg_catalog.jsonb_build_object(${key}, ${part})`;
  const inner = infix(doc, "#>", `array[${key}]`);
  return `(select case
      when ${doc} is null and not ${isNumber} then ${member}
      when ${isA("object")} and ${key} is not null then ${infix(doc, "||", member)}
      when ${isA("array")} and (${inner} is not null or ${equal(key, asText(`pg_catalog.jsonb_array_length(${doc})`))})
        then pg_catalog.jsonb_set(${doc}, array[${key}], ${part})
      else ${failWith(refusal, "pg_catalog.jsonb")} end
    from (select (${current})::pg_catalog.jsonb as ${doc}) afpsql_d,
      lateral (select ${withJsonPath(inner, rest, value)} as ${part}) afpsql_p)`;
}
