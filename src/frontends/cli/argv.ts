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

interface SortedArguments {
  /** The subcommand that is named, or the program itself. */
  readonly command: Command;
  readonly words: readonly string[];
  /** All but the words, in order. */
  readonly rest: readonly string[];
  /** Those of the rest that are neither an option nor its value. */
  readonly operands: readonly string[];
}

export function operandsOf(program: Command, args: readonly string[]): SortedArguments {
  const takesValue = new Set(optionsUnder(program).flatMap((option) => (option.required ? [option.long] : [])));
  const [words, rest, operands]: [string[], string[], string[]] = [[], [], []];
  let command = program;
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] as string;
    const subcommand = operands.length === 0 && command.commands.find((each) => each.name() === arg);
    if (subcommand) {
      words.push(arg);
      command = subcommand;
    } else if (arg === "--") {
      return {
        command,
        words,
        rest: [...rest, ...args.slice(index)],
        operands: [...operands, ...args.slice(index + 1)],
      };
    } else {
      rest.push(arg);
      if (!arg.startsWith("-")) operands.push(arg);
      else if (takesValue.has(arg) && index + 1 < args.length) rest.push(args[++index] as string);
    }
  }
  return { command, words, rest, operands };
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
  return new Failure("invalid_request", message, {
    hint: suggestion?.[1] ?? "Add --help to see what the command takes.",
  });
}
