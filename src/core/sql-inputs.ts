import type { CheckRequest } from "../protocol/families/checks.ts";
import type { GateRequest } from "../protocol/families/gate.ts";
import type { InspectRequest } from "../protocol/families/inspect.ts";
import type { PreviewRequest } from "../protocol/families/previews.ts";
import type { Json } from "../protocol/json.ts";
import type { Options } from "../protocol/options.ts";

export interface BaseRequest {
  /** Overrides the session's defaults for this request. */
  readonly options?: Partial<Options>;
}

/** One statement and its parameters. A string parameter reaches PostgreSQL as it is. */
export interface SqlInput {
  readonly sql: string;
  readonly params?: readonly Json[];
}

export interface SqlFile {
  readonly path: string;
  readonly text: string;
}

export interface QueryRequest extends BaseRequest, SqlInput {
  readonly code: "query";
}

/** A file of statements, run in one transaction. */
export interface ScriptRequest extends BaseRequest {
  readonly code: "script";
  readonly file: SqlFile;
  readonly params?: readonly Json[];
}

export const ISOLATION_LEVELS = ["read committed", "repeatable read", "serializable"] as const;
export type Isolation = (typeof ISOLATION_LEVELS)[number];

export interface BeginRequest extends BaseRequest {
  readonly code: "begin";
  readonly read_only?: boolean;
  readonly isolation?: Isolation;
}

export interface EndRequest extends BaseRequest {
  readonly code: "commit" | "rollback";
}

export interface SessionInfoRequest extends BaseRequest {
  readonly code: "session_info";
}

export type Request =
  | QueryRequest
  | ScriptRequest
  | BeginRequest
  | EndRequest
  | SessionInfoRequest
  | CheckRequest
  | InspectRequest
  | PreviewRequest
  | GateRequest;
