// Restates a statement with a constant in place of each call that varies, so that only changed rows change its result.
import type { ScanToken } from "libpg-query";
import { rowsOf, type Statement } from "../../../db/statement.ts";
import { literal } from "../../../sql/quote.ts";
import type { PipelinedQuery } from "../queries/pipelined.ts";
import { cellsOfRecord, record } from "../queries/sql-text.ts";
import type { VaryingPart } from "./varying.ts";

interface Span extends VaryingPart {
  readonly end: number;
}

/** In the order of the text, without those inside another. */
function spansOf(parts: readonly VaryingPart[], tokens: readonly ScanToken[]): Span[] {
  const starts = new Map(parts.map((part) => [part.location, part]));
  const spans: Span[] = [];
  let open: VaryingPart | undefined;
  let depth = 0;
  for (const { start, end, text } of tokens) {
    open ??= starts.get(start);
    if (!open) continue;
    if (text === "(") depth++;
    if (open.hasBrackets && (text !== ")" || --depth > 0)) continue;
    spans.push({ ...open, end });
    open = undefined;
  }
  return spans;
}

/** Has the server make each call once, and gives the statement's text with the constants in it. */
export function sampled(
  statement: Statement,
  tokens: readonly ScanToken[],
  parts: readonly VaryingPart[],
): PipelinedQuery<string> {
  const bytes = Buffer.from(statement.sql);
  const spans = spansOf(parts, tokens);
  const textOf = ({ location, end }: Span): string => bytes.toString("utf8", location, end);
  const calls = [...new Set(spans.filter(({ constant }) => constant !== "null").map(textOf))];

  const results = record(calls.flatMap((_, at) => [`c${at}`, `pg_catalog.pg_typeof(c${at})`]));
  const made = calls.map((call, at) => `${call} as c${at}`).join(", ");
  const sql = `select ${results} as results from (select ${made} offset 0) afpsql_s`;
  return {
    statements: calls.length > 0 ? [{ ...statement, sql, held: true }] : [],
    answer([reply]) {
      const cells = cellsOfRecord((reply && rowsOf<{ results: string }>(reply)[0]?.results) ?? "", 2 * calls.length);
      const constantFor = (span: Span): string => {
        if (span.constant === "null") return span.hasBrackets ? `case when false then ${textOf(span)} end` : "null";
        const at = 2 * calls.indexOf(textOf(span));
        const [value = null, type] = [cells[at], cells[at + 1]];
        // As keys, fresh UUIDs conflict with nothing. Nor do nulls, whereas one constant would conflict with itself.
        const isNull = value === null || (span.constant === "key" && /\buuid"?$/.test(type ?? ""));
        return `cast(${isNull ? "null" : literal(value)} as ${type})`;
      };
      const texts = spans.map(
        (span, at) => `${bytes.toString("utf8", spans[at - 1]?.end, span.location)} ${constantFor(span)} `,
      );
      return texts.join("") + bytes.toString("utf8", spans.at(-1)?.end);
    },
  };
}
