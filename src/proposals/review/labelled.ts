// Untrusted text under a label, laid out so that it can't drive the terminal, hide itself or pass for ours.
import stringWidth from "string-width";
import type { Screen } from "../../core/caller.ts";
import { palette, printable } from "../../output/terminal.ts";

const LABEL_WIDTH = 12;
const BAR = "│ ";
const WRAP = "↪ ";

/**
 * All of the text stands behind a bar, so that none can pass for ours. A wrapped line has a mark of its own, so that
 * the end of a comment can't pass for code.
 */
export function labelled(label: string, text: string | null | undefined, { width, colour }: Screen): string[] {
  const paint = palette(colour);
  return (typeof text === "string" ? visibleLines(text) : [])
    .flatMap((line) => wrapped(printable(line), Math.max(width - LABEL_WIDTH - BAR.length, 10)))
    .map(({ text, continues }, index) => {
      const margin = (index === 0 ? label : "").padEnd(LABEL_WIDTH);
      return paint.dim(margin) + (continues ? paint.yellow(WRAP) : paint.dim(BAR)) + text;
    });
}

/**
 * A lone CR breaks the line, since it ends a comment. Long stretches of blank space, which could push text out of
 * view, are named instead of shown.
 */
export function visibleLines(text: string): string[] {
  return text
    .replace(/\r\n?/g, "\n")
    .replace(/[\s\u2800\p{Default_Ignorable_Code_Point}]{3,}/gu, (gap) =>
      gap.length > 60 || gap.split("\n").length > 3
        ? `${gap.includes("\n") ? "\n" : ""}⟨${gap.length} blank characters⟩`
        : gap,
    )
    .split("\n")
    .map((line) => line.replace(/^\t+/, (tabs) => "  ".repeat(tabs.length)));
}

function wrapped(line: string, width: number): { text: string; continues: boolean }[] {
  // Pieces are cut from the line: one that grew by characters would take 32 bytes for each.
  const starts = [0];
  let [used, offset] = [0, 0];
  for (const character of line) {
    const size = stringWidth(character);
    if (used + size > width) {
      starts.push(offset);
      used = 0;
    }
    offset += character.length;
    used += size;
  }
  return starts.map((start, index) => ({ text: line.slice(start, starts[index + 1]), continues: index > 0 }));
}
