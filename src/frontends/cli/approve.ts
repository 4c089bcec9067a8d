import { operatorName } from "../../connect/files.ts";
import { renderReview } from "../../output/review.ts";
import { hasTerminal, withReviewer } from "../../proposals/reviewer.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Cli } from "./cli.ts";

export async function approve(cli: Cli, name: string, given: string | undefined): Promise<void> {
  if (cli.readOnly) throw new Failure("invalid_request", "afpsql-readonly can't approve a write");
  if (!hasTerminal()) {
    throw new Failure("invalid_request", "approve needs a person at a terminal", {
      hint: "Ask one to run it. No flag or pipe request stands in for them.",
    });
  }
  const review = await cli.ask({ code: "review", proposal: name });
  if (review.code !== "review") return cli.print(review);
  const { proposal, terms, rows } = review;
  const reason = await withReviewer(cli, async ({ screen, say, ask, askAbout }) => {
    say(renderReview(review, screen));
    const agreed = /^y(es)?$/i.test((await askAbout(rows, "Approve this write? [y/N] ")) ?? "");
    return agreed ? (given ?? (await ask("Reason, for the receipt: "))) : undefined;
  });
  if (reason === undefined) throw new Failure("cancelled", `the proposal ${proposal} was not approved`);
  await cli.send({
    code: "approve",
    proposal,
    terms,
    approved_by: operatorName(),
    reason: reason || "none given",
  });
}
