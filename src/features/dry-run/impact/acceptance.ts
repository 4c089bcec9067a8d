// The comments with which a file accepts findings.
import type { Piece } from "../../../sql/split.ts";

const ACCEPTS = /(?:--|\/\*)\s*afpsql:\s*accept\s+(\w+(?:\s*,\s*\w+)*)/g;

export const codesAcceptedIn = (text: string): string[] =>
  [...text.matchAll(ACCEPTS)].flatMap(([, codes = ""]) => codes.split(/\s*,\s*/));

/** For each of a file's statements in turn, the codes in the comments above it and on its own lines. */
export function acceptanceReader(text: string): (piece: Piece) => string[] {
  if (!text.includes("afpsql:")) return () => [];
  const lines = text.split("\n");
  let read = 0;
  return ({ sql, line }) => {
    const start = Math.min(read, line - 1);
    read = line + sql.split("\n").length - 1;
    return codesAcceptedIn(lines.slice(start, read).join("\n"));
  };
}
