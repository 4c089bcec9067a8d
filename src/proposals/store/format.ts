// The records in a store, format 2. A change here or in schemas/ that a released afpsql's files don't fit needs a new
// format, and a step in migrations.ts.

import * as z from "zod";
import { type Principal, ROLES } from "../../core/principal.ts";
import type { Veil } from "../../privacy/veil.ts";
import { RULE_KEYS } from "../../protocol/privacy-rules.ts";
import { effect, unpreviewedEffect } from "./schemas/effects.ts";
import { STORED_FIELDS } from "./schemas/fields.ts";
import { appliedRows, parameterized, type plannedRows, step } from "./schemas/rows.ts";

const { count, flag, list, moment, operation, record, referentialAction, text, texts } = STORED_FIELDS;

export const FORMAT = 2;

/** The rules under which a write is applied. */
const terms = { profile: text.optional(), environment: text.optional() };

/** Format 1 has none. */
const target = record({
  host: text.optional(),
  port: count.optional(),
  database: text.optional(),
  ssh: text.optional(),
  container: text.optional(),
  binding: text.optional(),
  ...terms,
}).optional();

/** The rows that were left out of a change in batches, and the keys of the first as JSON. */
const skipped = record({ count, rows: list(record({ table: text, key: text })) });

/** A head's batches, in the order in which they are applied. Each is a record of its own. */
const batching = { size: count, numbers: list(count) };

/** So many rows of one table follow each other. */
const rowRun = record({ table: text, count });

const server = record({
  cluster: text.nullable(),
  oid: text,
  name: text,
  instance: record({ started: text, listensOn: text }).optional(),
  major: count,
  intervalStyle: text,
  monetary: text,
  printing: z.record(text, text).optional(),
});

const person = record({
  id: text,
  name: text,
  role: z.enum(ROLES),
  groups: texts.optional(),
  aliases: texts.optional(),
  token: record({ id: text, created_at: moment }).optional(),
});

const approval = { approved_by: text, reason: text, approved_at: moment };

const argument = z.union([text, flag]);
const action = record({
  name: text,
  args: z.record(text, z.union([argument, list(argument)]).nullable()),
  digest: text,
  max_rows: count.optional(),
});

/** The privacy rules under which a change was made. */
const veil: z.ZodType<Veil, Veil> = record({
  key: text,
  rules: z.partialRecord(z.enum(RULE_KEYS), texts),
  tables: z.record(text, z.record(text, text).nullable()),
  sorted: texts.optional(),
  shunsIndexScans: flag.optional(),
  typed: texts.optional(),
  supplied: texts.optional(),
  probe: record({ because: text, tables: texts }).optional(),
  isCodeClear: flag.optional(),
  wakesHiddenCode: flag.optional(),
  setsHiddenColumns: flag.optional(),
  hiddenCascades: list(
    record({ table: text, action: z.union([referentialAction, operation, z.literal("trigger")]), operation }),
  ).optional(),
});

const request = {
  id: text,
  expires_at: moment,
  /** Format 1 has neither. */
  proposed_at: moment.optional(),
  proposed_by: text.optional(),
  /** Who proposed it, if that was through a server. */
  requester: person.optional(),
  intent: text.optional(),
  /** The named action that made it, with the digest of its definition. */
  action: action.optional(),
  target,
  /** The profile and environment that an apply must have. */
  terms: record(terms),
  server,
  /** The receipt that it undoes. */
  undoes: text.optional(),
  /** The proposal whose apply it was made from. Only one of the two can be applied. */
  replaces: text.optional(),
  veil: veil.optional(),
};

const proposal = record({
  ...request,
  effect,
  /** As JSON in a string, so that its numbers keep their digits. */
  detail: text,
  steps: z.tuple([step], step).readonly(),
  /** Its steps then hold no rows. */
  in_batches: record({
    ...batching,
    /** The rows that each batch shows, so that a reader can go straight to one. */
    runs: list(list(rowRun)),
    rehearsed: flag.optional(),
    /** For an undo: the batches that had been applied at its preview, the rows that it leaves out, and `--moved`. */
    covered: list(count).optional(),
    skipped: skipped.optional(),
    moved: flag.optional(),
  }).optional(),
});

