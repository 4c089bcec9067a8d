import { z } from "zod";
import { GATE_OUTCOMES, PROPOSAL_ID } from "../../../protocol/families/gate.ts";
import { RawJson } from "../../../protocol/json.ts";
import { options, params, permission, type RequestSchema, wholeNumber, withPermission } from "./fields.ts";

const proposal = z.preprocess(
  (value) => (value instanceof RawJson ? value.toString() : value),
  z.string("expected a proposal's number").regex(PROPOSAL_ID, "expected a proposal's number"),
);
const text = z.string();
const flag = z.boolean().optional();
const count = wholeNumber(0).optional();

const proposing = { sql: text, intent: text, params: params.optional() };
const waiting = { wait: flag, wait_ms: count };
const budget = { max_rows_per_window: count, window_seconds: wholeNumber(1).optional() };
const common = { code: z.literal("gate"), options: options.optional(), permission: permission.optional() };

function action<const Name extends string, Shape extends z.ZodRawShape>(
  names: readonly Name[],
  shape: Shape,
): z.ZodObject<typeof common & { action: z.ZodLiteral<Name> } & Shape, z.core.$strict> {
  return z.strictObject({ ...common, action: z.literal(names), ...shape }) as never;
}

const actions = z.discriminatedUnion("action", [
  action(["whoami"], {}),
  action(["discover"], { filter: text.optional() }),
  action(["acts"], { limit: count }),
  action(["propose"], proposing),
  action(["dry_run", "state"], { proposal }),
  action(["commit"], { proposal, ...waiting }),
  action(["propose_and_commit"], { ...proposing, ...waiting }),

  action(["pending"], { after: proposal.optional(), limit: count, only_new: flag }),
  action(["rows"], { proposal, after: count, limit: count }),
  action(["approve"], { proposal, reason: text.optional() }),
  action(["deny", "hold"], { proposal, reason: text }),
  action(["audit"], {
    agent: text.optional(),
    since: text.optional(),
    until: text.optional(),
    outcome: z.enum(GATE_OUTCOMES).optional(),
    values: flag,
  }),

  action(["install"], { print: flag }),
  action(["uninstall"], { drop_record: flag }),
  action(["status"], {}),
  action(["register_agent"], {
    name: text,
    role: text,
    description: text.optional(),
    max_rows: count,
    allow_ddl: flag,
    requires_approval: flag,
    ...budget,
  }),
  action(["unregister_agent"], { name: text }),
  action(["set_row_limit"], { name: text, max_rows: wholeNumber(0) }),
  action(["set_budget"], { name: text, ...budget }),
  action(["allow_ddl", "disallow_ddl"], { name: text, command: text }),
  action(["bind_assertion"], { name: text, sql: text, agent: text.optional() }),
  action(["unbind_assertion"], { name: text }),
  action(["fix_setting"], { name: text, setting: text, value: text }),
  action(["unfix_setting"], { name: text, setting: text }),
  action(["trust"], { objects: z.array(text), reason: text.optional() }),
  action(["untrust"], { objects: z.array(text) }),
  action(["add_approver", "remove_approver"], { role: text }),
  action(["prune"], { older_than: text }),
]);

export const gateSchemas: Readonly<Record<string, RequestSchema>> = {
  gate: actions.transform((request) => withPermission(request) as z.output<typeof actions>),
};
