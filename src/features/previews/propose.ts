import { type Context, requireWrite } from "../../core/context.ts";
import type { Store } from "../../core/store.ts";
import type { ProposalFrame } from "../../proposals/frames.ts";
import { proposalFrame } from "../../proposals/proposal.ts";
import { refuseApplied, settle } from "../../proposals/settle.ts";
import { loadRecord, writeCopy } from "../../proposals/store/copies.ts";
import type { ProposalRecord } from "../../proposals/store/format.ts";
import { newId } from "../../proposals/store/records.ts";
import { targetOf } from "../../proposals/target.ts";
import type { Warning } from "../../protocol/effect.ts";
import { Failure } from "../../protocol/errors.ts";
import { encodeJson } from "../../protocol/json.ts";
import { fateByRows } from "./apply/fate-by-rows.ts";
import { rehearsed } from "./apply/rehearse.ts";
import { assessChange } from "./change-sets/assess-change.ts";
import { loadedChange, storedSteps } from "./changes/stored-rows.ts";
import type { PreviewInputs, UndoInputs } from "./inputs.ts";
import { type Assessment, readingOf } from "./predict/assess.ts";
import { sameDatabase } from "./same-database.ts";
import { relocated } from "./undo/moved.ts";
import { previewUndo } from "./undo/undo.ts";

export async function proposeWrite(inputs: PreviewInputs, context: Context): Promise<ProposalFrame> {
  if (inputs.rehearse) requireWrite(context, "a rehearsal");
  if (inputs.rehearse && context.session.transaction) {
    throw new Failure("invalid_request", "a rehearsal needs a transaction of its own, so it can't run inside another", {
      hint: "Send commit or rollback first.",
    });
  }
  const store = await context.store();
  await settle(store, context, { fateByRows });
  const { rehearsal, ...assessment } = await assessChange(inputs, context);
  return { ...(await propose(store, assessment, inputs, context)), rehearsal };
}

export async function proposeUndo(inputs: UndoInputs, context: Context): Promise<ProposalFrame> {
  const store = await context.store();
  await settle(store, context, { claimed: inputs.receipt, fateByRows });
  const receipt = await loadRecord(store, "receipt", inputs.receipt);
  await refuseApplied(store, receipt.id);
  const stored = { ...receipt, changes: receipt.changes.map(loadedChange) };
  const applied = inputs.moved ? await relocated(stored, readingOf(context)) : stored;
  // A replica is another running server, so only the address can be compared there.
  const server = context.readSession ? { ...applied.server, instance: undefined } : applied.server;
  const binding = { server, target: inputs.moved ? undefined : receipt.target };
  const identify = sameDatabase(binding, targetOf(context.destination), "receipt");
  // TimescaleDB takes a transaction id to read a chunk by its name. An undo has no user's SQL for that to give away.
  const guard = { ...context.guard, assignsXid: true };
  const predicted = await previewUndo(applied, identify, readingOf({ ...context, guard }));
  const mayRehearse = context.guard.access === "write" && !context.session.transaction;
  const assessment = mayRehearse && !predicted.effect.complete ? await rehearsed(predicted, context) : predicted;
  return propose(store, assessment, inputs, context, receipt.id);
}

const UNIDENTIFIED: Warning = {
  code: "unchecked",
  message: "this role may not call pg_control_system(), so the database is known by its address and OID alone",
};

async function propose(
  store: Store,
  { effect, detail, plan }: Assessment,
  inputs: PreviewInputs | UndoInputs,
  { destination, readSession, profileCeiling, options }: Context,
  undoes?: string,
): Promise<ProposalFrame> {
  const target = targetOf(destination);
  const proposal: ProposalRecord = {
    id: newId("proposal"),
    expires_at: new Date(Date.now() + inputs.ttl_ms).toISOString(),
    target,
    // A profile that can't write prepares proposals for someone who can.
    terms: profileCeiling === "read" ? {} : { profile: target.profile, environment: target.environment },
    server: readSession ? { ...plan.server, instance: undefined } : plan.server,
    effect: plan.server.cluster === null ? { ...effect, warnings: [...effect.warnings, UNIDENTIFIED] } : effect,
    detail: encodeJson(detail),
    steps: storedSteps(plan),
    undoes,
  };
  if (inputs.out !== undefined) writeCopy(store, "proposal", proposal, inputs.out);
  await store.put("proposal", proposal);
  const frame = proposalFrame(proposal);
  // The derived SQL is often most of the reply, and tells a model nothing that it can act on.
  return options.brief ? { ...frame, detail: { ...frame.detail, derived_sql: undefined } } : frame;
}