/** A change that can't be previewed, and so is approved by its text. */
const textProposal = record({
  ...request,
  effect: unpreviewedEffect,
  statements: list(record(parameterized)),
  settings: z.record(text, text),
});

export const SCHEMAS = {
  proposal: z.union([proposal, textProposal]),
  /** A policy's latest hold of the proposal with this id. */
  hold: record({
    id: text,
    because: text,
    terms: record(terms),
    approvers: count,
    requesters: list(person),
  }),
  /** An apply of the proposal with this id made the proposal `by`, which has taken its place. */
  replacement: record({ id: text, by: text }),
  /** The proposal with this id was held, and may still wait. The queue is read from these. */
  queued: record({ id: text }),
  /** For the proposal with this id, under the terms that the approver was shown. Format 1 didn't record them. */
  approval: record({ id: text, ...approval, approver: person.optional(), terms: record(terms).optional() }),
  /** Of the proposal with this id, and of those that replace it. */
  denial: record({ id: text, denied_by: text, reason: text, denied_at: moment }),
  /** The row values of the proposal or receipt with this id were deleted. */
  erasure: record({ id: text, forgotten_at: moment }),
  /** Which of a server's callers made a gate's proposal. */
  gate_request: record({ id: text, requester: person }),
  /** Who approved a gate's proposal through a server, and under which profile. Its id is that of the request. */
  gate_approval: record({ id: text, proposal: count, profile: text.optional(), approver: person }),
  /** A message about a held proposal, which the webhook has yet to take. */
  outbox: record({ id: text, proposal: text, body: text, expires_at: moment }),
  /** The message with this id was done with at this time. A part of it is an attempt, and says when the next may begin. */
  delivery: record({ id: text, at: moment }),
  /** A server's named token. `hash` is the SHA-256 of its secret. */
  token: record({
    id: text,
    name: text,
    role: z.enum(ROLES),
    profiles: texts.optional(),
    acts_for: text.optional(),
    hash: text,
    created_at: moment,
    created_by: text,
  }),
  /** A sign-in to the review page, by the hash of its cookie: with a token's key, or as a person whom a realm vouched for. */
  session: record({
    id: text,
    expires_at: moment,
    token: text.optional(),
    person: z.custom<Principal>((person) => typeof person === "object").optional(),
    realm: text.optional(),
  }),
  receipt: record({
    id: text,
    proposal: text,
    applied_at: moment,
    applied_by: text.optional(),
    /** That of its proposal. */
    requester: person.optional(),
    ...z.object(approval).partial().shape,
    target,
    server,
    effect: z.union([effect, unpreviewedEffect]),
    veil: veil.optional(),
    xid: text,
    changes: list(appliedRows),
    /** Each batch is claimed under `claimed` and its number. */
    in_batches: record({ ...batching, claimed: text }).optional(),
    skipped: skipped.optional(),
    /** Its rows were forgotten, or never kept. */
    no_undo: z.literal(true).optional(),
  }),
};

/** The right to commit a proposal. It isn't sealed: it holds nothing that anyone approves. */
export const CLAIM = record({
  format: z.int().max(FORMAT),
  receipt: text,
  /** How to learn whether the commit happened. Format 1 has none. */
  commit: record({
    claimed: text,
    attempt: count,
    ticket: record({ xid: text, began: text, boot: text }),
    target,
    server,
  }).optional(),
  /** The commit did not happen, so the next attempt may follow. */
  released: z.literal(true).optional(),
});

type Stored = { readonly [K in keyof typeof SCHEMAS]: z.infer<(typeof SCHEMAS)[K]> };

declare module "../../core/store.ts" {
  interface Records extends Stored {}
}

export type ProposalRecord = z.infer<typeof proposal>;
export type TextProposal = z.infer<typeof textProposal>;
export type AnyProposal = Stored["proposal"];
export type ReceiptRecord = Stored["receipt"];
export type BatchedProposal = ProposalRecord & Required<Pick<ProposalRecord, "in_batches">>;
export type Person = z.infer<typeof person>;
export type RowRun = z.infer<typeof rowRun>;
export type Skips = z.infer<typeof skipped>;
export type Claim = z.infer<typeof CLAIM>;
export type StoredStep = z.infer<typeof step>;
export type StoredBatch = z.infer<typeof plannedRows>;
export type StoredChange = z.infer<typeof appliedRows>;
