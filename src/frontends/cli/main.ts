import { CommanderError, type Command as Program } from "commander";
import { errorFrame } from "../../protocol/errors.ts";
import { everything, knowsAll, namedIn, operandsOf, usageError } from "./argv.ts";
import { Cli } from "./cli.ts";
import { buildProgram } from "./program.ts";

export async function main(args: readonly string[], readOnly: boolean): Promise<void> {
  const cli = new Cli(readOnly);
  // A fault of ours is still one frame, not a stack trace. Exiting rolls back whatever is open.
  process.once("uncaughtException", (error) => void cli.print(errorFrame(error)).finally(() => process.exit(1)));
  try {
    const psqlArgs = withoutPsqlMode(args);
    await (psqlArgs ? (await import("../psql/run.ts")).runPsql(psqlArgs, cli) : runCommand(args, cli));
  } catch (error) {
    await cli.print(errorFrame(error));
  }
  await cli.close();
}

async function runCommand(args: readonly string[], cli: Cli): Promise<void> {
  const program = await programFor(args, cli);
  // With its words in front, a subcommand's own options may come before it too.
  const { words, rest } = operandsOf(program, args);
  // Before parsing, since a usage error is no JSON-RPC either.
  if (words[0] === "mcp") cli.reserveStdout();
  try {
    await program.parseAsync([...words, ...rest], { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // Commander also throws after it has printed help or the version.
    if (error.exitCode === 0) return;
    const [{ askingForHelp, explainSlip }, whole] = [await import("./slips.ts"), await wholeProgram(cli)];
    const forHelp = askingForHelp(whole, args);
    if (forHelp) return runCommand(forHelp, cli);
    await cli.useFormat(program.opts().output);
    throw explainSlip(whole, args, error.code) ?? usageError(error);
  }
}

/** Only what the arguments name is defined, unless help or a mistake calls for the rest. */
async function programFor(args: readonly string[], cli: Cli): Promise<Program> {
  const isNamed = namedIn(args);
  const program = buildProgram(cli, isNamed);
  if (knowsAll(program, args)) return program;
  (await import("./subcommands.ts")).addSubcommands(program, cli, isNamed);
  return knowsAll(program, args) ? program : wholeProgram(cli);
}

async function wholeProgram(cli: Cli): Promise<Program> {
  const program = buildProgram(cli, everything);
  (await import("./subcommands.ts")).addSubcommands(program, cli, everything);
  return program;
}

/** psql's arguments follow other rules than ours, so the mode is found before any parsing. */
function withoutPsqlMode(args: readonly string[]): string[] | undefined {
  const index = args.findIndex((arg, at) => arg === "--mode=psql" || (arg === "--mode" && args[at + 1] === "psql"));
  return index < 0 ? undefined : args.toSpliced(index, args[index] === "--mode" ? 2 : 1);
}
