import type { Context, LocalContext } from "../../core/context.ts";
import { SERIAL } from "../../core/inputs.ts";
import type { WriteTarget } from "../../proposals/frames.ts";
import { indexedUnder, readEntries } from "../../proposals/history/entries.ts";
import { Failure } from "../../protocol/errors.ts";
import { findEntries } from "../history/history.ts";
import { unknownTable } from "../history/unknown-table.ts";
import type { UnknownTable } from "../history/unknown-table-hint.ts";
import { apply } from "../previews/apply/request.ts";
import { queueOf } from "../previews/approve.ts";
import { proposeUndo } from "../previews/propose.ts";
import {
  actedOn,
  type ChangeReport,
  type PastChange,
  type ReviewFrame,
  reviewFrame,
  type WaitingChange,
} from "./frames.ts";
import { GateChanges } from "./gate-changes.ts";
import type {
  ApplyApprovedInputs,
  ChangeInputs,
  DecideInputs,
  HeldUndoInputs,
  SearchInputs,
  TableInputs,
  WindowInputs,
} from "./inputs.ts";
import { pastInStore } from "./past.ts";
import { reversibilityOf } from "./reversibility.ts";
import type { ReviewSource } from "./source.ts";
import { StoreChanges } from "./store-changes.ts";

type Reply<T> = Promise<ReviewFrame<T>>;

/** Whatever the policy says, nobody writes from the page on their own word. */
const heldBecause = "an undo from the review page needs another person's approval";

const sourceOf = (id: string, context: Context): Promise<ReviewSource | undefined> =>
  SERIAL.test(id) ? GateChanges.open(context) : StoreChanges.open(context);

export async function listStoreQueue(_: object, context: LocalContext): Reply<WaitingChange[]> {
  const changes: WaitingChange[] = [];
  for await (const change of (await queueOf(context)).list({ isForReview: true }))
    changes.push({ ...change, reversibility: reversibilityOf(change.effect) });
  return reviewFrame(changes);
}

export async function listGateQueue(_: object, context: Context): Reply<WaitingChange[] | undefined> {
  return reviewFrame(await (await GateChanges.open(context))?.waiting());
}

export async function findStoredChanges(search: SearchInputs, context: Context): Reply<PastChange[]> {
  return reviewFrame(await pastInStore(search, context));
}

export async function findGateChanges(search: SearchInputs, context: Context): Reply<PastChange[]> {
  return reviewFrame((await (await GateChanges.open(context))?.past(search)) ?? []);
}

/** Undefined if the store or the gate has a change to the table. */
export async function explainTable({ table }: TableInputs, context: Context): Reply<UnknownTable | undefined> {
  // The search itself has reported a database that can't be reached.
  const gate = await GateChanges.open(context).catch(() => undefined);
  async function* changes(filter: Partial<TableInputs>): AsyncGenerator<Pick<PastChange, "tables" | "target">> {
    yield* await findEntries(filter, context);
    if (gate) yield* gate.found(filter);
  }
  return reviewFrame(await unknownTable(table, changes, context));
}

export async function findTarget({ id }: ChangeInputs, context: LocalContext): Reply<WriteTarget | undefined> {
  for await (const { facts } of readEntries(await context.store(), indexedUnder(id))) {
    if (facts.event === "proposed" ? facts.proposal === id : facts.receipt === id) return reviewFrame(facts.target);
  }
  return reviewFrame(undefined);
}

export async function changeVersion({ id }: ChangeInputs, context: Context): Reply<string | undefined> {
  return reviewFrame(await (await sourceOf(id, context))?.version(id));
}

export async function reportChange({ id, ...range }: WindowInputs, context: Context): Reply<ChangeReport | undefined> {
  return reviewFrame(await (await sourceOf(id, context))?.report(id, range));
}

export async function decideChange(inputs: DecideInputs, context: Context): Reply<string> {
  if (context.caller.readOnly) throw new Failure("invalid_request", "afpsql-readonly can't decide a write");
  const source = await sourceOf(inputs.id, context);
  if (!source) throw new Failure("invalid_request", "there is no such proposal");
  await source.decide(inputs);
  return actedOn(inputs.id);
}

/** Gives the proposal that is now held. */
export async function proposeHeldUndo(
  { policy, environment, ...undo }: HeldUndoInputs,
  context: Context,
): Reply<string> {
  const { proposal } = await proposeUndo(undo, context);
  return applyApproved({ proposal, policy, environment }, context);
}

/** Gives the proposal that was applied, or the one that now waits. */
export async function applyApproved(inputs: ApplyApprovedInputs, context: Context): Reply<string> {
  try {
    return actedOn((await apply({ ...inputs, heldBecause }, context)).proposal);
  } catch (error) {
    if (error instanceof Failure && error.code === "approval_required") return actedOn(String(error.fields.proposal));
    throw error;
  }
}
