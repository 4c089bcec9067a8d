import type { OptionsFor, ReplyTo } from "./frontends/library/types.ts";

export { connect } from "./frontends/library/connect.ts";
export { AfpsqlError } from "./frontends/library/error.ts";
export type {
  ActionReply,
  CallOptions,
  Commands,
  Database,
  Param,
  QueryOptions,
  Result,
  Row,
  Settings,
  Sql,
  TransactionOptions,
} from "./frontends/library/types.ts";
export { ExactNumber } from "./frontends/library/values.ts";
export { definePolicy } from "./proposals/policy.ts";
export type { ConnectionFlags } from "./protocol/connection-flags.ts";
export type { Effect } from "./protocol/effect.ts";
export type { Decision, Policy, PolicyEffect, PolicyInput } from "./protocol/policy.ts";

export type { OptionsFor, ReplyTo };
export type InspectOptions = OptionsFor<"inspect">;
export type PreviewOptions = OptionsFor<"preview">;
export type ApplyOptions = OptionsFor<"apply">;
export type Inspection = ReplyTo<"inspect">;
export type Proposal = ReplyTo<"preview">;
export type Receipt = ReplyTo<"apply">;
