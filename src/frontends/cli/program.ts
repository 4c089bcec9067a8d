import { Command, type OptionValues } from "commander";
import { Failure } from "../../protocol/errors.ts";
import type { Cli } from "./cli.ts";
import { checkRequestOf } from "./commands/checks.ts";
import { connectionOptions } from "./connection-options.ts";
import { examples } from "./examples.ts";
import { sharedOptions } from "./options.ts";
import { paramsOf } from "./params.ts";
import { oneSqlFile } from "./sql-input.ts";

/** The root command. With its subcommands, it is the one definition behind parsing, help and the flag reference. */
export function buildProgram(cli: Cli): Command {
  const seen: string[] = [];
  const program = new Command(cli.readOnly ? "afpsql-readonly" : "afpsql")
    .description("The PostgreSQL command line for AI agents and scripts. Each reply is a line of JSON.")
    .version(`afpsql ${AFPSQL_VERSION}`, "--version", "show the version")
    .helpOption("--help", "show help")
    .helpCommand(false)
    .exitOverride()
    .configureOutput({ writeErr: () => {} })
    .hook("preAction", async (root, command) => {
      const values = root.opts();
      await cli.configure(values);
      if (command !== root) refuseRootOnly(values, command);
      refuseRepeats(seen, command);
    })
    .action((values) => runRoot(values, cli))
    .addHelpText(
      "after",
      examples(
        `afpsql --demo --sql 'select * from orders where id = $1' --param 1`,
        "afpsql --dsn-secret-env DATABASE_URL inspect schema",
        "afpsql --dsn-secret-env DATABASE_URL --dry-run --sql-file migration.sql",
        "afpsql --dsn-secret-env DATABASE_URL --mode pipe < requests.jsonl",
      ),
    );
  for (const option of [...sharedOptions, ...connectionOptions]) program.addOption(option);
  for (const name of ["sql", "profile"]) program.on(`option:${name}`, () => seen.push(name));
  return program;
}

async function runRoot(values: OptionValues, cli: Cli): Promise<void> {
  if (values.mode === "pipe") {
    refuseGiven(values, [...STATEMENT, "rehearse", ...LOOK_FIRST], "pipe mode, which reads requests from stdin");
    await (await import("../pipe/serve.ts")).servePipe(process.stdin, cli);
    if (cli.shutdown.signal.aborted) process.exitCode = 1;
    return;
  }
  const check = await checkRequestOf(values);
  if (check) await cli.send(check);
  else if (values.sql !== undefined) await cli.send({ code: "query", sql: values.sql, params: paramsOf(values.param) });
  else await cli.send({ code: "script", params: paramsOf(values.param), file: await oneSqlFile(values.sqlFile) });
}

/** The last would win: a statement would be dropped, or a wrapper's profile replaced by its caller's. */
function refuseRepeats(seen: readonly string[], command: Command): void {
  const repeat = seen.find((name, index) => seen.indexOf(name) < index);
  if (repeat && command.name() !== "mcp") throw new Failure("invalid_request", `--${repeat} was given more than once`);
}

const STATEMENT = ["sql", "sqlFile", "param"];
const LOOK_FIRST = ["dryRun", "explain", "explainAnalyze"];
const TAKES_SQL = /^(preview|propose|bind-assertion)/;

/** A subcommand that ignored `--dry-run` or `--rehearse` would do for real what was only meant to be tried. */
function refuseRootOnly(values: OptionValues, command: Command): void {
  const name = `the ${command.name()} command`;
  refuseGiven(values, command.name() === "preview" ? LOOK_FIRST : [...LOOK_FIRST, "rehearse"], name);
  if (!TAKES_SQL.test(command.name())) refuseGiven(values, STATEMENT, name);
  if (values.mode !== "cli") throw new Failure("invalid_request", `--mode ${values.mode} can't be used with ${name}`);
}

function refuseGiven(values: OptionValues, names: readonly string[], where: string): void {
  const given = sharedOptions.find(
    (option) => names.includes(option.attributeName()) && option.attributeName() in values,
  );
  if (given) throw new Failure("invalid_request", `${given.long} can't be used with ${where}`);
}
