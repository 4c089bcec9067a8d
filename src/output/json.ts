import { encodeJson } from "../protocol/json.ts";
import { RawJson } from "../protocol/raw-json.ts";
import type { Renderer } from "./renderer.ts";
import { printable } from "./terminal.ts";

/** Rows larger than this are written from their own buffer, without a copy or a string. */
const COPY_LIMIT = 4096;

export const renderJson: Renderer = (frame) => {
  const source = "rows" in frame && frame.rows instanceof RawJson ? frame.rows.source : "";
  if (source.length <= COPY_LIMIT) return `${encodeJson(frame)}\n`;
  // JSON text never holds a raw NUL, so one can mark where the rows go.
  const [before = "", after = ""] = encodeJson({ ...frame, rows: new RawJson("\0") }).split("\0");
  return [before, source, `${after}\n`];
};

/** JSON leaves some control characters as they are, and a terminal would obey them. */
export const renderJsonForTerminal: Renderer = (frame) => `${printable(encodeJson(frame))}\n`;
