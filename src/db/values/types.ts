import type { RowStyle } from "../../protocol/options.ts";
import { arrayWriter, compositeWriter, membersOf, vectorWriter } from "./containers.ts";
import { type Writer, writeBoolean, writeBytea, writeJson, writeMoment, writeNumber, writeText } from "./scalars.ts";

/** `wide` numbers are those that a double can't always hold. */
type ScalarKind = "text" | "boolean" | "number" | "wide" | "json" | "moment" | "bytea";

/** Flags for the values whose text follows extra_float_digits, and DateStyle. */
export const FLOATS = 1;
export const DATES = 2;

/** How a type's text is laid out. A domain has its own name and its base type's layout. */
export type PgType = { readonly name: string } & (
  | { readonly kind: ScalarKind; readonly contents?: number }
  | { readonly kind: "array"; readonly element: PgType; readonly delimiter: string }
  | { readonly kind: "vector"; readonly element: PgType }
  | { readonly kind: "composite"; readonly fields: readonly { readonly name: string; readonly type: PgType }[] }
);

/** Name, OID, OID of its array type, layout and contents. These OIDs are the same on every server. */
const SCALARS: readonly (readonly [string, number, number, ScalarKind?, number?])[] = [
  ["bool", 16, 1000, "boolean"],
  ["bytea", 17, 1001, "bytea"],
  ["char", 18, 1002],
  ["name", 19, 1003],
  ["int8", 20, 1016, "wide"],
  ["int2", 21, 1005, "number"],
  ["int4", 23, 1007, "number"],
  ["text", 25, 1009],
  ["oid", 26, 1028],
  ["tid", 27, 1010],
  ["xid", 28, 1011],
  ["json", 114, 199, "json"],
  ["xml", 142, 143],
  ["point", 600, 1017, "text", FLOATS],
  ["cidr", 650, 651],
  ["float4", 700, 1021, "number", FLOATS],
  ["float8", 701, 1022, "number", FLOATS],
  ["money", 790, 791],
  ["macaddr", 829, 1040],
  ["inet", 869, 1041],
  ["bpchar", 1042, 1014],
  ["varchar", 1043, 1015],
  ["date", 1082, 1182, "moment", DATES],
  ["time", 1083, 1183],
  ["timestamp", 1114, 1115, "moment", DATES],
  ["timestamptz", 1184, 1185, "moment", DATES],
  ["interval", 1186, 1187],
  ["timetz", 1266, 1270],
  ["bit", 1560, 1561],
  ["varbit", 1562, 1563],
  ["numeric", 1700, 1231, "wide"],
  ["regclass", 2205, 2210],
  ["regtype", 2206, 2211],
  ["record", 2249, 2287, "text", FLOATS | DATES],
  ["uuid", 2950, 2951],
  ["tsvector", 3614, 3643],
  ["jsonb", 3802, 3807, "json"],
  ["xid8", 5069, 271],
];

export const COMMON_TYPES: ReadonlyMap<number, PgType> = new Map([
  [2278, { name: "void", kind: "text" }],
  ...SCALARS.flatMap(([name, oid, arrayOid, kind = "text", contents]): [number, PgType][] => [
    [oid, { name, kind, contents }],
    [arrayOid, { name: `_${name}`, kind: "array", element: { name, kind, contents }, delimiter: "," }],
  ]),
]);

export const isFloat = (oid: number): boolean => oid === 700 || oid === 701;

/** A type not yet seen may hold anything. */
export function typeContents(type: PgType | undefined): number {
  if (!type) return FLOATS | DATES;
  if ("element" in type) return typeContents(type.element);
  if ("fields" in type) return type.fields.reduce((all, field) => all | typeContents(field.type), 0);
  return type.contents ?? 0;
}

const SCALAR_WRITERS: Readonly<Record<ScalarKind, Writer>> = {
  text: writeText,
  boolean: writeBoolean,
  number: writeNumber,
  wide: writeNumber,
  json: writeJson,
  moment: writeMoment,
  bytea: writeBytea,
};

export function writerFor(type: PgType, numbers: RowStyle["numbers"]): Writer {
  switch (type.kind) {
    case "array":
      return arrayWriter(writerFor(type.element, numbers), type.delimiter.charCodeAt(0));
    case "vector":
      return vectorWriter(writerFor(type.element, numbers));
    case "composite": {
      const writers = type.fields.map((field) => writerFor(field.type, numbers));
      const names = type.fields.map((field) => field.name);
      return compositeWriter(membersOf(writers, names));
    }
    default:
      return type.kind === "wide" && numbers === "string" ? writeText : SCALAR_WRITERS[type.kind];
  }
}
