// Asks the person behind an MCP client about a held write, and applies it if they agree.
import type { QuestionFrame } from "../../core/caller.ts";
import type { Context } from "../../core/context.ts";
import type { ReceiptFrame, Terms } from "../../proposals/frames.ts";
import { PAGE_ROWS, renderPage, renderReview } from "../../proposals/review/render.ts";
import { Failure } from "../../protocol/errors.ts";
import { apply } from "./apply/apply.ts";
import { recordApproval, reviewOf } from "./approve.ts";
import type { ApplyInputs } from "./commands.ts";

const SCREEN = { width: 100, colour: false };
const MIN_PAGE_ROWS = 100;
/** The SDK ends a call after eight questions, and the first shows only the summary. */
const MAX_PAGES = 6;

/** What the person has been shown. The proposal is a new one if the apply saw more than the first one showed. */
interface Shown {
  readonly proposal: string;
  readonly terms: Terms;
  readonly rows: number;
}

export async function applyOrAsk(inputs: ApplyInputs, context: Context): Promise<ReceiptFrame | QuestionFrame> {
  const { form } = context.caller;
  if (!form?.answer) {
    return apply(inputs, context).catch((error) => {
      if (!form || !(error instanceof Failure && error.code === "approval_required")) throw error;
      return questionAbout(String(error.fields.proposal), context);
    });
  }
  const { proposal, terms, rows } = form.answer.state as Shown;
  const { approve, show_rows, reason } = form.answer.fields;
  if (show_rows === true) return questionAbout(proposal, context, rows);
  if (approve !== true) {
    throw new Failure("approval_required", "the person did not approve this write", {
      proposal,
      hint: "Nothing was written. Ask them what they want instead.",
    });
  }
  recordApproval(proposal, terms, String(reason || "approved in an MCP client"), context);
  return apply({ ...inputs, proposal }, context);
}

/** `from` is the first row of the page that the person has asked for. */
function questionAbout(id: string, context: Context, from?: number): QuestionFrame {
  const review = reviewOf(id, context);
  const { proposal, terms, rows } = review;
  const pageRows = Math.max(MIN_PAGE_ROWS, Math.ceil(rows.length / MAX_PAGES));
  const shown = from === undefined ? (rows.length > PAGE_ROWS ? 0 : rows.length) : from + pageRows;
  const page = from === undefined ? "" : `\n${renderPage(rows, from, pageRows, false)}`;
  const more = `Show rows ${shown + 1} to ${Math.min(shown + pageRows, rows.length)} of ${rows.length} first`;
  return {
    code: "question",
    message: `A write needs your approval.\n\n${renderReview(review, SCREEN)}${page}`,
    fields: {
      approve: { type: "boolean", title: "Apply this change" },
      ...(shown < rows.length && { show_rows: { type: "boolean", title: more } }),
      reason: { type: "string", title: "Reason, for the receipt" },
    },
    required: ["approve"],
    state: { proposal, terms, rows: shown } satisfies Shown,
  };
}
