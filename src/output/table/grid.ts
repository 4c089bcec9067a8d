import { encodeJson, type Json } from "../../protocol/json.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import { type Palette, printable } from "../terminal.ts";
import { widthOf } from "./width.ts";

/** A wider value is shown whole and pushes its row out of line, so that it doesn't widen every other row. */
const MAX_COLUMN_WIDTH = 160;
const NULL = "NULL";
/** Ends each line of a value that goes on below. */
const CONTINUES = "↵";
/** Text that could be taken for a null, for padding, for a line break, or for one of our escapes. */
const AMBIGUOUS = /^NULL$|^\s|\s$|↵$|^".*\\/s;

/** One line. Text that could be misread goes in JSON's quotes. */
export function cellText(value: Json): string {
  if (value === null) return NULL;
  return typeof value === "string" && isBare(value, [value]) ? value : printable(encodeJson(value));
}

function isBare(text: string, lines: readonly string[]): boolean {
  return !AMBIGUOUS.test(text) && lines.every((line) => printable(line) === line);
}

function cellLines(value: Json): string[] {
  const lines = typeof value === "string" ? value.split("\n") : [];
  if (lines.length < 2 || !isBare(value as string, lines)) return [cellText(value)];
  return lines.map((line, index) => (index < lines.length - 1 ? line + CONTINUES : line));
}

interface Cell {
  readonly text: string;
  readonly width: number;
}

const cellOf = (text: string): Cell => ({ text, width: widthOf(text) });
const BLANK = cellOf("");

/** Aligned rows. A stream's batches share one grid, whose columns widen when a later batch needs it. */
export class Grid {
  readonly #names: readonly Cell[];
  readonly #widths: number[];
  readonly #isNumeric: boolean[] = [];
  #hasHeader = false;

  constructor(
    names: readonly string[],
    readonly paint: Palette,
  ) {
    this.#names = names.map(printable).map(cellOf);
    this.#widths = this.#names.map(({ width }) => width);
  }

  /** The first call also gives the header. */
  lines(rows: readonly (readonly Json[])[]): string[] {
    const dimNull = (text: string): string => (text === NULL ? this.paint.dim(text) : text);
    const body = rows.flatMap((row) => this.#measured(row)).map((cells) => this.#line(cells, dimNull));
    if (this.#hasHeader || this.#names.length === 0) return body;
    this.#hasHeader = true;
    const rule = this.#widths.map((width) => "─".repeat(width)).join("─┼─");
    return [this.#line(this.#names, this.paint.bold), this.paint.dim(rule), ...body];
  }

  /** The row's lines, each with a cell for every column. */
  #measured(row: readonly Json[]): Cell[][] {
    const lines: Cell[][] = [];
    for (const [column, value] of row.entries()) {
      if (value !== null) this.#isNumeric[column] ??= value instanceof RawJson;
      for (const [index, text] of cellLines(value).entries()) {
        const cell = cellOf(text);
        if (cell.width <= MAX_COLUMN_WIDTH) this.#widths[column] = Math.max(this.#widths[column] ?? 0, cell.width);
        const line = lines[index] ?? row.map(() => BLANK);
        line[column] = cell;
        lines[index] = line;
      }
    }
    return lines;
  }

  #line(cells: readonly Cell[], style: (text: string) => string): string {
    const texts = cells.map(({ text, width }, column) => {
      const padding = " ".repeat(Math.max(0, (this.#widths[column] ?? 0) - width));
      if (this.#isNumeric[column]) return padding + style(text);
      return column === cells.length - 1 ? style(text) : style(text) + padding;
    });
    return texts.join(this.paint.dim(" │ "));
  }
}
