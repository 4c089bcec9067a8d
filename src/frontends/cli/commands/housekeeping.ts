import { type Command, InvalidArgumentError, Option } from "commander";
import { Failure } from "../../../protocol/errors.ts";
import { AGENTS, type Chore, SCOPES } from "../../../protocol/families/housekeeping.ts";
import type { Cli } from "../cli.ts";
import { examples } from "../examples.ts";

const CHORES: Readonly<Record<Chore, string>> = {
  install: "write or update",
  status: "report on",
  uninstall: "remove",
};

/** An empty value is most likely a shell variable that is not set. */
function folder(text: string): string {
  if (text) return text;
  throw new InvalidArgumentError("Expected a folder.");
}

function addChores(
  parent: Command,
  what: string,
  example: string,
  define: (command: Command, chore: Chore) => void,
): void {
  const name = `afpsql ${parent.name()}`;
  parent.addHelpText("after", examples(`${name} install`, `${name} status`));
  for (const [chore, verb] of Object.entries(CHORES)) {
    const command = parent.command(chore).description(`${verb} ${what}`);
    define(command.addHelpText("after", examples(`${name} ${chore}`, `${name} ${chore} ${example}`)), chore as Chore);
  }
}

export function addHousekeepingCommands(program: Command, cli: Cli): void {
  const skill = program.command("skill").description("manage the skill that teaches coding agents to use afpsql");
  addChores(skill, "the skill", "--agent claude-code --scope project", (command, chore) => {
    command
      .addOption(new Option("--agent <name>", "whose skills folder").choices(["all", ...AGENTS]).default("all"))
      .addOption(new Option("--scope <scope>", "yours, or the current folder's").choices(SCOPES).default("personal"))
      .option("--skills-dir <folder>", "this skills folder instead", folder)
      .action(async (options) =>
        cli.print((await import("../../../features/install/skill.ts")).tendSkill(chore, options, cli.env)),
      );
    if (chore !== "status") command.option("--force", "even if the file there is not ours, or has been edited");
  });

  const psql = program.command("psql").description("manage a `psql` wrapper that runs --mode psql");
  addChores(psql, "the wrapper", "--bin-dir ./bin", (command, chore) => {
    command
      .option("--bin-dir <folder>", "where the wrapper is (default: ~/.local/bin)", folder)
      .action(async ({ binDir }) => {
        if (cli.readOnly && chore === "install") {
          throw new Failure("invalid_request", "afpsql-readonly can't install the wrapper, since psql mode may write");
        }
        await cli.print((await import("../../../features/install/wrapper.ts")).tendWrapper(chore, binDir, cli.env));
      });
  });
}
