import type { Context } from "../../core/context.ts";
import { clippedSql, effectFacts, joinedSql } from "../../proposals/history/note.ts";
import type { ResultEndFrame, ResultFrame } from "../../protocol/frames.ts";
import { advice, FOR_ALL_OF_THEM } from "../../protocol/hint.ts";
import { queueOf } from "../previews/approve.ts";
import { PENDING_COLUMNS } from "./columns.ts";
import { isOnOffer, visibleTo } from "./filters.ts";
import { resultOf } from "./rows.ts";

/** `show` has the rest. */
const MAX_SQL_LENGTH = 2000;

export async function listHeld(_: object, context: Context): Promise<ResultFrame | ResultEndFrame> {
  const [queue, isVisible] = [await queueOf(context), visibleTo(context)];
  async function* rows(): AsyncGenerator<Partial<Record<keyof typeof PENDING_COLUMNS, unknown>>> {
    for await (const { id, target, terms, statements, effect, ...change } of queue.list()) {
      if (!isVisible(target) || effect.kind === "postgres.ddl") continue;
      if (!(await isOnOffer(context, { action: change.action?.name, undoes: change.undoes }))) continue;
      yield {
        ...change,
        ...effectFacts(effect),
        ...clippedSql(joinedSql(statements), MAX_SQL_LENGTH),
        proposal: id,
        action: change.action?.name,
        args: change.action?.args,
        proposed_at: change.proposedAt,
        expires_at: change.expiresAt,
        by: change.requester?.name,
        target: { ...target, ...terms },
        approved_by: change.approvals?.map(({ approved_by }) => approved_by),
        approvals_needed: change.approvalsNeeded ?? 1,
        because: change.held?.because,
      };
    }
  }
  return resultOf(PENDING_COLUMNS, rows(), context, advice`More are waiting. ${FOR_ALL_OF_THEM}`);
}
