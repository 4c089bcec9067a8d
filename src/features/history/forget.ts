import type { LocalContext } from "../../core/context.ts";
import type { Store } from "../../core/store.ts";
import { erase } from "../../proposals/erase.ts";
import { familyOf } from "../../proposals/history/family.ts";
import { actorOf, note } from "../../proposals/history/note.ts";
import { recordNamed } from "../../proposals/store/names.ts";
import { Failure } from "../../protocol/errors.ts";
import { withTotals } from "../previews/batches/review.ts";
import { findChange } from "./find.ts";
import type { ForgottenFrame } from "./frames.ts";
import type { RecordInputs } from "./inputs.ts";

export async function forgetRecord(inputs: RecordInputs, { caller, ...origin }: LocalContext): Promise<ForgottenFrame> {
  if (caller.readOnly) throw new Failure("invalid_request", "afpsql-readonly can't forget a change");
  const store = await origin.store();
  const named = recordNamed(inputs.proposal, ["receipt", "proposal"]);
  const { topic } = await findChange(store, named);
  await keepTotals(store, named.id);
  const erasure = await erase(store, named.id, { copy: named.copy?.path });
  await note(store, actorOf(caller, "forget"), topic, { event: "forgotten" });
  return { code: "forgotten", proposal: topic.proposal, receipt: topic.receipt, ...erasure };
}

/** How much of a change in batches was written can't be told once its batches are gone. */
async function keepTotals(store: Store, id: string): Promise<void> {
  for (const each of await familyOf(store, id)) {
    const receipt = await store.get("receipt", each).catch(() => undefined);
    const summed = receipt && (await withTotals(store, receipt));
    if (summed && summed !== receipt) await store.put("receipt", summed);
  }
}
