// Asks the person behind the client about a held write. The model can't answer: the reply is no argument of a tool.
import { randomUUID } from "node:crypto";
import { userInfo } from "node:os";
import { acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { PAGE_ROWS, renderPage, renderReview } from "../output/review.ts";
import type { ApproveRequest, ReviewFrame, Terms } from "../protocol/families/previews.ts";
import type { Question, ToolCall } from "./tools/tool.ts";

const SCREEN = { width: 100, colour: false };
const FORM_ROWS = 100;

/** An open question. An answer counts once, and only for what was shown. */
interface Asked {
  readonly token: string;
  readonly terms: Terms;
  /** How many of the rows the person has been shown. */
  readonly shown: number;
}

const asked = new Map<string, Asked>();

export type Answer =
  | { readonly choice: "approve"; readonly approval: Pick<ApproveRequest, "approved_by" | "reason" | "terms"> }
  | { readonly choice: "read"; readonly from: number }
  | { readonly choice: "decline" };

/** An empty capability stands for forms, as it did before there were other modes. */
export function canAsk({ client }: ToolCall): boolean {
  const elicitation = client?.elicitation;
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

/** `from` is the first row of the page that the person has asked for. */
export function ask(review: ReviewFrame, from?: number): Question {
  const { proposal, terms, rows } = review;
  const shown = from === undefined ? (rows.length > PAGE_ROWS ? 0 : rows.length) : from + FORM_ROWS;
  const token = randomUUID();
  asked.set(proposal, { token, terms, shown });

  const page = from === undefined ? "" : `\n${renderPage(rows, from, FORM_ROWS, false)}`;
  const more = `Show rows ${shown + 1} to ${Math.min(shown + FORM_ROWS, rows.length)} of ${rows.length} first`;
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
export function answerOf(call: ToolCall, proposal: string): Answer | undefined {
  const question = asked.get(proposal);
  if (!question || question.token !== call.requestState()) return undefined;
  asked.delete(proposal);
  const { approve, show_rows, reason } = acceptedContent(call.inputResponses, "approval") ?? {};
  if (show_rows === true) return { choice: "read", from: question.shown };
  if (approve !== true) return { choice: "decline" };
  const approval = { approved_by: userInfo().username, reason: String(reason || "approved in an MCP client") };
  return { choice: "approve", approval: { ...approval, terms: question.terms } };
}
