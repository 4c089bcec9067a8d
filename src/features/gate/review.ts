import type { Context } from "../../core/context.ts";
import { type ReviewTally, reviewAll } from "../../proposals/review/terminal.ts";
import { Failure } from "../../protocol/errors.ts";
import { refuseReadOnly } from "./approver.ts";
import { type GateFrame, gateFrame } from "./frames.ts";
import { GateQueue } from "./queue.ts";

/** The frame at the end says what was decided. */
export async function review(
  _inputs: object,
  context: Context,
): Promise<GateFrame<Record<keyof ReviewTally, number[]>>> {
  refuseReadOnly(context, "review");
  const { terminal } = context.caller;
  if (!terminal) {
    throw new Failure("invalid_request", "gate review needs a terminal", {
      hint: "A script can use gate pending, gate rows, gate approve and gate deny.",
    });
  }
  const { approved, denied, skipped } = await terminal((person) => reviewAll(person, new GateQueue(context)));
  return gateFrame("review", {
    approved: approved.map(Number),
    denied: denied.map(Number),
    skipped: skipped.map(Number),
  });
}
