// The form of any frame that has no layout of its own.
import { encodeJson, type Json, parseJson } from "../../protocol/json.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import { printable } from "../terminal.ts";
import { cellText, Grid } from "./grid.ts";
import type { Members, Style } from "./style.ts";

export const isRecord = (value: Json | undefined): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof RawJson);

const isFlat = (value: Json): value is Members => isRecord(value) && !Object.values(value).some(isRecord);

const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

/** `name: value` lines. Nulls are left out, and a list of records is a table. */
export function fieldLines(fields: object, style: Style): string[] {
  const present = Object.entries(fields).filter(([, value]) => value !== null);
  return recordLines(parseJson(encodeJson(Object.fromEntries(present))) as Members, style);
}

function recordLines(record: Members, style: Style): string[] {
  const own = style.layouts.map((layout) => layout(record, style)).find(Boolean);
  return Object.entries(record).flatMap(([name, value]) => own?.get(name) ?? memberLines(name, value, style));
}

function memberLines(name: string, value: Json, style: Style): string[] {
  const label = style.paint.dim(`${printable(name)}:`);
  if (isRecord(value)) return [label, ...indented(recordLines(value, style))];
  if (typeof value === "string") return textLines(label, value);
  if (!Array.isArray(value)) return [`${label} ${cellText(value)}`];
  if (value.length === 0) return [`${label} none`];
  if (value.every(isFlat)) return [label, ...indented(tableLines(value, style))];
  if (!value.every(isRecord)) return [`${label} ${value.map(cellText).join(", ")}`];
  return [label, ...indented(value.flatMap((item) => [...recordLines(item, style), ""]).slice(0, -1))];
}

/** Further lines are indented behind a bar, so that none can pass for a line of ours. */
export function textLines(label: string, text: string): string[] {
  const [first, ...rest] = text.split(/\r?\n/).map(printable);
  return [`${label} ${first}`, ...rest.map((line) => `  │ ${line}`)];
}

function tableLines(records: readonly Members[], { paint }: Style): string[] {
  const names = [...new Set(records.flatMap(Object.keys))];
  const cell = (record: Members, name: string): Json => (Object.hasOwn(record, name) ? (record[name] as Json) : "");
  return new Grid(names, paint).lines(records.map((record) => names.map((name) => cell(record, name))));
}
