// Finds a file's delimiter and header, from its first lines.
import { Failure } from "../../../protocol/errors.ts";
import { advice, flag, sentences } from "../../../protocol/hint.ts";
import { unguarded } from "../../export/formulas.ts";
import type { CsvOptions } from "./options.ts";
import { type CsvDialect, type CsvRecord, isBlank, misquoted, recordsIn } from "./records.ts";
import { CHUNK_BYTES, type TextFile } from "./text-file.ts";

export interface FileLayout extends CsvDialect {
  readonly endsInCrlf: boolean;
  /** An export could have written it, and would write a row of nulls as a line without a value. */
  readonly mayBeExport: boolean;
  /** 0 if there is no header. */
  readonly headerLine: number;
  /** One for each value of a row; empty where the header has no name. */
  readonly names: readonly string[];
}

/** Of those that fit equally well, the first is taken. */
const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_RECORDS = 100;
const SAMPLE_DELIMITERS = 5000;

/** A name without its case, spacing and punctuation. */
export const looseName = (name: string): string =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]/gu, "") || name.trim();

interface Candidate {
  readonly dialect: CsvDialect;
  readonly header: CsvRecord;
  readonly above?: CsvRecord;
  /** The higher the better, from the first on. */
  readonly marks: readonly number[];
}

/** `expected` are the names that the header should hold, if the caller knows any. */
export async function findLayout(
  file: TextFile,
  options: CsvOptions,
  expected: readonly string[],
): Promise<FileLayout> {
  const { text, isLast } = await file.fromStart()(4 * CHUNK_BYTES, () => 0);
  const unquoted = text.replace(/"[^"]*"/g, "_");
  const newline = unquoted.includes("\r") && !/\n./s.test(unquoted) && !unquoted.includes("\r\n") ? "\r" : "\n";
  // Excel's own way to name the delimiter.
  const named = delimiterOf(options) ?? /^"?sep=([^"\r\n])"?[\r\n]/i.exec(text)?.[1];
  const names = new Set(expected.map(looseName));
  const candidates = (named ? [named] : DELIMITERS).flatMap((character) => {
    // A space belongs to the delimiter where each has one. A quoted value may then follow it.
    const afters = unquoted.split(character, SAMPLE_DELIMITERS).slice(1);
    const isSpaced = afters.length > 0 && afters.every((after) => after.startsWith(" "));
    const dialect = { delimiter: isSpaced ? `${character} ` : character, newline } as const;
    const { records } = recordsIn(text, dialect, 1, isLast, SAMPLE_RECORDS + (options.header_line ?? 0));
    return candidateOf(dialect, records, names, options.header_line) ?? [];
  });
  const best = candidates.sort((a, b) => b.marks.map((mark, at) => mark - (a.marks[at] ?? 0)).find(Boolean) ?? 0)[0];
  if (!best) throw noHeader(file, options, text);
  const { dialect, header, above } = best;
  if (header.isMisquoted) throw misquoted(file.path, header.line);
  if (names.size === 0 && options.header_line === undefined && above && extentOf(above) > 1) {
    throw new Failure("invalid_request", `the header of ${file.path} could be line ${above.line} or ${header.line}`, {
      file: file.path,
      line: header.line,
      hint: sentences("List the columns.", advice`Or give ${flag("header_line", String(header.line))}.`),
    });
  }
  const hasHeader = options.header_line !== 0;
  const endsInCrlf = unquoted.includes("\r\n");
  const hasBlankLine = /\n[ \t]*\n/.test(unquoted);
  return {
    ...dialect,
    isPadded: header.cells.length > 1 && header.cells.slice(1).every((cell) => cell?.startsWith(" ")),
    endsInCrlf,
    mayBeExport:
      dialect.delimiter === "," &&
      newline === "\n" &&
      !endsInCrlf &&
      header.line === 1 &&
      (header.cells.length === 1 || !hasBlankLine),
    headerLine: hasHeader ? header.line : 0,
    names: header.cells.map((cell) => (hasHeader ? unguarded(cell ?? "") : "")),
  };
}

function delimiterOf({ delimiter }: CsvOptions): string | undefined {
  if (delimiter === "tab" || delimiter === "\\t") return "\t";
  if (delimiter === undefined || /^[^"\r\n\ufeff]$/.test(delimiter)) return delimiter;
  throw new Failure("invalid_request", "the delimiter must be one character other than a quote, or the word tab");
}

/** How far its values reach. */
const extentOf = ({ cells }: CsvRecord): number => cells.findLastIndex((cell) => !isBlank(cell)) + 1;

function candidateOf(
  dialect: CsvDialect,
  sample: readonly CsvRecord[],
  names: ReadonlySet<string>,
  headerLine: number | undefined,
): Candidate | undefined {
  const filled = sample.filter((record) => extentOf(record) > 0 && !/^sep=.?$/i.test(record.cells[0] ?? ""));
  const known = ({ cells }: CsvRecord): number => cells.filter((cell) => cell && names.has(looseName(cell))).length;
  const mostKnown = Math.max(...filled.map(known));
  const extents = filled.map(extentOf).sort((a, b) => a - b);
  const usual = extents[extents.length >> 1] ?? 0;
  const header = filled.find((record) => {
    if (headerLine !== undefined) return headerLine === 0 || record.line === headerLine;
    return mostKnown > 0 ? known(record) === mostKnown : extentOf(record) >= usual;
  });
  if (!header) return undefined;
  const rows = filled.filter(({ line }) => line >= header.line);
  const even = rows.filter(({ cells, isMisquoted }) => !isMisquoted && cells.length === header.cells.length);
  const width = header.cells.length;
  // Any delimiter that a file lacks gives even rows of one value.
  const evenRows = width > 1 ? even.length : 0;
  const marks = [known(header), Number(evenRows * 2 > filled.length || even.length === filled.length), evenRows, width];
  return { dialect, header, above: sample[sample.indexOf(header) - 1], marks };
}

function noHeader({ path }: TextFile, { header_line }: CsvOptions, text: string): Failure {
  const message = text.trim() === "" ? "is empty" : `has no header${header_line ? ` on line ${header_line}` : ""}`;
  return new Failure("invalid_request", `${path} ${message}`, { file: path });
}
