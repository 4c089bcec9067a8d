import type { Group } from "../../core/command.ts";
import { defineCommand } from "../../core/define-command.ts";
import type { Inputs } from "../../core/inputs.ts";
import { AGENTS, type InstallAction, SCOPES } from "./frames.ts";

const VERBS: Readonly<Record<InstallAction, string>> = {
  install: "write or update",
  status: "report on",
  uninstall: "remove",
};

const groupOf = (name: string, summary: string): Group => ({
  name,
  summary,
  examples: [`afpsql ${name} install`, `afpsql ${name} status`],
});

/** They set up the user's own machine, which is no business of a program that talks to a database. */
const declaration = (group: Group, name: InstallAction, what: string, example: string) =>
  ({
    group,
    name,
    summary: `${VERBS[name]} ${what}`,
    examples: [`afpsql ${group.name} ${name}`, `afpsql ${group.name} ${name} ${example}`],
    local: true,
    omit: ["pipe", "mcp", "library"],
  }) as const;

const folder = { kind: "text", least: 1, placeholder: "folder" } as const;

const SKILL = groupOf("skill", "manage the skill that teaches coding agents to use afpsql");
const WHICH_SKILL = {
  agent: { kind: "choice", choices: ["all", ...AGENTS], default: "all", help: "whose skills folder" },
  scope: {
    kind: "choice",
    choices: SCOPES,
    default: "personal",
    placeholder: "scope",
    help: "yours, or the current folder's",
  },
  skills_dir: { ...folder, help: "this skills folder instead" },
} as const satisfies Inputs;
export const SKILL_INPUTS = {
  ...WHICH_SKILL,
  force: { kind: "flag", help: "even if the file there is not ours, or has been edited" },
} as const satisfies Inputs;

const WRAPPER = groupOf("psql", "manage a `psql` wrapper that runs --mode psql");
const WRAPPER_INPUTS = { bin_dir: { ...folder, help: "where the wrapper is (default: ~/.local/bin)" } } as const;

const skill = (name: InstallAction) =>
  defineCommand(
    {
      ...declaration(SKILL, name, "the skill", "--agent claude-code --scope project"),
      inputs: name === "status" ? WHICH_SKILL : SKILL_INPUTS,
    },
    async () => {
      const { manageSkill } = await import("./skill.ts");
      return (inputs, { caller }) => manageSkill(name, inputs, caller.env);
    },
  );

const wrapper = (name: InstallAction) =>
  defineCommand(
    { ...declaration(WRAPPER, name, "the wrapper", "--bin-dir ./bin"), inputs: WRAPPER_INPUTS },
    async () => {
      const { manageWrapper } = await import("./wrapper.ts");
      return ({ bin_dir }, { caller }) => manageWrapper(name, bin_dir, caller);
    },
  );

const ACTIONS = Object.keys(VERBS) as InstallAction[];
export const INSTALL_COMMANDS = [...ACTIONS.map(skill), ...ACTIONS.map(wrapper)];
