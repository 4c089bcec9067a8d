// What a person can do about a change, and what others have done.
import { html } from "hono/html";
import type { ChangeEvent, ChangeReport } from "../../../../features/review/frames.ts";
import { environmentOf, type ProposedChange } from "../../../../proposals/change.ts";
import { shortenedTo } from "../../../../protocol/shorten.ts";
import { type ChangeAddress, changePath } from "../paths.ts";
import { eventWords } from "./badges.ts";
import { postForm, type Viewer } from "./layout.ts";
import { counted, type Markup, relativeTime, shownLines, visible } from "./text.ts";

export const MAX_REASON_LENGTH = 2000;
/** An agent that retries adds an event each time. */
const MAX_EVENTS = 30;

export const approvalCount = ({ approvals = [], approvalsNeeded = 1 }: Partial<ProposedChange>): string =>
  `${approvals.length} of ${counted(approvalsNeeded, "approval")}`;

/** The gate takes an undo only from the login that made the change, which the server may not have. */
const gateUndo = ({ id, agent, status, reversibility, may }: ChangeReport): Markup =>
  agent !== undefined &&
  !may.undo &&
  status === "applied" &&
  reversibility?.undoable !== "no" &&
  html`<p id="gate-undo">To undo it, have the agent <strong>${visible(agent)}</strong> run <code>afpsql gate undo ${id}</code>, and then <code>afpsql gate commit</code> with the number that it is given. If the gate holds that undo, it appears in the queue.</p>`;

function standing(report: ChangeReport): Markup {
  const { status, expiresAt, approvals = [], may } = report;
  const expiry = expiresAt && html` It expires ${relativeTime(expiresAt)}.`;
  const names = approvals.length > 0 && [
    " (",
    visible(approvals.map(({ approved_by }) => approved_by).join(", ")),
    ")",
  ];
  const next = may.apply
    ? "It can now be applied."
    : `It waits for its requester to ${report.agent ? "commit" : "apply"} it.`;
  return {
    proposed: ["Nobody has asked to apply it, and nothing is written.", expiry],
    held: [html`<strong>${approvalCount(report)}</strong>`, names, ".", expiry],
    approved: [html`<strong>Approved.</strong> Nothing is written yet. ${next}`, expiry],
    partly_applied: "Some of its batches are written.",
    applied: html`<strong>Applied.</strong>`,
    undone: "It was applied, and then undone.",
    denied: html`<strong>Denied.</strong> Nothing was written.`,
    replaced: report.replacedBy
      ? "Its apply made another proposal, which has taken its place."
      : "Another proposal was applied in its place.",
    expired: "It expired, and nothing was written.",
    forgotten: "It can no longer be applied.",
    refused: "It was refused, and nothing was written.",
    unsettled: "An apply is under way, or was interrupted. Whether it committed is not yet known.",
  }[status];
}

const reasonField = (label: string, help: string, typed?: string): Markup =>
  html`<label class="field"><span>${label} <span class="aside">${help}</span></span><textarea name="reason" rows="3" maxlength="${MAX_REASON_LENGTH}" data-keep>${typed}</textarea></label>`;

/** The terms go with the decision, so that it can't cover others than those on this page. */
function verdictFields(report: ChangeReport, typed?: string): Markup {
  const { may, terms = {}, status } = report;
  const environment = environmentOf(report);
  return html`<input type="hidden" name="terms" value="${JSON.stringify(terms)}" data-keep>
    ${reasonField("Reason", may.approve ? "needed to deny" : "which the requester will see", typed)}
    <div class="choices">
      ${may.approve && html`<button id="approve" class="go" name="verdict" value="approve">Approve${environment && [" for ", visible(shortenedTo(environment, 20))]}</button>`}
      <button id="deny" class="stop" name="verdict" value="deny">${status === "approved" ? "Deny after all" : "Deny"}</button>
    </div>`;
}

/** An update of the page leaves the terms and the reason as they are. */
export function decisionSection(report: ChangeReport, address: ChangeAddress, viewer: Viewer, typed?: string): Markup {
  const { may, barred } = report;
  const form = (part: string, fields: Markup): Markup =>
    html`<div id="${part}-form">${postForm(changePath(address, `/${part}`), viewer, fields)}</div>`;
  return html`<section id="decision" aria-labelledby="decision-title">
    <h2 id="decision-title">Decision</h2>
    <div class="stack padded">${[
      html`<p id="standing">${standing(report)}</p>`,
      barred && html`<p id="barred" class="note info">You can't approve it: ${visible(barred)}.</p>`,
      gateUndo(report),
      may.apply && form("apply", html`<button class="go">Apply it now</button>`),
      may.deny && form("decision", verdictFields(report, typed)),
      may.undo &&
        form("undo", [
          html`<input type="hidden" name="receipt" value="${report.receipt}">`,
          reasonField("Why undo it", "for its approver", typed),
          html`<button>Propose an undo</button><p class="aside">This writes nothing. Someone else approves it.</p>`,
        ]),
    ]}</div>
  </section>`;
}

export function timelineSection({ events }: ChangeReport): Markup {
  if (events.length === 0) return false;
  const news = events.filter(({ event, by, reason }, at) => {
    const last = events[at - 1];
    return !(last?.event === event && last.by === by && last.reason === reason);
  });
  const item = ({ at, event, by, reason }: ChangeEvent): Markup =>
    html`<li><strong>${eventWords(event)[0]}</strong>${by && event !== "held" && event !== "allowed" && [" by ", visible(by)]}
      <span class="aside">${relativeTime(at)}</span>${reason && html`<q>${shownLines(shortenedTo(reason, MAX_REASON_LENGTH))}</q>`}</li>`;
  return html`<section id="timeline" aria-labelledby="timeline-title">
    <h2 id="timeline-title">What happened ${news.length > MAX_EVENTS && html`<span class="aside">the latest ${MAX_EVENTS}</span>`}</h2>
    <ol class="timeline padded">${news.slice(-MAX_EVENTS).map(item)}</ol>
  </section>`;
}
