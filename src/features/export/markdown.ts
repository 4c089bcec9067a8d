// A table of GitHub's Markdown, whose every cell renders as its own text.
import { SPACE } from "../../db/values/ascii.ts";
import type { Writer } from "../../db/values/scalars.ts";
import { byteTable, isNumeric, type TableStyle, writeAsItIs, writeString } from "./table-sink.ts";

/** An underscore between two letters or digits marks nothing. */
const MARKUP = /[\\|`*[\]<>&~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu;
/** A renderer would trim or drop these, or end the row at them. */
const UNSEEN = /^\s|\s$|[\p{Cc}\p{Zl}\p{Zp}]/gu;

const cellOf = (text: string): string =>
  text
    .replace(MARKUP, "\\$&")
    .replace(UNSEEN, (character) => (character === "\n" ? "<br>" : `&#${character.codePointAt(0)};`));

/** Spares most values the decoding. */
const IS_PLAIN = byteTable((character) => character === " " || (character < "\x80" && cellOf(character) === character));

const writeCell: Writer = (out, source, start, end) => {
  let at = start;
  while (at < end && IS_PLAIN[source[at] as number]) at++;
  if (at === end && source[start] !== SPACE && source[end - 1] !== SPACE) out.copy(source, start, end);
  else writeString(out, cellOf(source.toString("utf8", start, end)));
};

export const MARKDOWN: TableStyle = {
  borders: ["| ", " | ", " |\n"],
  nullCell: "*NULL*",
  header: ({ columns, types }) =>
    [columns.map(({ name }) => cellOf(name)), types.map((type) => (isNumeric(type) ? "---:" : "---"))]
      .map((cells) => `| ${cells.join(" | ")} |\n`)
      .join(""),
  writerFor: (type) => (isNumeric(type) ? writeAsItIs : writeCell),
};
