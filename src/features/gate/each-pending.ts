import type { Context } from "../../core/context.ts";
import type { WriteTarget } from "../../proposals/frames.ts";
import { Failure } from "../../protocol/errors.ts";
import { gate } from "./gate.ts";
import type { Pending } from "./replies.ts";

export function refuseReadOnly({ caller }: Context, command: string): void {
  if (caller.readOnly) throw new Failure("invalid_request", `gate ${command} is not available in afpsql-readonly`);
}

/** The pending proposals, in order. Each is fetched when its turn comes, so none is stale. */
export async function* eachPending(
  context: Context,
  onlyNew: boolean,
): AsyncGenerator<readonly [Pending, WriteTarget]> {
  for (let after = 0; !context.signal?.aborted; ) {
    const { pending, target } = await gate("pending", { after, limit: 1, only_new: onlyNew }, context);
    const [next] = pending as Pending[];
    if (!next) return;
    yield [next, target as WriteTarget];
    after = next.proposal;
  }
}
