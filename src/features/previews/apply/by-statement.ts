// Applies a plan by running the user's own statement, where writing its rows would not do the same. A rule's action,
// for one, runs once or once for each row depending on how the statement is worded.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import { countRows } from "../changes/delta.ts";
import type { WritePlan } from "../changes/write-plan.ts";
import { ALL_ROWS } from "../queries/all-rows.ts";
import { setLocally } from "../queries/settings.ts";
import { stateChanged } from "../refusals.ts";
import { type Method, SETTLE_AND_COUNT } from "./method.ts";

export function byStatement(plan: WritePlan): Method {
  const { rowCountSql, settings, ...statement } = plan.statement as NonNullable<WritePlan["statement"]>;
  const given: Statement = { ...statement, bindsNullElements: true };
  const predicted = countRows(plan.deltas.filter(({ cascade }) => !cascade));
  return {
    statements: [
      setLocally(settings),
      ...(rowCountSql ? [{ ...given, sql: rowCountSql }] : []),
      // What it returns is of no use, and may be large.
      { ...given, rows: { ...ALL_ROWS, maxRows: 0 } },
      ...SETTLE_AND_COUNT,
    ],
    async finish([, ...replies], observer) {
      const [wrote, , tally] = replies.slice(rowCountSql ? 1 : 0) as [Reply, Reply, Reply];
      if (rowCountSql) {
        // Its rows are pinned, so the same number means the same rows.
        const matched = rowsOf<{ count: number }>(replies[0] as Reply)[0]?.count ?? 0;
        const now = plan.rewritten ? matched : Math.max(matched, wrote.count ?? 0);
        if (now !== predicted)
          throw stateChanged(`the statement now has ${now} row(s), and had ${predicted} in the preview`);
      }
      const observation = await observer.observe(observer.tallies(tally), { planned: plan.deltas, places: [] });
      return { count: wrote.count, observation };
    },
  };
}
