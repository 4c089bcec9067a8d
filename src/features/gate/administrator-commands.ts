import type { Context } from "../../core/context.ts";
import { defineCommand } from "../../core/define-command.ts";
import type { Inputs } from "../../core/inputs.ts";
import type { SettingReplies } from "./frames.ts";
import { action } from "./group-commands.ts";
import { ASSERTION_INPUTS, INSTALL_INPUTS, UNINSTALL_INPUTS } from "./inputs.ts";

const executors = () => import("./administrator.ts");

/** A model never administers the gate that binds it. */
const omit = ["mcp"] as const;
const WRITE = "--permission write";

const text = (help: string) => ({ kind: "text", required: true, help }) as const;
const name = text("the agent's name");
const setting = text("a custom setting, such as app.tenant");
const command = text("a command tag, such as CREATE INDEX");
const role = text("a login, or a role whose members count");
const objects = {
  kind: "list",
  required: true,
  help: "functions, tables, extensions and the like, as status names them",
} as const;

const BUDGET = {
  max_rows_per_window: { kind: "count", help: "rows in any one window (default: no budget)" },
  window_seconds: { kind: "count", least: 1, help: "the length of that window (default: 3600)" },
} as const satisfies Inputs;

const writing = <const Name extends string>(verb: Name, summary: string, example = "") =>
  ({ ...action(verb, summary, `${example} ${WRITE}`.trim()), permission: "required", omit }) as const;

/** A command that hands its inputs to the SQL function of its name. */
function configuring<const Name extends keyof SettingReplies, const Own extends Inputs>(
  verb: Name,
  summary: string,
  example: string,
  inputs: Own,
  positional: readonly (keyof Own & string)[] = [],
) {
  return defineCommand({ ...writing(verb, summary, example), inputs, positional }, async () => {
    const { configure } = await executors();
    return (given: object, context: Context) => configure(verb, given, context);
  });
}

export const ADMINISTRATOR_COMMANDS = [
  defineCommand(
    {
      ...action("install", "install or upgrade the gate", WRITE),
      heading: "For the gate's owner",
      inputs: INSTALL_INPUTS,
      permission: "optional",
      prints: "sql",
      omit,
    },
    async () => (await executors()).install,
  ),
  defineCommand(
    { ...action("status", "look for ways in which an agent could write around the gate"), omit },
    async () => (await executors()).status,
  ),
  defineCommand(
    { ...writing("uninstall", "remove the gate and its agents"), inputs: UNINSTALL_INPUTS },
    async () => (await executors()).uninstall,
  ),
  defineCommand(
    {
      ...writing(
        "register_agent",
        "put a login behind the gate",
        "support --role support_bot --grant 'select, update on orders' --requires-approval",
      ),
      inputs: {
        name,
        ...BUDGET,
        role: { ...text("the agent's login"), placeholder: "role" },
        description: { kind: "text", help: "shown to approvers" },
        max_rows: { kind: "count", help: "rows in one change, cascades included (default: 1000)" },
        allow_ddl: { kind: "flag", help: "allow CREATE TABLE, ALTER TABLE, CREATE INDEX and COMMENT" },
        requires_approval: { kind: "flag", help: "hold every change until it is approved" },
        grant: {
          kind: "list",
          placeholder: "privileges",
          help: "as in GRANT, such as 'select, insert on orders'; sequences follow (repeats)",
        },
      },
      positional: ["name"],
    },
    async () => (await import("./grants.ts")).registerAgent,
  ),
  configuring("unregister_agent", "take an agent's access away", "support", { name }, ["name"]),
  configuring(
    "set_row_limit",
    "change an agent's limit for one change",
    "support --max-rows 50",
    { name, max_rows: { kind: "count", required: true, help: "rows in one change, cascades included" } },
    ["name"],
  ),
  configuring(
    "set_budget",
    "set or lift an agent's sliding budget",
    "support --max-rows-per-window 500",
    { name, ...BUDGET },
    ["name"],
  ),
  configuring("allow_ddl", "add a command to an agent's DDL allow-list", "support 'DROP INDEX'", { name, command }, [
    "name",
    "command",
  ]),
  configuring(
    "disallow_ddl",
    "take a command off an agent's DDL allow-list",
    "support 'ALTER TABLE'",
    { name, command },
    ["name", "command"],
  ),
  configuring(
    "fix_setting",
    "choose a setting's value for an agent's statements",
    "support app.tenant 42",
    { name, setting, value: text("its value") },
    ["name", "setting", "value"],
  ),
  configuring("unfix_setting", "take that value away", "support app.tenant", { name, setting }, ["name", "setting"]),
  configuring(
    "trust",
    "let agents use objects, as they are now, without the gate",
    "'extension pg_net'",
    { objects, reason: { kind: "text", help: "for status and the record" } },
    ["objects"],
  ),
  configuring("untrust", "take that back", "'extension pg_net'", { objects }, ["objects"]),
  configuring("add_approver", "let a role approve in this database", "support_lead", { role }, ["role"]),
  configuring("remove_approver", "take that back", "support_lead", { role }, ["role"]),
  defineCommand(
    {
      ...writing(
        "bind_assertion",
        "require --sql to be true after every change",
        "in_credit --sql 'select min(balance) >= 0 from accounts'",
      ),
      inputs: ASSERTION_INPUTS,
      positional: ["name"],
    },
    async () => (await executors()).bindAssertion,
  ),
  configuring("unbind_assertion", "remove an assertion", "in_credit", { name: ASSERTION_INPUTS.name }, ["name"]),
  configuring("prune", "delete old parameters and row values", "--older-than '30 days'", {
    older_than: { ...text("a PostgreSQL interval"), placeholder: "interval" },
  }),
] as const;
