// The columns that a file fills, and which of its values belong to each.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import { Failure } from "../../../protocol/errors.ts";
import type { DateKind } from "./dates.ts";
import { type FileLayout, looseName } from "./layout.ts";

/** How a value is read. Text stays as it is; a token has no spaces around it, and is never the empty string. */
type ValueKind = "text" | "token" | "json" | "integer" | "number" | "money" | DateKind;

export interface TypedColumn {
  readonly name: string;
  /** As SQL. */
  readonly type: string;
  readonly kind: ValueKind;
}

export interface FileColumn extends TypedColumn {
  /** Its place in a row of the file, from 0. */
  readonly index: number;
}

const BASE_TYPES: Readonly<Record<Exclude<ValueKind, "text">, readonly number[]>> = {
  integer: [20, 21, 23],
  number: [700, 701, 1700],
  money: [790],
  date: [1082],
  timestamp: [1114],
  timestamptz: [1184],
  json: [114, 3802],
  // boolean, cidr, macaddr, inet, time, interval, timetz, uuid
  token: [16, 650, 829, 869, 1083, 1186, 1266, 2950],
};

/** By the OID of a type that is no domain. */
export const valueKindOf = (oid: number): ValueKind =>
  (Object.entries(BASE_TYPES).find(([, oids]) => oids.includes(oid))?.[0] as ValueKind | undefined) ?? "text";

/** Money is read by the session's lc_monetary, under which a point may group thousands. */
export const MONEY_SAMPLE: Statement = {
  sql: "select 0.25::pg_catalog.money::pg_catalog.text as sample",
  unscreened: true,
};

export const hasMoneyComma = (reply: Reply): boolean => !!rowsOf<{ sample: string }>(reply)[0]?.sample.includes("0,2");

/** The columns that the file has, in its order. A name that is spelt exactly wins over one in other case or spacing. */
export function placeColumns<T extends TypedColumn>(
  columns: readonly T[],
  { names, headerLine }: FileLayout,
  path: string,
): (T & FileColumn)[] {
  if (headerLine === 0) return columns.slice(0, names.length).map((column, index) => ({ ...column, index }));
  const exact = new Set(names);
  const loose = columns
    .filter(({ name }) => !exact.has(name))
    .map((column) => ({ column, key: looseName(column.name) }));
  const unclear = (message: string): Failure =>
    new Failure("invalid_request", `in line ${headerLine} of ${path}, ${message}`, {
      file: path,
      line: headerLine,
      hint: "Spell each column's name exactly, and once.",
    });
  const placed = new Map<string, T & FileColumn>();
  for (const [index, name] of names.entries()) {
    const key = looseName(name);
    const named = columns.filter((column) => column.name === name);
    const [column, other] = named[0] ? named : loose.filter((each) => each.key === key).map((each) => each.column);
    if (!column) continue;
    if (other) throw unclear(`"${name}" could mean the column ${column.name} or ${other.name}`);
    if (placed.has(column.name)) throw unclear(`the column ${column.name} is named twice`);
    placed.set(column.name, { ...column, index });
  }
  return [...placed.values()];
}
