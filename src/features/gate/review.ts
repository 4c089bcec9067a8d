import type { Cli } from "../../frontends/cli/cli.ts";
import { printable } from "../../output/terminal.ts";
import { hasTerminal, type Reviewer, withReviewer } from "../../proposals/reviewer.ts";
import type { Detail, DetailRow } from "../../protocol/effect.ts";
import { Failure } from "../../protocol/errors.ts";
import type { ApproverAction } from "../../protocol/families/gate.ts";
import type { Frame } from "../../protocol/frames.ts";
import { eachPending, refuseReadOnly } from "./each-pending.ts";
import { renderProposal, summaryOf } from "./proposal-view.ts";
import type { Pending } from "./replies.ts";

const NO_ROWS: Detail = { rows: [], truncated: false };

/** The conversation is on stderr. stdout gets one frame at the end, with what was decided. */
export async function review(cli: Cli): Promise<void> {
  refuseReadOnly(cli, "review");
  if (!hasTerminal()) {
    throw new Failure("invalid_request", "gate review needs a terminal", {
      hint: "A script can use gate pending, gate rows, gate approve and gate deny.",
    });
  }
  const done = { approved: [] as number[], denied: [] as number[], skipped: [] as number[] };
  let unread: Frame | undefined;

  const unlisted = await withReviewer(cli, (reviewer) =>
    eachPending(cli, false, async (pending, target) => {
      const { proposal } = pending;
      const stored = pending.detail && (await cli.ask({ code: "gate", action: "rows", proposal }));
      if (stored && stored.code !== "gate") {
        unread = stored;
        return "stop";
      }
      const detail = stored ? (stored.detail as Detail) : NO_ROWS;
      reviewer.dropTyped();
      reviewer.say(`\n${renderProposal(pending, target, detail, reviewer.screen)}\n`);
      const choice = await choose(pending, detail.rows, reviewer);
      if (choice === "stop") return choice;
      const frame = choice && (await cli.ask({ code: "gate", ...choice }));
      const outcome = frame?.code === "gate" ? (frame.outcome as "approved" | "denied") : "skipped";
      done[outcome].push(proposal);
      const problem = frame?.code === "error" ? frame.error : frame?.code === "sql_error" ? frame.message : undefined;
      reviewer.say(`Proposal ${proposal} ${problem ? `was not decided: ${printable(problem)}` : outcome}.\n`);
      return undefined;
    }),
  );

  const failure = unlisted ?? unread;
  const counts = Object.entries(done).map(([name, proposals]) => `${proposals.length} ${name}`);
  if (!failure) process.stderr.write(`\n${counts.join(", ")}.\n`);
  await cli.print(failure ?? { code: "gate", action: "review", ...done });
}

async function choose(
  pending: Pending,
  rows: readonly DetailRow[],
  { ask, askAbout }: Reviewer,
): Promise<ApproverAction | "stop" | undefined> {
  const { proposal } = pending;
  for (;;) {
    const answer = await askAbout(rows, `${summaryOf(pending)}\n[a]pprove, [d]eny, [s]kip or [q]uit? `);
    const word = answer?.toLowerCase() ?? "quit";
    const means = (choice: string): boolean => word === choice || word === choice[0];
    if (means("quit")) return "stop";
    if (means("skip")) return undefined;
    if (means("approve")) return { action: "approve", proposal };
    const reason = means("deny") ? await ask("Reason, which the agent will see: ") : undefined;
    if (reason) return { action: "deny", proposal, reason };
  }
}
