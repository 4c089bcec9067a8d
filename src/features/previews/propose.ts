import { type Context, requireWrite } from "../../core/context.ts";
import type { Proposal } from "../../proposals/store/format.ts";
import { newId, type Store } from "../../proposals/store/store.ts";
import type { Warning } from "../../protocol/effect.ts";
import { Failure } from "../../protocol/errors.ts";
import {
  DEFAULT_MAX_ROWS,
  DEFAULT_TTL_MS,
  type ProposalFrame,
  type ProposeRequest,
  type UndoRequest,
} from "../../protocol/families/previews.ts";
import { encodeJson } from "../../protocol/json.ts";
import { withSuggestions } from "../query/suggestions.ts";
import { type Rehearsed, rehearse } from "./apply/rehearse.ts";
import type { Assessment, Reading } from "./assess.ts";
import { relocated } from "./moved.ts";
import { preview } from "./preview.ts";
import { refuseApplied, settle } from "./settle.ts";
import { openStore, proposalFrame } from "./stored.ts";
import { loadedChange, storedStep } from "./stored-rows.ts";
import { sameDatabase, targetOf } from "./target.ts";
import { previewUndo } from "./undo.ts";

function readingOf({ session, readSession, guard, options }: Context): Reading {
  return { session: readSession ?? session, guard, numbers: options.numbers };
}

export async function proposeWrite(request: ProposeRequest, context: Context): Promise<ProposalFrame> {
  if (request.rehearse) requireWrite(context, "a rehearsal");
  if (request.rehearse && context.session.transaction) {
    throw new Failure("invalid_request", "a rehearsal needs a transaction of its own, so it can't run inside another", {
      hint: "Send commit or rollback first.",
    });
  }
  const store = openStore();
  await settle(store, context);
  const maxRows = request.max_rows ?? DEFAULT_MAX_ROWS;
  const assessment = await preview(request, { ...readingOf(context), maxRows, isApart: !!context.readSession }).catch(
    async (error) => Promise.reject(await withSuggestions(error, request.sql, context)),
  );
  if (!request.rehearse) return propose(store, assessment, request, context);
  const { rehearsal, ...seen } = await rehearsed(assessment, context);
  return { ...propose(store, seen, request, context), rehearsal };
}

function rehearsed(predicted: Assessment, { session, guard, options }: Context): Promise<Rehearsed> {
  const identify = sameDatabase({ server: predicted.plan.server }, {}, "proposal");
  return rehearse(predicted, { session, guard, sameDatabase: identify, numbers: options.numbers });
}

export async function proposeUndo(request: UndoRequest, context: Context): Promise<ProposalFrame> {
  const store = openStore();
  await settle(store, context, request.receipt);
  const receipt = store.load("receipt", request.receipt);
  refuseApplied(store, receipt.id);
  const stored = { ...receipt, changes: receipt.changes.map(loadedChange) };
  const applied = request.moved ? await relocated(stored, readingOf(context)) : stored;
  // A replica is another running server, so only the address can be compared there.
  const server = context.readSession ? { ...applied.server, instance: undefined } : applied.server;
  const binding = { server, target: request.moved ? undefined : receipt.target };
  const identify = sameDatabase(binding, targetOf(context.destination), "receipt");
  // TimescaleDB takes a transaction id to read a chunk by its name. An undo has no user's SQL for that to give away.
  const guard = { ...context.guard, assignsXid: true };
  const predicted = await previewUndo(applied, identify, readingOf({ ...context, guard }));
  const mayRehearse = context.guard.access === "write" && !context.session.transaction;
  const assessment = mayRehearse && !predicted.effect.complete ? await rehearsed(predicted, context) : predicted;
  return propose(store, assessment, request, context, receipt.id);
}

const UNIDENTIFIED: Warning = {
  code: "unchecked",
  message: "this role may not call pg_control_system(), so the database is known by its address and OID alone",
};

function propose(
  store: Store,
  { effect, detail, plan }: Assessment,
  request: ProposeRequest | UndoRequest,
  { destination, readSession, profileCeiling }: Context,
  undoes?: string,
): ProposalFrame {
  const target = targetOf(destination);
  const proposal: Proposal = {
    id: newId("proposal"),
    expires_at: new Date(Date.now() + (request.ttl_ms ?? DEFAULT_TTL_MS)).toISOString(),
    target,
    // A profile that can't write prepares proposals for someone who can.
    terms: profileCeiling === "read" ? {} : { profile: target.profile, environment: target.environment },
    server: readSession ? { ...plan.server, instance: undefined } : plan.server,
    effect: plan.server.cluster === null ? { ...effect, warnings: [...effect.warnings, UNIDENTIFIED] } : effect,
    detail: encodeJson(detail),
    steps: [storedStep(plan)],
    undoes,
  };
  store.save("proposal", proposal, request.out);
  return proposalFrame(proposal);
}
