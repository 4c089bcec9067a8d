// Rows that a command has already put in a `result` frame, in a format for rows.
import type { WriteBytes } from "../../core/outlet.ts";
import type { RowSink } from "../../db/statement.ts";
import { dataRow } from "../../db/values/data-row.ts";
import type { PgType } from "../../db/values/types.ts";
import type { ResultFrame } from "../../protocol/frames.ts";
import { encodeJson, type Json, parseJson } from "../../protocol/json.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import { type Layout, sinkFor } from "./outlet.ts";

export function writeResult({ columns, rows: json }: ResultFrame, layout: Layout, write: WriteBytes): void {
  const rows = (parseJson(json.toString()) as Record<string, Json>[]).map((row) =>
    columns.map(({ name }, index) => row[Array.isArray(row) ? index : name] ?? null),
  );
  const isJson = layout.format === "jsonl";
  const holdsNumbers = (index: number): boolean =>
    rows.every((row) => row[index] === null || row[index] instanceof RawJson);
  const typeOf = (name: string, index: number): PgType => ({
    name,
    kind: isJson ? "json" : holdsNumbers(index) ? "number" : "text",
  });
  const textOf = (value: Json): string => {
    if (!isJson && typeof value === "boolean") return value ? "t" : "f";
    return !isJson && typeof value === "string" ? value : encodeJson(value);
  };

  const sink = sinkFor(layout, write) as RowSink;
  sink.start({
    columns: columns.map((column) => ({ ...column, typeOid: 0, typeModifier: -1 })),
    types: columns.map(({ type }, index) => typeOf(type, index)),
  });
  for (const row of rows) {
    const body = dataRow(row.map((value) => (value === null ? null : Buffer.from(textOf(value)))));
    void sink.row(body, 0, body.length);
  }
  sink.end();
}
