// A person at a terminal reads changes, and decides them.

import type { Terminal } from "../../core/caller.ts";
import { printable } from "../../output/terminal.ts";
import type { DetailRow } from "../../protocol/effect.ts";
import { asKnownError, Failure } from "../../protocol/errors.ts";
import type { Review } from "../change.ts";
import type { ApprovalQueue } from "../queue.ts";
import { PAGE_ROWS, renderPage, renderWithExpiry, renderWithHeading, summaryOf } from "./render.ts";

/** The ids of the changes, by what became of them. */
export type ReviewTally = Record<"approved" | "denied" | "skipped", string[]>;

type Choice = { readonly verdict: "approve" | "deny"; readonly reason?: string } | "skip" | "quit";

/** Asks for the approval of one change, and for the reason unless that is given. Throws `cancelled` on a no. */
export async function reviewOne<Outcome>(
  terminal: Terminal,
  queue: ApprovalQueue<Outcome, "approve">,
  id: string,
  given?: string,
): Promise<Outcome> {
  const review = await queue.get(id);
  terminal.say(renderWithExpiry(review, terminal.screen));
  const agreed = /^y(es)?$/i.test((await askAbout(terminal, review.rows, "Approve this write? [y/N] ")) ?? "");
  const reason = agreed ? (given ?? (await terminal.ask("Reason, for the receipt: "))) : undefined;
  if (reason !== undefined) return queue.decide(review, "approve", reason);
  await queue.noteDeclined?.(review.id);
  throw new Failure("cancelled", `the proposal ${review.id} was not approved`);
}

/** Walks through all that waits. A change that someone else has decided meanwhile is skipped. */
export async function reviewAll(terminal: Terminal, queue: ApprovalQueue): Promise<ReviewTally> {
  const tally: ReviewTally = { approved: [], denied: [], skipped: [] };
  for await (const { id } of queue.list()) {
    try {
      const review = await queue.get(id);
      terminal.dropTyped();
      terminal.say(`\n${renderWithHeading(review, terminal.screen)}\n`);
      const choice = await choose(terminal, review);
      if (choice === "quit") break;
      if (choice !== "skip") await queue.decide(review, choice.verdict, choice.reason);
      const outcome = choice === "skip" ? "skipped" : choice.verdict === "approve" ? "approved" : "denied";
      terminal.say(`Proposal ${id} ${outcome}.\n`);
      tally[outcome].push(id);
    } catch (error) {
      terminal.say(`Proposal ${id} was not decided: ${printable(asKnownError(error).message)}.\n`);
      tally.skipped.push(id);
    }
  }
  const counts = Object.entries(tally).map(([outcome, ids]) => `${ids.length} ${outcome}`);
  terminal.say(`\n${counts.join(", ")}.\n`);
  return tally;
}

async function choose(terminal: Terminal, review: Review): Promise<Choice> {
  const question = `${summaryOf(review)}\n[a]pprove, [d]eny, [s]kip or [q]uit? `;
  for (;;) {
    const word = (await askAbout(terminal, review.rows, question))?.toLowerCase() ?? "quit";
    const means = (choice: string): boolean => word === choice || word === choice[0];
    if (means("quit")) return "quit";
    if (means("skip")) return "skip";
    if (means("approve")) return { verdict: "approve" };
    const reason = means("deny") ? await terminal.ask("Reason, which the agent will see: ") : undefined;
    if (reason) return { verdict: "deny", reason };
  }
}

/** Where the rows didn't fit on a page, the answer "r" reads them and asks again. */
async function askAbout(terminal: Terminal, rows: readonly DetailRow[], question: string): Promise<string | undefined> {
  for (;;) {
    if (rows.length > PAGE_ROWS) terminal.say(`Type r to read all ${rows.length} rows.\n`);
    const answer = await terminal.ask(question);
    if (rows.length === 0 || !/^r(ows|ead)?$/i.test(answer ?? "")) return answer;
    await read(terminal, rows);
  }
}

async function read({ say, ask, screen }: Terminal, rows: readonly DetailRow[]): Promise<void> {
  for (let start = 0, count = PAGE_ROWS; ; ) {
    say(renderPage(rows, start, count, screen.colour));
    start += count;
    if (start >= rows.length) return;
    const answer = (await ask("Enter for more, a row's number, [w]hole rest or [b]ack: "))?.toLowerCase();
    if (answer === "w") count = rows.length;
    else if (Number(answer) >= 1) start = Math.min(Math.floor(Number(answer)), rows.length) - 1;
    else if (answer !== "") return;
  }
}
