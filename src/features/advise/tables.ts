// The tables that a workload scans, and whether one of their indexes already does a candidate's job.
import type { Context } from "../../core/context.ts";
import { rowsOf } from "../../db/statement.ts";
import { askForAvailable } from "../inspect/catalog.ts";
import tablesSql from "./tables.sql?raw";

export interface ColumnFacts {
  readonly name: string;
  readonly quoted: string;
  readonly type: string;
  /** As in pg_type. */
  readonly category: string;
  readonly width: number | null;
  readonly distinct: number | null;
  /** Values from the statistics that few rows have, or lie beyond. */
  readonly rarest: string | null;
  readonly lowest: string | null;
  readonly highest: string | null;
}

export interface IndexKey {
  readonly sql: string;
  readonly is_descending?: boolean;
  readonly is_nulls_first?: boolean;
  readonly is_for_patterns?: boolean;
}

export interface IndexShape {
  readonly method: string;
  readonly keys: readonly IndexKey[];
  readonly predicate?: string | null;
  readonly is_unique?: boolean;
  /** How many of the first keys are only tested for equality, so that their order is free. */
  readonly equalities?: number;
}

export interface ScannedTable {
  readonly schema: string;
  readonly name: string;
  /** The OID and the name of the table to put an index on. */
  readonly root: string;
  readonly path: string;
  readonly rows: number;
  readonly is_part: boolean;
  readonly is_analyzed: boolean;
  readonly columns: readonly ColumnFacts[] | null;
  readonly indexes: readonly IndexShape[];
}

export const tableId = (schema = "", name = ""): string => `${schema}\0${name}`;

export async function scannedTables(ids: Iterable<string>, context: Context): Promise<Map<string, ScannedTable>> {
  const tables = [...new Set(ids)].map((id) => id.split("\0")).map(([schema, name]) => ({ schema, name }));
  const { value } = await askForAvailable(context, [{ sql: tablesSql, asked: { tables } }]);
  return new Map(rowsOf<ScannedTable>(value[0]).map((table) => [tableId(table.schema, table.name), table]));
}

/** A plan and the catalog differ in their parentheses, and in how they show that a varchar is compared as text. */
const plain = (sql: string): string => sql.replace(/::text\b|[\s()]/g, "");
const conjunctsOf = (predicate: IndexShape["predicate"]): string[] => predicate?.split(" AND ").map(plain) ?? [];
const idOf = (key: IndexKey): string => `${plain(key.sql)} ${key.is_for_patterns ?? false}`;

export function covers(index: IndexShape, wanted: IndexShape): boolean {
  const { keys, equalities = 0 } = wanted;
  const implied = conjunctsOf(wanted.predicate);
  if (index.method !== wanted.method || !conjunctsOf(index.predicate).every((each) => implied.includes(each))) {
    return false;
  }
  const equal = keys.slice(0, equalities).map((key) => plain(key.sql));
  const isEqual = (key: IndexKey): boolean => equal.includes(plain(key.sql));
  if (index.is_unique && index.keys.every(isEqual)) return true;
  // A whole index finds the rows of a partial one too, but only among all the others.
  if (wanted.predicate && !index.predicate && equalities === 0) return false;
  if (index.keys.length < keys.length || !index.keys.slice(0, equalities).every(isEqual)) return false;

  const pairs = keys.slice(equalities).map((key, at) => [key, index.keys[equalities + at] as IndexKey] as const);
  const flips = pairs.flatMap(([a, b]) => [
    !a.is_descending !== !b.is_descending,
    !a.is_nulls_first !== !b.is_nulls_first,
  ]);
  // An index can be read backwards.
  return pairs.every(([a, b]) => idOf(a) === idOf(b)) && new Set(flips).size <= 1;
}
