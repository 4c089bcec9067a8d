import type { Terminal } from "../../core/caller.ts";
import type { Context } from "../../core/context.ts";
import { printable } from "../../output/terminal.ts";
import { askAbout } from "../../proposals/review/terminal.ts";
import type { Detail, DetailRow } from "../../protocol/effect.ts";
import { asKnownError, Failure } from "../../protocol/errors.ts";
import { eachPending, refuseReadOnly } from "./each-pending.ts";
import type { GateReplyFrame } from "./frames.ts";
import { gate } from "./gate.ts";
import { renderProposal, summaryOf } from "./proposal-view.ts";
import type { Pending } from "./replies.ts";

const NO_ROWS: Detail = { rows: [], truncated: false };

type Choice = { readonly action: "approve" | "deny"; readonly reason?: string } | "skip" | "quit";

/** The frame at the end says what was decided. */
export async function review(_inputs: object, context: Context): Promise<GateReplyFrame> {
  refuseReadOnly(context, "review");
  if (!context.caller.terminal) {
    throw new Failure("invalid_request", "gate review needs a terminal", {
      hint: "A script can use gate pending, gate rows, gate approve and gate deny.",
    });
  }
  const done = { approved: [] as number[], denied: [] as number[], skipped: [] as number[] };
  await context.caller.terminal(async (terminal) => {
    for await (const [pending, target] of eachPending(context, false)) {
      const { proposal } = pending;
      const detail = pending.detail ? ((await gate("rows", { proposal }, context)).detail as Detail) : NO_ROWS;
      terminal.dropTyped();
      terminal.say(`\n${renderProposal(pending, target, detail, terminal.screen)}\n`);
      const choice = await choose(pending, detail.rows, terminal);
      if (choice === "quit") break;
      let outcome: keyof typeof done = "skipped";
      try {
        if (choice !== "skip") {
          const reply = await gate(choice.action, { proposal, reason: choice.reason }, context);
          outcome = reply.outcome as "approved" | "denied";
        }
        terminal.say(`Proposal ${proposal} ${outcome}.\n`);
      } catch (error) {
        terminal.say(`Proposal ${proposal} was not decided: ${printable(asKnownError(error).message)}.\n`);
      }
      done[outcome].push(proposal);
    }
    const counts = Object.entries(done).map(([name, proposals]) => `${proposals.length} ${name}`);
    terminal.say(`\n${counts.join(", ")}.\n`);
  });
  return { code: "gate", action: "review", ...done };
}

async function choose(pending: Pending, rows: readonly DetailRow[], terminal: Terminal): Promise<Choice> {
  for (;;) {
    const answer = await askAbout(terminal, rows, `${summaryOf(pending)}\n[a]pprove, [d]eny, [s]kip or [q]uit? `);
    const word = answer?.toLowerCase() ?? "quit";
    const means = (choice: string): boolean => word === choice || word === choice[0];
    if (means("quit")) return "quit";
    if (means("skip")) return "skip";
    if (means("approve")) return { action: "approve" };
    const reason = means("deny") ? await terminal.ask("Reason, which the agent will see: ") : undefined;
    if (reason) return { action: "deny", reason };
  }
}
