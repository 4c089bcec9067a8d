// The names that PostgreSQL gives to what a statement leaves unnamed. See makeObjectName and ChooseRelationName.
import type { IndexElem } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { nameParts } from "../names.ts";
import { columnNameOf, uncast } from "./expressions.ts";
import type { SchemaRelation } from "./objects.ts";
import type { SchemaModel } from "./schema.ts";

const NAME_BYTES = 63;

/** `orders_customer_id_fkey`, with a number after it if that is taken. */
export function generatedName(
  table: SchemaRelation,
  columns: readonly string[],
  label: string,
  model: SchemaModel,
): string {
  for (let pass = 0; ; pass++) {
    const name = shortened(table.name, columns.join("_"), `${label}${pass || ""}`);
    if (!model.named(name).some((other) => (other.schema ?? other.table?.schema) === table.schema)) return name;
  }
}

function shortened(first: string, second: string, label: string): string {
  const room = NAME_BYTES - label.length - (second ? 2 : 1);
  let [a, b] = [Buffer.byteLength(first), Buffer.byteLength(second)];
  while (a + b > room) a > b ? a-- : b--;
  const cut = (text: string, bytes: number): string =>
    text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
  return [cut(first, a), cut(second, b), label].filter(Boolean).join("_");
}

/** What an index's columns add to its name. */
export function indexColumnNames(elements: readonly IndexElem[]): string[] {
  const names: string[] = [];
  for (const { name, expr } of elements) {
    const value = uncast(expr);
    const called = nameParts(as("FuncCall", value)?.funcname).at(-1) ?? (as("CoalesceExpr", value) && "coalesce");
    const stem = name ?? columnNameOf(value) ?? called ?? nameParts(as("TypeCast", expr)?.typeName).at(-1) ?? "expr";
    let unique = stem;
    for (let pass = 1; names.includes(unique); pass++) unique = `${stem}${pass}`;
    names.push(unique);
  }
  return names;
}
