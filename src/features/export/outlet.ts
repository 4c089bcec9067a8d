import type { Outlet, WriteBytes } from "../../core/outlet.ts";
import type { RowSink } from "../../db/statement.ts";
import type { RowFormat } from "../../output/formats.ts";
import type { RowStyle } from "../../protocol/options.ts";
import { Blocks } from "./blocks.ts";
import { CSV } from "./csv.ts";
import { JsonLinesSink } from "./json-lines.ts";
import { MARKDOWN } from "./markdown.ts";
import { TableSink } from "./table-sink.ts";

export interface Layout extends Pick<RowStyle, "numbers"> {
  /** Without one, only COPY's bytes go to the outlet. */
  readonly format?: RowFormat;
  readonly isHeadless?: boolean;
}

export function sinkFor({ format, numbers, isHeadless }: Layout, write: WriteBytes): RowSink | undefined {
  if (!format) return undefined;
  if (format === "jsonl") return new JsonLinesSink(numbers, write);
  const style = format === "csv" ? CSV : MARKDOWN;
  return new TableSink(isHeadless ? { ...style, header: () => "" } : style, write);
}

/** Writes every statement's rows, one result after the other. */
export function outletTo(write: WriteBytes, layout: Layout): Outlet {
  let hasWritten = false;
  const nextResult = (): WriteBytes => {
    // Without an empty line, two tables would render as one.
    let gap = hasWritten && layout.format === "markdown" ? Buffer.from("\n") : undefined;
    return (bytes, rows) => {
      const block = gap ? Buffer.concat([gap, bytes]) : bytes;
      gap = undefined;
      hasWritten = true;
      return write(block, rows);
    };
  };
  return { rows: () => sinkFor(layout, nextResult()), bytes: () => new Blocks(write) };
}
