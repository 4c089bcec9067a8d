// Every row of a stored proposal, in full, for a person who has no connection to its database.

import type { Proposal } from "../../proposals/store/format.ts";
import type { DetailRow, RowValues } from "../../protocol/effect.ts";
import { type Json, RawJson } from "../../protocol/json.ts";
import type { ShownBatch } from "./apply/shown.ts";
import { type AnyBatch, newValue, oldValue, type Row } from "./batch.ts";
import { columnOf, identityOf, reportedName } from "./catalog/table.ts";
import { labelOf } from "./change.ts";
import type { Cell } from "./sql-text.ts";
import { loadedPlan } from "./stored-rows.ts";

const NUMBER_TYPE = /^(int[248]|float[48]|numeric)$/;

/** Numbers and booleans look as they do in a frame. Any other value is its text. */
function asJson(cell: Cell, type: string): Json {
  if (cell !== null && NUMBER_TYPE.test(type) && /\d/.test(cell)) return new RawJson(cell);
  return cell !== null && type === "bool" ? cell === "t" : cell;
}

function reader(batch: AnyBatch, value: typeof oldValue, names: readonly string[]): (row: Row) => RowValues {
  const fields = names.map((name) => ({
    name,
    read: value(batch, name),
    type: columnOf(batch.table, name).plain.name,
  }));
  return (row) => Object.fromEntries(fields.map(({ name, read, type }) => [name, asJson(read(row), type)]));
}

function rowsOfBatch(batch: ShownBatch, main: string): DetailRow[] {
  const { table, operation, kept, columns, deferred, approximate = [] } = batch;
  const [value, known] = operation === "insert" ? [newValue, columns] : [oldValue, kept];
  const isKnown = (name: string): boolean => known.includes(name);
  const changed = operation === "delete" ? kept : [...new Set([...columns, ...deferred])].filter(isKnown);
  const key = reader(batch, value, identityOf(table).filter(isKnown));
  const [before, after] = [reader(batch, oldValue, changed), reader(batch, newValue, columns)];
  const label = value(batch, labelOf(table) ?? "");
  return batch.rows.map((row) => ({
    table: reportedName(table) === main ? undefined : reportedName(table),
    key: key(row),
    label: label(row),
    before: operation === "insert" ? null : before(row),
    after: operation === "delete" ? null : after(row),
    deferred: deferred.length > 0 ? deferred : undefined,
    approximate: approximate.length > 0 ? approximate : undefined,
  }));
}

export function everyRow(proposal: Proposal): DetailRow[] {
  const { rehearsed, batches } = loadedPlan(proposal);
  return (rehearsed ?? batches).flatMap((batch) => rowsOfBatch(batch, proposal.effect.table));
}
