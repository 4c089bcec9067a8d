import type { Detail, DetailRow } from "../../protocol/effect.ts";
import type { InspectAction, InspectExtras, InspectFields } from "../../protocol/families/inspect.ts";
import type { ProposalFrame, ReceiptFrame } from "../../protocol/families/previews.ts";
import type { BaseFrame, ResultFrame } from "../../protocol/frames.ts";
import type { Options } from "../../protocol/options.ts";
import type { Policy } from "../../protocol/policy.ts";

export type Row = Record<string, unknown>;

/** An array binds as a PostgreSQL array or as JSON, according to the parameter's type, and a plain object as JSON. */
export type Param = null | boolean | number | bigint | string | Date | Uint8Array | object;

/** The permission, limits and row style, named as in pipe mode. */
export type Settings = Partial<Omit<Options, "stream_rows">>;

export interface CallOptions extends Settings {
  /** Cancels the call, on the server too. */
  readonly signal?: AbortSignal;
}

export interface InspectOptions extends CallOptions, InspectFields {}

export interface PreviewOptions extends CallOptions {
  readonly max_rows?: number;
  readonly ttl_ms?: number;
}

export interface ApplyOptions extends CallOptions {
  /** A policy or the path of one. A profile's policy is consulted as well. */
  readonly policy?: Policy | string;
  readonly environment?: string;
}

/** A frame's fields, with some of them as JavaScript values instead of JSON text. */
type Decoded<Frame, Replaced> = Omit<Frame, "code" | keyof BaseFrame | keyof Replaced> & Readonly<Replaced>;

export type Result<R = Row> = Decoded<ResultFrame, { rows: R[] }>;
export type Inspection = Result & Decoded<InspectExtras, { details?: Row[] }>;
export type Receipt = Decoded<ReceiptFrame, { keys: Row[] }>;

type ChangedRow = Decoded<DetailRow, { key: Row; before: Row | null; after: Row | null }>;
export type Proposal = Decoded<Omit<ProposalFrame, "rehearsal">, { detail: Decoded<Detail, { rows: ChangedRow[] }> }>;

/** One session. Its calls run in order, each in a transaction of its own, and reject with an AfpsqlError. */
export interface Database {
  /** Runs one statement. It can write only under a write permission. */
  query<R = Row>(sql: string, params?: readonly Param[], options?: CallOptions): Promise<Result<R>>;
  /** Reads any number of rows in bounded memory. Leaving the loop cancels the statement. */
  stream<R = Row>(sql: string, params?: readonly Param[], options?: CallOptions): AsyncGenerator<R, void, undefined>;
  inspect(action: InspectAction, options?: InspectOptions): Promise<Inspection>;
  /** Works out what a write would change, and changes nothing. */
  preview(sql: string, params?: readonly Param[], options?: PreviewOptions): Promise<Proposal>;
  /** Writes exactly the previewed rows, or nothing. Needs a write permission. */
  apply(proposal: Proposal | string, options?: ApplyOptions): Promise<Receipt>;
  /** Proposes to restore what an apply changed. Apply that proposal to do it. */
  undo(receipt: Receipt | string, options?: Omit<PreviewOptions, "max_rows">): Promise<Proposal>;
  /** Cancels an open stream, waits for other calls, and disconnects. */
  close(): Promise<void>;
}
