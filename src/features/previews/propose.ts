import { type Context, requireWrite } from "../../core/context.ts";
import type { Store } from "../../core/store.ts";
import type { Statement } from "../../db/statement.ts";
import { type ProposedAction, refuseBeyondBound } from "../../proposals/action.ts";
import type { ProposalFrame } from "../../proposals/frames.ts";
import { actorOf } from "../../proposals/history/note.ts";
import { requireOwnChange } from "../../proposals/own-changes.ts";
import { proposalFrame } from "../../proposals/proposal.ts";
import { newRequest, saveProposal } from "../../proposals/save.ts";
import { settle } from "../../proposals/settle.ts";
import type { ProposalRecord } from "../../proposals/store/format.ts";
import { type NamedRecord, recordNamed } from "../../proposals/store/names.ts";
import { isId } from "../../proposals/store/records.ts";
import { targetOf } from "../../proposals/target.ts";
import type { Warning } from "../../protocol/effect.ts";
import { Failure } from "../../protocol/errors.ts";
import { END_TRANSACTION_FIRST } from "../../protocol/hint.ts";
import { encodeJson } from "../../protocol/json.ts";
import { fateByRows } from "./apply/fate-by-rows.ts";
import { rehearsed } from "./apply/rehearse.ts";
import { assessChange } from "./change-sets/assess-change.ts";
import type { ChangeSource } from "./change-sets/statements.ts";
import { loadedChange, storedSteps } from "./changes/stored-rows.ts";
import type { PreviewInputs, UndoInputs } from "./inputs.ts";
import { noteRefusal } from "./noted.ts";
import { type Assessment, readingOf } from "./predict/assess.ts";
import { needsApproval } from "./privacy/record.ts";
import { sameDatabase } from "./same-database.ts";
import { relocated } from "./undo/moved.ts";
import { previewUndo, type Undoable } from "./undo/undo.ts";
import { undoableReceipt } from "./undo/undoable.ts";

type Proposed = PreviewInputs & ChangeSource & { readonly action?: ProposedAction };

export function proposeWrite(inputs: Proposed, context: Context): Promise<ProposalFrame> {
  const proposed = context.privacy
    ? import("./privacy/preview.ts").then(({ previewVeiled }) => previewVeiled(inputs, context, previewWrite))
    : previewWrite(inputs, context);
  return proposed.catch((error) => noteRefusal("preview", inputs, context, error));
}

async function previewWrite(inputs: Proposed, context: Context): Promise<ProposalFrame> {
  if (inputs.rehearse) requireWrite(context, "a rehearsal");
  if (inputs.rehearse && context.session.transaction) {
    throw new Failure("invalid_request", "a rehearsal needs a transaction of its own, so it can't run inside another", {
      hint: END_TRANSACTION_FIRST,
    });
  }
  const store = await context.store();
  await settle(store, context, { fateByRows });
  if (inputs.in_batches) {
    const { proposeInBatches } = await import("./batches/propose.ts");
    return proposeInBatches(store, inputs, context, (head, fields) => propose(store, head, inputs, context, fields));
  }
  try {
    const { rehearsal, ...assessment } = await assessChange(inputs, context);
    refuseBeyondBound(context.veil?.probe ? { ...assessment.effect, cascades: [] } : assessment.effect, inputs.action);
    return { ...(await propose(store, assessment, inputs, context)), rehearsal };
  } catch (error) {
    // An action promises a diff and an undo, so it is never proposed by its text.
    if (inputs.action) throw error;
    const isUnderPolicy = (context.destination.policy ?? inputs.policy) !== undefined;
    if (!(isUnderPolicy && error instanceof Failure && error.code === "unsupported_statement")) throw error;
    return (await import("./by-text/propose.ts")).proposeByText(store, inputs, context, error);
  }
}

export async function proposeUndo(inputs: UndoInputs, context: Context): Promise<ProposalFrame> {
  const named = recordNamed(inputs.receipt, ["receipt", "proposal"]);
  const refused = { intent: inputs.intent, undoes: isId(named.id) ? named.id : undefined };
  return undoReceipt(named, inputs, context).catch((error) => noteRefusal("undo", refused, context, error));
}

async function undoReceipt(named: NamedRecord, inputs: UndoInputs, context: Context): Promise<ProposalFrame> {
  const store = await context.store();
  await requireOwnChange(store, named.id, context.destination);
  await settle(store, context, { claimed: named.id, fateByRows });
  const receipt = await undoableReceipt(store, named, context.destination);
  const undo = (own: Context): Promise<ProposalFrame> => proposeInverse(store, receipt, inputs, own);
  if (!context.privacy && !receipt.veil) return undo(context);
  return (await import("./privacy/veiled.ts")).undoVeiled(receipt, context, undo);
}

async function proposeInverse(
  store: Store,
  receipt: Awaited<ReturnType<typeof undoableReceipt>>,
  inputs: UndoInputs,
  context: Context,
): Promise<ProposalFrame> {
  const { moved } = inputs;
  const identify = (applied: Undoable): Statement => {
    // A replica is another running server, so only the address can be compared there.
    const server = context.readSession ? { ...applied.server, instance: undefined } : applied.server;
    return sameDatabase(
      { server, target: moved ? undefined : receipt.target },
      targetOf(context.destination),
      "receipt",
    );
  };
  if (receipt.in_batches) {
    const { proposeUndoInBatches } = await import("./batches/propose.ts");
    return proposeUndoInBatches(store, { receipt, moved, identify }, context, (head, fields) =>
      propose(store, head, inputs, context, { ...fields, undoes: receipt.id }),
    );
  }
  const stored = { ...receipt, changes: receipt.changes.map(loadedChange) };
  const applied = moved ? await relocated(stored, readingOf(context)) : stored;
  // TimescaleDB takes a transaction id to read a chunk by its name. An undo has no user's SQL for that to give away.
  const guard = { ...context.guard, assignsXid: true };
  const predicted = await previewUndo(applied, identify(applied), readingOf({ ...context, guard }));
  const mayRehearse = context.guard.access === "write" && !context.session.transaction;
  const assessment = mayRehearse && !predicted.effect.complete ? await rehearsed(predicted, context) : predicted;
  return propose(store, assessment, inputs, context, { undoes: receipt.id });
}

const UNIDENTIFIED: Warning = {
  code: "unchecked",
  message: "this role may not call pg_control_system(), so the database is known by its address and OID alone",
};

async function propose(
  store: Store,
  { effect, detail, plan }: Assessment,
  inputs: PreviewInputs | UndoInputs,
  context: Context,
  fields: Partial<Pick<ProposalRecord, "id" | "undoes" | "in_batches">> = {},
): Promise<ProposalFrame> {
  const { caller, options, veil } = context;
  const added = [
    ...(plan.server.cluster === null ? [UNIDENTIFIED] : []),
    ...(veil?.probe ? [needsApproval(veil.probe.because)] : []),
  ];
  const proposal: ProposalRecord = {
    ...newRequest(inputs, plan.server, context),
    effect: { ...effect, warnings: [...effect.warnings, ...added] },
    detail: encodeJson(detail),
    steps: storedSteps(plan),
    ...fields,
  };
  await saveProposal(
    store,
    proposal,
    actorOf(caller, fields.undoes ? "undo" : proposal.action ? "run" : "preview"),
    inputs.out,
  );
  const frame = proposalFrame(proposal);
  // The derived SQL is often most of the reply, and tells a model nothing that it can act on.
  return options.brief ? { ...frame, detail: { ...frame.detail, derived_sql: undefined } } : frame;
}
