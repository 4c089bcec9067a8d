// The right command for the mistakes that people and models often make. No argument is repeated: it may be a secret.
import type { Command as Program } from "commander";
import { nearest } from "../../catalog/nearest.ts";
import { flagMeantBy } from "../../connect/misnamed.ts";
import { connectionFlag } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import { operandsOf } from "./argv.ts";

const PSQL_FLAGS: Readonly<Record<string, string>> = {
  "-c": "--sql SQL",
  "--command": "--sql SQL",
  "-f": "--sql-file FILE",
  "--file": "--sql-file FILE",
  "-h": "--host HOST, or afpsql --help",
  "-p": "--port PORT",
  "-U": "--user ROLE",
  "--username": "--user ROLE",
  "-d": "--dbname NAME",
  "-l": "inspect databases",
  "-o": "--sql SQL --out FILE",
  "--csv": "--sql SQL --output csv",
};

/** Words that sound like commands, for what flags do. */
const DONE_BY_FLAGS = new Map([
  ["export", "--sql SQL --out FILE.csv"],
  ["explain", "--explain --sql SQL"],
  ["dry-run", "--dry-run --sql SQL"],
  ["rehearse", "--rehearse --permission write --sql SQL"],
  ["exec", "--sql SQL"],
  ["sql", "--sql SQL"],
]);

const LOOKS_LIKE_SQL =
  /^\s*(\(|--|\/\*|(select|with|insert|update|delete|merge|table|values|show|explain|create|alter|drop)\b)|\S\s+\S/i;

const slip = (message: string, hint: string): Failure => new Failure("invalid_request", message, { hint });

const pathOf = (command: Program): string =>
  command.parent ? `${pathOf(command.parent)} ${command.name()}` : "afpsql";
const everyCommand = (command: Program): Program[] => command.commands.flatMap((each) => [each, ...everyCommand(each)]);

/** `code` is commander's for the error. Undefined if its own words say enough. */
export function explainSlip(program: Program, args: readonly string[], code: string): Failure | undefined {
  const { command, operands, flags } = operandsOf(program, args);
  if (code === "commander.unknownOption") return unknownOption(flags, args);
  if (code === "commander.help") return slip("a subcommand is missing", oneOf(command));
  if (code !== "commander.excessArguments" && code !== "commander.unknownCommand") return undefined;
  const stray = operands[command.registeredArguments.length] ?? "";
  return strayArgument(command, stray, args, program);
}

const takesArguments = (command: Program): boolean => command.options.some(({ long }) => long === "--arg");

function unknownOption(flags: readonly string[], args: readonly string[]): Failure | undefined {
  const typed = args
    .map((arg) => /^(--[a-z]+(?==|$)|-[a-zA-Z])/.exec(arg)?.[0] ?? "")
    .find((name) => name in PSQL_FLAGS);
  if (typed)
    return slip(`unknown option '${typed}'`, `Use afpsql ${PSQL_FLAGS[typed]}. For psql's own flags, add --mode psql.`);
  for (const flag of flags) {
    const meant = flagMeantBy(flag.slice(2).replaceAll("-", "_"));
    if (meant) return slip(`unknown option '${flag}'`, `Use ${connectionFlag(meant)}.`);
  }
  return undefined;
}

/** `help preview` and `gate help` as they are written here, with `--help`. Undefined for other arguments. */
export function askingForHelp(program: Program, args: readonly string[]): string[] | undefined {
  const { command, words, operands, flags } = operandsOf(program, args);
  const isAsked =
    operands[0] === "help" && command.commands.length > 0 && !flags.some((flag) => flag.startsWith("--sql"));
  return isAsked ? [...words, ...operands.slice(1), "--help"] : undefined;
}

function strayArgument(
  command: Program,
  stray: string,
  args: readonly string[],
  program: Program,
): Failure | undefined {
  const path = pathOf(command);
  if (args[args.indexOf(stray) - 2] === "--sql-file") {
    return slip("--sql-file takes one file", "Repeat the flag: afpsql --dry-run --sql-file A.sql --sql-file B.sql");
  }
  const flags = command === program ? DONE_BY_FLAGS.get(stray) : undefined;
  if (flags) return slip(`unknown command '${stray}'`, `Use afpsql ${flags}.`);
  const isWordFirst = command.commands.length > 0 && args.indexOf(stray) < args.indexOf("--sql") && !/\s/.test(stray);
  if ((args.includes("--sql") && !isWordFirst) || (command.registeredArguments[0]?.name() === "sql" && stray)) {
    return slip(
      "the SQL must be one argument",
      `Quote it: ${path} ${args.includes("--sql") ? "--sql " : ""}'select 1'`,
    );
  }
  if (takesArguments(command))
    return slip("a value was given without its flag", `Put --arg before each: ${path} ACTION --arg NAME=VALUE`);
  if (/^\w[\w+]*:\/\/|^(host|dbname|user)=/.test(stray)) {
    return slip(
      "a connection string was given without its flag",
      "Keep it in a variable, and use afpsql --dsn-secret-env NAME.",
    );
  }
  if (/\.sql$/i.test(stray)) return slip("a file was given without its flag", `Use ${path} --sql-file FILE.`);
  const isGroup = command !== program && command.commands.length > 0;
  if (
    !isGroup &&
    LOOKS_LIKE_SQL.test(stray) &&
    (command === program ? !/^table$/i.test(stray) : command.registeredArguments.length === 0)
  ) {
    return slip(
      "SQL was given without its flag",
      `Use ${path} --sql 'SQL'${command === program ? ", or afpsql query 'SQL'" : ""}.`,
    );
  }
  if (command.commands.length === 0) return undefined;

  const candidates = everyCommand(program).map((each) => ({
    name: each.name(),
    text: pathOf(each),
    is_near: each.parent === command,
  }));
  const meant = /^[\w-]{1,40}$/.test(stray) ? nearest(stray, candidates) : undefined;
  const hint = meant?.length ? `Did you mean ${meant.slice(0, 3).join(" or ")}?` : oneOf(command);
  return slip(meant ? `unknown command '${stray}'` : "unknown command", hint);
}

const oneOf = (command: Program): string =>
  `Use ${pathOf(command)} with one of: ${command.commands.map((each) => each.name()).join(", ")}.`;
