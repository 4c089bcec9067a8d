// Asks the person behind the client about a held write. The model can't answer: the reply is no argument of a tool.

import { randomUUID } from "node:crypto";
import { acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { operatorName } from "../../connect/files.ts";
import type { Question, ToolCall } from "../../frontends/mcp/tools/tool.ts";
import { PAGE_ROWS, renderPage, renderReview } from "../../output/review.ts";
import type { ApproveRequest, ReviewFrame, Terms } from "../../protocol/families/previews.ts";

const SCREEN = { width: 100, colour: false };
const MIN_PAGE_ROWS = 100;
/** The SDK ends a call after eight questions, and the first shows only the summary. */
const MAX_PAGES = 6;

/** An open question. An answer counts once, and only for what was shown. */
interface Asked {
  readonly token: string;
  readonly proposal: string;
  readonly terms: Terms;
  /** How many of the rows the person has been shown. */
  readonly shown: number;
}

/** By the id that the call gave. The question is about another if the apply saw more than that one showed. */
const asked = new Map<string, Asked>();

export type Answer = { readonly proposal: string } & (
  | { readonly choice: "approve"; readonly approval: Pick<ApproveRequest, "approved_by" | "reason" | "terms"> }
  | { readonly choice: "read"; readonly from: number }
  | { readonly choice: "decline" }
);

/** An empty capability stands for forms, as it did before there were other modes. */
export function canAsk({ client }: ToolCall): boolean {
  const elicitation = client?.elicitation;
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

/** `from` is the first row of the page that the person has asked for. */
export function ask(given: string, review: ReviewFrame, from?: number): Question {
  const { proposal, terms, rows } = review;
  const pageRows = Math.max(MIN_PAGE_ROWS, Math.ceil(rows.length / MAX_PAGES));
  const shown = from === undefined ? (rows.length > PAGE_ROWS ? 0 : rows.length) : from + pageRows;
  const token = randomUUID();
  asked.set(given, { token, proposal, terms, shown });

  const page = from === undefined ? "" : `\n${renderPage(rows, from, pageRows, false)}`;
  const more = `Show rows ${shown + 1} to ${Math.min(shown + pageRows, rows.length)} of ${rows.length} first`;
  const approval = inputRequired.elicit({
    message: `A write needs your approval.\n\n${renderReview(review, SCREEN)}${page}`,
    requestedSchema: {
      type: "object",
      properties: {
        approve: { type: "boolean", title: "Apply this change", default: false },
        ...(shown < rows.length && { show_rows: { type: "boolean", title: more, default: false } }),
        reason: { type: "string", title: "Reason, for the receipt" },
      },
      required: ["approve"],
    },
  });
  return { code: "question", result: inputRequired({ inputRequests: { approval }, requestState: token }) };
}

/** Undefined if the call answers no question of ours. */
export function answerOf(call: ToolCall, given: string): Answer | undefined {
  const question = asked.get(given);
  if (!question || question.token !== call.requestState()) return undefined;
  asked.delete(given);
  const { proposal } = question;
  const { approve, show_rows, reason } = acceptedContent(call.inputResponses, "approval") ?? {};
  if (show_rows === true) return { proposal, choice: "read", from: question.shown };
  if (approve !== true) return { proposal, choice: "decline" };
  const approval = { approved_by: operatorName(), reason: String(reason || "approved in an MCP client") };
  return { proposal, choice: "approve", approval: { ...approval, terms: question.terms } };
}
