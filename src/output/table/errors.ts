import type { ErrorFrame, SqlErrorFrame } from "../../protocol/frames.ts";
import type { SqlSource } from "../../protocol/sql-source.ts";
import { printable } from "../terminal.ts";
import { fieldLines, textLines } from "./fields.ts";
import type { Style } from "./style.ts";
import { widthOf } from "./width.ts";

/** Characters shown on each side of the caret. */
const REACH = 60;

interface Place {
  readonly line: number;
  readonly before: string;
  readonly after: string;
}

export function errorLines(frame: ErrorFrame, style: Style): string[] {
  const { code, error_code, error, retryable, ...rest } = frame;
  const heading = textLines(style.paint.red(`error (${error_code}):`), error);
  return [...heading, ...fieldLines({ ...rest, retryable: retryable || undefined }, style)];
}

export function sqlErrorLines(frame: SqlErrorFrame, place: Place | undefined, style: Style): string[] {
  const { code, sqlstate, message, position, at, suggestions, ...rest } = frame;
  return [
    ...textLines(style.paint.red(`error (${printable(sqlstate)}):`), message),
    ...(place ? caretLines(place, style) : fieldLines({ position }, style)),
    ...fieldLines({ "did you mean": suggestions, ...rest }, style),
  ];
}

/** Where the error points in the user's own text. PostgreSQL counts characters, not UTF-16 units. */
export function placeOf({ at, position, file }: SqlErrorFrame, source: SqlSource | undefined): Place | undefined {
  if (!source) return undefined;
  if (source.sql && position !== undefined) {
    return placeIn(source.sql, 1, Number(position));
  }
  const files = source.sql_file ?? [];
  const text = (files.length === 1 ? files[0] : files.find(({ path }) => path === file))?.text;
  if (at === undefined || text === undefined) return undefined;
  return placeIn(text.split("\n", at.line).at(-1) ?? "", at.line, at.column);
}

function placeIn(text: string, firstLine: number, position: number): Place {
  const characters = [...text];
  const earlier = characters.slice(0, position - 1).join("");
  const lines = earlier.split("\n");
  const [after = ""] = text.slice(earlier.length).split(/\r?\n/, 1);
  return { line: firstLine + lines.length - 1, before: lines.at(-1) ?? "", after };
}

function caretLines({ line, before, after }: Place, { paint }: Style): string[] {
  const shown = (characters: readonly string[]): string => printable(characters.join("").replaceAll("\t", "  "));
  const [left, right] = [[...before], [...after]];
  const start = `${left.length > REACH ? "…" : ""}${shown(left.slice(-REACH))}`;
  const end = `${shown(right.slice(0, REACH))}${right.length > REACH ? "…" : ""}`;
  const gutter = `  ${line} │ `;
  return [paint.dim(gutter) + start + end, " ".repeat(widthOf(gutter + start)) + paint.red("^")];
}
