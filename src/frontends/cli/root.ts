// Without a subcommand, afpsql runs the first command of the list, or the mode of it that a flag names.
import { type Command, isOn } from "../../core/command.ts";
import type { Inputs } from "../../core/inputs.ts";
import { COMMANDS } from "../../features/commands.ts";

const CLI_COMMANDS: readonly Command[] = COMMANDS.filter((command) => isOn("cli", command));
export const DEFAULT_COMMAND = CLI_COMMANDS[0] as Command;
export const MODES = CLI_COMMANDS.filter(({ modeOf }) => modeOf === DEFAULT_COMMAND.name);
export const SUBCOMMANDS = CLI_COMMANDS.filter((command) => command !== DEFAULT_COMMAND && !MODES.includes(command));

/** They are flags of the root, so they are accepted anywhere. A subcommand with an input of the same name gets the value. */
export const ROOT_INPUTS: Inputs = Object.assign(
  {},
  ...[DEFAULT_COMMAND, ...MODES].map(({ inputs }) => inputs),
  ...MODES.map(({ name, summary }) => ({ [name]: { kind: "flag", help: summary } })),
);
