import type { Cli } from "../../frontends/cli/cli.ts";
import { Failure } from "../../protocol/errors.ts";
import type { WriteTarget } from "../../protocol/families/previews.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Pending } from "./replies.ts";

export function refuseReadOnly(cli: Cli, command: string): void {
  if (cli.readOnly) throw new Failure("invalid_request", `gate ${command} is not available in afpsql-readonly`);
}

/**
 * Visits the pending proposals in order, until `visit` says to stop. Each is fetched when its turn comes, so none is
 * stale. Gives the error frame if one can't be fetched.
 */
export async function eachPending(
  cli: Cli,
  onlyNew: boolean,
  visit: (pending: Pending, target: WriteTarget) => Promise<"stop" | undefined>,
): Promise<Frame | undefined> {
  for (let after = 0; !cli.shutdown.signal.aborted; ) {
    const frame = await cli.ask({ code: "gate", action: "pending", after, limit: 1, only_new: onlyNew });
    if (frame.code !== "gate") return frame;
    const [next] = frame.pending as Pending[];
    if (!next || (await visit(next, frame.target as WriteTarget)) === "stop") break;
    after = next.proposal;
  }
  return undefined;
}
