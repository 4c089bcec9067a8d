// The review as a form, which an MCP client puts to its person.
import type { Answer, QuestionFrame } from "../../core/question.ts";
import { Failure } from "../../protocol/errors.ts";
import type { ApprovalQueue, ShownChange } from "../queue.ts";
import { PAGE_ROWS, renderPage, renderWithExpiry } from "./render.ts";

const SCREEN = { width: 100, colour: false };
const MIN_PAGE_ROWS = 100;
/** The SDK ends a call after eight questions, and the first shows only the summary. */
const MAX_PAGES = 6;

interface Shown extends ShownChange {
  /** How many rows the person has been shown. */
  readonly rows: number;
}

/** `from` is the first row of the page that the person has asked for. */
export async function approvalForm(
  queue: ApprovalQueue<unknown, "approve">,
  name: string,
  from?: number,
): Promise<QuestionFrame> {
  const review = await queue.get(name);
  const { id, terms, rows } = review;
  const pageRows = Math.max(MIN_PAGE_ROWS, Math.ceil(rows.length / MAX_PAGES));
  const shown = from === undefined ? (rows.length > PAGE_ROWS ? 0 : rows.length) : from + pageRows;
  const page = from === undefined ? "" : `\n${renderPage(rows, from, pageRows, false)}`;
  const more = `Show rows ${shown + 1} to ${Math.min(shown + pageRows, rows.length)} of ${rows.length} first`;
  return {
    code: "question",
    message: `A write needs your approval.\n\n${renderWithExpiry(review, SCREEN)}${page}`,
    fields: {
      approve: { type: "boolean", title: "Apply this change" },
      ...(shown < rows.length && { show_rows: { type: "boolean", title: more } }),
      reason: { type: "string", title: "Reason, for the receipt" },
    },
    required: ["approve"],
    state: { id, terms, rows: shown } satisfies Shown,
  };
}

/** Approves the change, or asks again with the next page of rows. Throws if the person said no. */
export async function takeAnswer<Outcome>(
  queue: ApprovalQueue<Outcome, "approve">,
  { state, fields: { approve, show_rows, reason } }: Answer,
): Promise<Outcome | QuestionFrame> {
  const shown = state as Shown;
  if (show_rows === true) return approvalForm(queue, shown.id, shown.rows);
  if (approve !== true) {
    await queue.noteDeclined?.(shown.id, reason ? String(reason) : undefined);
    throw new Failure("approval_required", "the person did not approve this write", {
      proposal: shown.id,
      hint: "Nothing was written. Ask them what they want instead.",
    });
  }
  return queue.decide(shown, "approve", String(reason || "approved in an MCP client"));
}
