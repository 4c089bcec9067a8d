import type { Command, CommanderError, Option } from "commander";
import { Failure } from "../../protocol/errors.ts";

function optionsUnder(command: Command): Option[] {
  return [...command.options, ...command.commands.flatMap(optionsUnder)];
}

/** Whether every argument is an option of this command, or such an option's value. */
export function onlyOwnOptions(command: Command, args: readonly string[]): boolean {
  for (let index = 0; index < args.length; index++) {
    const option = command.options.find(({ long }) => long === args[index]);
    if (!option) return false;
    if (option.required) index++;
  }
  return true;
}

/** Moves the subcommand's words to the front, so that its own options may come before it too. */
export function commandsFirst(program: Command, args: readonly string[]): string[] {
  const takesValue = new Set(optionsUnder(program).flatMap((option) => (option.required ? [option.long] : [])));
  const words: string[] = [];
  const rest: string[] = [];
  let command = program;
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] as string;
    const subcommand = command.commands.find((each) => each.name() === arg);
    if (subcommand) {
      words.push(arg);
      command = subcommand;
    } else if (arg === "--" || !arg.startsWith("-")) {
      return [...words, ...rest, ...args.slice(index)];
    } else {
      rest.push(arg);
      if (takesValue.has(arg) && index + 1 < args.length) rest.push(args[++index] as string);
    }
  }
  return [...words, ...rest];
}

/** Commander quotes what it was given, which may be a misplaced secret: only plain names are repeated. */
export function usageError(error: CommanderError): Failure {
  const suggestion = /\n\((Did you mean .*)\)$/.exec(error.message);
  const message = error.message
    .slice("error: ".length, suggestion?.index)
    .replace(/^(unknown option '(?:--[\w-]*|-\w?))[\s\S]*'$/, "$1'")
    .replace(/^unknown command '[\s\S]*[^\w-][\s\S]*'$/, "unknown command")
    .replace(/argument '[\s\S]*[^\w.-][\s\S]*' is invalid/, "argument is invalid")
    .replace(/^(too many arguments[^:]*):[\s\S]*/, "$1.");
  const isMissingCommand = error.code === "commander.help";
  return new Failure("invalid_request", isMissingCommand ? "a subcommand is missing" : message, {
    hint: suggestion?.[1] ?? "Add --help to see what the command takes.",
  });
}
