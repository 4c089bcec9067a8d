// A proposal as an approver reads it. All of its text is the agent's or the data's, and none is trusted.
import stringWidth from "string-width";
import { headingLine, reachLines, rowCount, rowLines, rowName } from "../../output/diff.ts";
import { palette, printable } from "../../output/terminal.ts";
import type { DetailRow, Effect } from "../../protocol/effect.ts";
import type { Review } from "../frames.ts";
import { describeAddress } from "../target.ts";
import { type ChangeKind, changeGroups } from "./change-kinds.ts";

export interface Screen {
  readonly width: number;
  readonly colour: boolean;
}

/** A change of more rows is summed up first, and its rows are read a page at a time. */
export const PAGE_ROWS = 20;
/** A kind of at most so many rows names them. */
const RARE_ROWS = 3;
const LABEL_WIDTH = 12;
const BAR = "│ ";
const WRAP = "↪ ";

export function renderReview(review: Review, screen: Screen): string {
  const { target, terms, statements, undoes, because, effect, rows, expires_at } = review;
  return [
    ...labelled("Database", target && describeAddress(target), screen),
    ...labelled("Profile", terms.profile ?? target?.profile, screen),
    ...labelled("Environment", terms.environment ?? target?.environment, screen),
    ...labelled("Undoes", undoes, screen),
    ...statements.flatMap(({ sql, params }) => [
      ...labelled("SQL", sql, screen),
      ...params.flatMap((value, index) => labelled(`$${index + 1}`, JSON.stringify(value), screen)),
    ]),
    ...labelled("Held", because, screen),
    "",
    renderChange(effect, rows, screen.colour),
    `The proposal expires at ${expires_at}.\n`,
  ].join("\n");
}

/** Every row of a small change, or the kinds of change in a large one; then its reach and warnings. */
export function renderChange(effect: Effect, rows: readonly DetailRow[], colour: boolean): string {
  const paint = palette(colour);
  const kindLine = ({ column, change, rows: alike }: ChangeKind): string => {
    const line = printable(`${String(alike.length).padStart(9)}  ${column}: ${change}`);
    return alike.length > RARE_ROWS ? line : paint.yellow(`${line}  ← ${printable(alike.map(rowName).join("; "))}`);
  };
  const body =
    rows.length <= PAGE_ROWS
      ? rows.flatMap((row) => rowLines(row, paint))
      : changeGroups(rows, effect.table).flatMap((group) => [
          printable(`  ${group.operation} ${group.table}, ${rowCount(group.rows.length)}:`),
          ...(group.rows.length > RARE_ROWS
            ? group.kinds.map(kindLine)
            : group.rows.flatMap((row) => rowLines(row, paint))),
        ]);
  return `${[headingLine(effect, paint), ...body, ...reachLines(effect, paint)].join("\n")}\n`;
}

export function renderPage(rows: readonly DetailRow[], start: number, count: number, colour: boolean): string {
  const page = rows.slice(start, start + count);
  const lines = page.flatMap((row) => rowLines(row, palette(colour)));
  return `${lines.join("\n")}\nRows ${start + 1} to ${start + page.length} of ${rows.length}.\n`;
}

/**
 * All of the text stands behind a bar, so that none can pass for ours. A wrapped line has a mark of its own, so that
 * the end of a comment can't pass for code.
 */
export function labelled(label: string, text: string | null | undefined, { width, colour }: Screen): string[] {
  const paint = palette(colour);
  return (typeof text === "string" ? visibleLines(text) : [])
    .flatMap((line) => wrapped(line, Math.max(width - LABEL_WIDTH - BAR.length, 10)))
    .map(({ text, continues }, index) => {
      const margin = (index === 0 ? label : "").padEnd(LABEL_WIDTH);
      return paint.dim(margin) + (continues ? paint.yellow(WRAP) : paint.dim(BAR)) + text;
    });
}

/**
 * A lone CR breaks the line, since it ends a comment. Long stretches of blank space, which could push text out of
 * view, are named instead of shown.
 */
function visibleLines(text: string): string[] {
  return text
    .replace(/\r\n?/g, "\n")
    .replace(/[\s\u2800\p{Default_Ignorable_Code_Point}]{3,}/gu, (gap) =>
      gap.length > 60 || gap.split("\n").length > 3
        ? `${gap.includes("\n") ? "\n" : ""}⟨${gap.length} blank characters⟩`
        : gap,
    )
    .split("\n")
    .map((line) => printable(line.replace(/^\t+/, (tabs) => "  ".repeat(tabs.length))));
}

function wrapped(line: string, width: number): { text: string; continues: boolean }[] {
  const lines = [""];
  let used = 0;
  for (const character of line) {
    const size = stringWidth(character);
    if (used + size > width) {
      lines.push("");
      used = 0;
    }
    lines[lines.length - 1] += character;
    used += size;
  }
  return lines.map((text, index) => ({ text, continues: index > 0 }));
}
