export { connect } from "./frontends/library/connect.ts";
export { AfpsqlError } from "./frontends/library/error.ts";
export type {
  ApplyOptions,
  CallOptions,
  Database,
  Inspection,
  InspectOptions,
  Param,
  PreviewOptions,
  Proposal,
  Receipt,
  Result,
  Row,
  Settings,
} from "./frontends/library/types.ts";
export { ExactNumber } from "./frontends/library/values.ts";
export { definePolicy } from "./proposals/policy.ts";
export type { ConnectionFlags } from "./protocol/connection-flags.ts";
export type { Effect } from "./protocol/effect.ts";
export type { Decision, Policy, PolicyEffect, PolicyInput } from "./protocol/policy.ts";
