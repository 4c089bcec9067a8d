// The queue and the history, which list the changes of every profile that a person may see.
import { html } from "hono/html";
import type { PastChange, WaitingChange } from "../../../../features/review/frames.ts";
import { environmentOf, type ProposedChange } from "../../../../proposals/change.ts";
import { shortenedTo } from "../../../../protocol/shorten.ts";
import { type ChangeAddress, changePath } from "../paths.ts";
import { badge, environmentBadge, eventWords, headline, operationOn, undoBadge } from "./badges.ts";
import { approvalCount } from "./decision.ts";
import type { Page } from "./layout.ts";
import { counted, grouped, type Markup, relativeTime, visible } from "./text.ts";

export interface Listing<Change> {
  readonly changes: readonly (Change & ChangeAddress)[];
  /** Why some may be missing. */
  readonly problems: readonly string[];
  /** Why there are none. */
  readonly hint?: string;
}

export interface HistorySearch {
  readonly text?: string;
  readonly table?: string;
  readonly key?: string;
  readonly since?: string;
  readonly until?: string;
}

/** The oldest are listed, and the others move up as those are decided. */
const MAX_LISTED = 200;

const brief = (text: string): Markup => visible(shortenedTo(text.replace(/[ \t\r\n]+/g, " "), 200));

const problemNotes = (problems: readonly string[]): Markup =>
  problems.length > 0 &&
  html`<div id="problems" class="stack">${problems.map((problem) => html`<p class="note danger">${visible(problem)}</p>`)}</div>`;

type Listed = ChangeAddress & Partial<Pick<ProposedChange, "target" | "terms" | "intent">>;

function entry(change: Listed, title: Markup, about: Markup[], standing: Markup): Markup {
  const { id, profile, target, intent } = change;
  const where = [
    profile !== environmentOf(change) && profile,
    target?.database !== profile && target?.database,
    /^\d/.test(id) && `gate proposal ${id}`,
  ];
  const parts = [...where.map((name) => name && visible(name)), ...about].filter(Boolean);
  return html`<li id="${encodeURIComponent(`${profile ?? ""}-${id}`)}">
    <div>${environmentBadge(environmentOf(change))}</div>
    <div>
      <h2><a href="${changePath(change)}">${title}</a></h2>
      ${intent && html`<p>${brief(intent)}</p>`}
      <p class="aside">${parts.map((part, at) => [at > 0 && " · ", part])}</p>
    </div>
    <div class="standing">${standing}</div>
  </li>`;
}

const entries = (items: readonly Markup[], whenEmpty: Markup): Markup =>
  items.length > 0
    ? html`<ol id="entries" class="entries panel">${items}</ol>`
    : html`<p id="empty" class="panel empty">${whenEmpty}</p>`;

export function queuePage({ changes, problems }: Listing<WaitingChange>): Page {
  const waiting = (change: WaitingChange & ChangeAddress): Markup => {
    const { requester, proposedAt, held, reversibility, expiresAt, barred } = change;
    return entry(
      change,
      headline(change),
      [
        [requester && visible(requester.name), proposedAt && [", ", relativeTime(proposedAt)]],
        held && ["held: ", brief(held.because)],
      ],
      html`${undoBadge(reversibility)}<span class="aside">${approvalCount(change)}${barred && ", waits for others"}</span><span class="aside">Expires ${relativeTime(expiresAt)}</span>`,
    );
  };
  const count = `${grouped(changes.length)} waiting`;
  return {
    title: `Queue, ${count}`,
    section: "queue",
    live: "/",
    body: html`<div class="stack">
      <h1 id="title">Queue <span class="aside">${count}${changes.length > MAX_LISTED && `, of which the oldest ${MAX_LISTED} are listed`}</span></h1>
      ${problemNotes(problems)}
      ${entries(changes.slice(0, MAX_LISTED).map(waiting), "Nothing waits for a decision. A write that is held appears here by itself.")}
    </div>`,
  };
}

export function historyPage(
  { changes, problems, hint }: Listing<PastChange>,
  search: HistorySearch,
  older?: string,
): Page {
  const past = (change: PastChange & ChangeAddress): Markup => {
    const { id, operation, tables, rowCount, isUndo, requester, latest } = change;
    const title = [
      isUndo && "Undo: ",
      operation ? operationOn(operation, tables[0] ?? "") : `Request ${id}`,
      tables.length > 1 && ` and ${counted(tables.length - 1, "other table")}`,
      typeof rowCount === "number" && ` · ${counted(rowCount, "row")}`,
    ];
    const standing = html`${badge(...eventWords(latest.event))}<span class="aside">${latest.by && ["by ", visible(latest.by), ", "]}${relativeTime(latest.at)}</span>`;
    return entry(change, title, [requester && visible(requester), latest.reason && brief(latest.reason)], standing);
  };
  const field = (name: keyof HistorySearch, label: string, example: string): Markup =>
    html`<label class="field">${label}<input name="${name}" value="${search[name]}" placeholder="${example}" autocapitalize="none" spellcheck="false"></label>`;
  return {
    title: "History",
    section: "history",
    body: html`<div class="stack">
      <h1>History</h1>
      <form class="search panel padded" role="search" action="/history">
        ${field("text", "Text", "a name, an intent, a reason or SQL")} ${field("table", "Table", "orders")}
        ${field("key", "Row key", '7 or {"id":7}')} ${field("since", "Since", "7d or 2025-03-05")} ${field("until", "Until", "12h")}
        <button>Search</button>
      </form>
      ${problemNotes(problems)}
      ${entries(changes.map(past), hint ? visible(hint) : "No change was found.")}
      ${older && html`<p><a class="button" href="${older}">Older changes</a></p>`}
    </div>`,
  };
}
