import type { ErrorCode } from "./error-code.ts";
import type { Limits, Permission, TransportKind } from "./options.ts";
import type { RawJson } from "./raw-json.ts";

/** What an executor knows of the trace. The emitter adds `duration_ms`. */
interface Trace {
  readonly row_count?: number;
  readonly payload_bytes?: number;
  readonly [counter: string]: number | undefined;
}

/** Where in a SQL file a frame belongs; `statement` and `line` count from 1. */
export type Location = {
  readonly file?: string;
  readonly statement?: number;
  readonly line?: number;
};

export interface BaseFrame extends Location {
  readonly trace?: Trace;
}

export interface ColumnInfo {
  /** Its values are pseudonyms, or hold some. */
  readonly masked?: true;
  readonly name: string;
  readonly type: string;
}

/** A part of an answer that the server couldn't give, with the error that it gave instead. */
export interface LeftOut {
  readonly part: string;
  readonly sqlstate: string;
  readonly reason: string;
}

export interface Notice {
  readonly severity: string;
  readonly sqlstate: string;
  readonly message: string;
  readonly detail?: string;
  readonly hint?: string;
}

interface Completion {
  readonly command_tag: string;
  readonly rows_affected?: number;
  readonly notices?: readonly Notice[];
}

export interface ResultFrame extends BaseFrame, Completion {
  readonly code: "result";
  readonly columns: readonly ColumnInfo[];
  /** A JSON array of objects, or of arrays. */
  readonly rows: RawJson;
  readonly row_count: number;
  readonly truncated?: true;
  readonly truncated_at_rows?: number;
  readonly truncated_at_bytes?: number;
  readonly stopped?: true;
  readonly hint?: string;
}

interface ResultStartFrame extends BaseFrame {
  readonly code: "result_start";
  readonly columns: readonly ColumnInfo[];
}

interface ResultRowsFrame extends BaseFrame {
  readonly code: "result_rows";
  readonly rows: RawJson;
  readonly rows_batch_count: number;
}

export interface ResultEndFrame extends BaseFrame, Completion {
  readonly code: "result_end";
  readonly hint?: string;
}

/** Rows that still refer to those that a write would delete, or whose key it would change. */
export interface Blocker {
  readonly table: string;
  readonly columns: readonly string[];
  readonly constraint: string;
  readonly row_count: number;
}

export interface SqlErrorFrame extends BaseFrame {
  readonly code: "sql_error";
  readonly sqlstate: string;
  readonly message: string;
  readonly detail?: string;
  readonly hint?: string;
  /** Characters into the user's own statement, from 1. */
  readonly position?: string;
  /** The place of `position` in a SQL file; `line` is where the statement starts. */
  readonly at?: { readonly line: number; readonly column: number };
  readonly context?: string;
  readonly internal_query?: string;
  readonly schema?: string;
  readonly table?: string;
  readonly column?: string;
  readonly data_type?: string;
  readonly constraint?: string;
  readonly suggestions?: readonly string[];
  /** From a preview: every foreign key that stands in the way, and not only the first. */
  readonly blockers?: readonly Blocker[];
  readonly notices?: readonly Notice[];
  readonly committed?: true;
}

export interface ErrorFrame extends BaseFrame {
  readonly code: "error";
  readonly error_code: ErrorCode;
  readonly error: string;
  readonly hint?: string;
  readonly retryable?: boolean;
  readonly committed?: true;
  readonly [field: string]: unknown;
}

export interface SessionInfoFrame extends BaseFrame, Limits {
  readonly code: "session_info";
  readonly session: string;
  readonly transport_kind: TransportKind;
  readonly permission_default: Permission;
  readonly stream_rows_default: boolean;
  readonly database?: string;
  readonly user?: string;
  readonly host?: string;
  readonly port?: number;
  readonly server_version?: string;
}

/** The pipe's answers about itself. */
export interface ControlFrame extends BaseFrame {
  readonly code: "config" | "pong" | "close";
  readonly [field: string]: unknown;
}

/** Ends a request whose every reply has been emitted. The command line doesn't print it. */
export interface DoneFrame extends BaseFrame {
  readonly code: "done";
  /** The errors that were emitted have passed, and are not how the request ended. */
  readonly recovered?: true;
}

/** Every kind of frame. A feature adds its own, by `declare module`. */
export interface Frames {
  readonly result: ResultFrame | ResultStartFrame | ResultRowsFrame | ResultEndFrame;
  readonly error: SqlErrorFrame | ErrorFrame;
  readonly session: SessionInfoFrame | ControlFrame | DoneFrame;
}

export type Frame = Frames[keyof Frames];

export const isError = (frame: Frame): frame is Frames["error"] => frame.code === "error" || frame.code === "sql_error";
