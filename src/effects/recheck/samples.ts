// Restates a statement with a constant in place of each call that varies, so that only changed rows change its result.
import type { ScanToken } from "libpg-query";
import { type Reply, rowsOf, type Statement } from "../../db/statement.ts";
import type { Question } from "../question.ts";
import { cellsOfRecord, literal, record } from "../sql-text.ts";
import type { VaryingCall } from "./varying.ts";

interface Span extends VaryingCall {
  readonly end: number;
}

/** In the order of the text, without those inside another. */
function spansOf(calls: readonly VaryingCall[], tokens: readonly ScanToken[]): Span[] {
  const starts = new Map(calls.map((call) => [call.location, call]));
  const spans: Span[] = [];
  let open: VaryingCall | undefined;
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

/** Has the server make each call once, and gives the statement's text with the results. */
export function sampled(
  statement: Statement,
  tokens: readonly ScanToken[],
  calls: readonly VaryingCall[],
): Question<string> {
  const bytes = Buffer.from(statement.sql);
  const spans = spansOf(calls, tokens);
  const textOf = ({ location, end }: Span): string => bytes.toString("utf8", location, end);
  const distinct = [...new Set(spans.map(textOf))];
  if (distinct.length === 0) return { statements: [], answer: () => statement.sql };

  const results = record(distinct.flatMap((_, at) => [`c${at}`, `pg_catalog.pg_typeof(c${at})`]));
  const sql = `select (select ${results} from (select ${distinct.map((call, at) => `${call} as c${at}`).join(", ")} offset 0) afpsql_s) as results`;
  return {
    statements: [{ ...statement, sql, held: true }],
    answer([reply]) {
      const cells = cellsOfRecord(
        rowsOf<{ results: string }>(reply as Reply)[0]?.results as string,
        2 * distinct.length,
      );
      const parts = spans.map((span, at) => {
        const place = 2 * distinct.indexOf(textOf(span));
        const [value = null, type] = [cells[place], cells[place + 1]];
        // As keys, fresh UUIDs conflict with nothing. Nor do nulls, whereas one constant would conflict with itself.
        const constant = value === null || (span.isBareDraw && type?.endsWith("uuid")) ? "null" : literal(value);
        return `${bytes.toString("utf8", spans[at - 1]?.end ?? 0, span.location)} cast(${constant} as ${type}) `;
      });
      return parts.join("") + bytes.toString("utf8", spans.at(-1)?.end);
    },
  };
}
