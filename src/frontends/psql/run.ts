import { Command, type CommanderError, type OptionValues } from "commander";
import { flagsOfEnvironment } from "../../connect/layers.ts";
import type { Batch } from "../../features/scripts/batch.ts";
import { batchesOf } from "../../features/scripts/batches.ts";
import { Script } from "../../features/scripts/run.ts";
import { ALTERNATIVES, type ConnectionFlags, given } from "../../protocol/connection-flags.ts";
import { usageError } from "../cli/argv.ts";
import type { Cli } from "../cli/cli.ts";
import { paramsOf } from "../cli/params.ts";
import { type Action, type Invocation, OWN_OPTIONS, parseArguments } from "./arguments.ts";
import { usage } from "./getopt.ts";
import { HELP, VERSION } from "./help.ts";
import { Outputs } from "./outputs.ts";

export async function runPsql(args: readonly string[], cli: Cli): Promise<void> {
  if (cli.readOnly) throw usage("afpsql-readonly has no psql mode, which may write", "Use --sql or --sql-file.");
  const invocation = parseArguments(args);
  if (invocation.show) {
    process.stdout.write(`${invocation.show === "help" ? HELP : VERSION}\n`);
    return;
  }
  // To psql an empty value is one that was not given.
  const connection = Object.fromEntries(Object.entries(invocation.connection).filter(([, value]) => value));
  const options: OptionValues = { ...ownOptionsOf(invocation), ...connection, mode: "psql" };
  await cli.configure(options);

  const values = paramsOf([...invocation.params].map(([number, value]) => `${number}=${value}`));
  let batches: Batch[] = [];
  for (const action of actionsOf(invocation)) batches = batches.concat(await batchesOf(action));

  const outputs = new Outputs(cli);
  await outputs.openFiles(invocation, options.output);
  if (invocation.list) await listDatabases(cli, outputs);
  else await new Script(cli, outputs, invocation).run(batches, values);
  await outputs.close();
}

function ownOptionsOf({ ownArgs }: Invocation): OptionValues {
  if (ownArgs.filter((arg) => arg.startsWith("--profile=")).length > 1)
    throw usage("--profile was given more than once");
  const command = new Command().exitOverride().configureOutput({ writeErr: () => {} });
  for (const option of OWN_OPTIONS) command.addOption(option);
  try {
    return command.parse(ownArgs, { from: "user" }).opts();
  } catch (error) {
    throw usageError(error as CommanderError);
  }
}

function actionsOf({ actions, list }: Invocation): readonly Action[] {
  if (list) return [];
  if (actions.length > 0) return actions;
  if (!process.stdin.isTTY) return [{ file: "-" }];
  throw usage("psql mode has no prompt", "Give -c, -f or -l, pipe SQL in, or run the real psql.");
}

function namesDatabase(flags: ConnectionFlags): boolean {
  return given(flags).some((name) => [...ALTERNATIVES.dsn, "dbname", "profile", "demo"].includes(name));
}

async function listDatabases(cli: Cli, outputs: Outputs): Promise<void> {
  // As in psql, since the role may have no database of its own name.
  if (![cli.connection, flagsOfEnvironment(cli.env)].some(namesDatabase)) {
    cli.connection = { ...cli.connection, dbname: "postgres" };
  }
  const request = { code: "inspect", action: "databases" } as const;
  const { emit, finish } = outputs.open(request);
  await finish(await cli.ask(request, { emit }));
}
