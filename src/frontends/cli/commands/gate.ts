import { type Command, InvalidArgumentError, Option, type OptionValues } from "commander";
import { GATE_OUTCOMES, type GateAction, type GateRequest, PROPOSAL_ID } from "../../../protocol/families/gate.ts";
import type { Cli } from "../cli.ts";
import { examples } from "../examples.ts";
import { wholeNumber } from "../options.ts";
import { sqlInputOf } from "../sql-input.ts";

/** Adds a subcommand whose arguments and options are the request's fields, under the same names. */
type Add = (action: GateAction["action"], description: string, example: string) => Command;

const TAKE_SQL: readonly string[] = ["propose", "propose_and_commit", "bind_assertion"];

export function addGateCommands(program: Command, cli: Cli): void {
  const gate = program
    .command("gate")
    .description("have PostgreSQL itself hold an agent's writes for limits, policy and approval")
    .addHelpText(
      "after",
      examples(
        "afpsql gate install --permission write",
        `afpsql gate propose --sql "update orders set status = 'paid' where id = 7" --intent 'Payment arrived'`,
        "afpsql gate review",
      ),
    );
  const subcommand = (name: string, description: string, example: string): Command =>
    gate
      .command(name)
      .description(description)
      .addHelpText("after", examples(`afpsql gate ${name} ${example}`.trim()));
  const add: Add = (action, description, example) =>
    subcommand(action.replaceAll("_", "-"), description, example).action(async function (this: Command) {
      await send(await requestOf(action, this), this, cli);
    });

  gate.commandsGroup("For an agent:");
  addAgentCommands(add);
  gate.commandsGroup("For an approver:");
  subcommand("review", "walk through the pending proposals at a terminal", "").action(async () =>
    (await import("../../../features/gate/review.ts")).review(cli),
  );
  subcommand("watch", "apply a policy to each new proposal", "--policy policy.ts --environment production")
    .requiredOption("--policy <file>", "a TypeScript or JavaScript policy")
    .option("--environment <name>", "passed to the policy")
    .option("--once", "judge what is pending now, then stop")
    .action(async (options) => (await import("../../../features/gate/watch.ts")).watch(options, cli));
  addApproverCommands(add);
  gate.commandsGroup("For the gate's owner:");
  addAdministratorCommands(add);
}

function addAgentCommands(add: Add): void {
  const example = `--sql 'update orders set note = $1 where id = $2' --param urgent --param 7 --intent 'Asked by phone'`;
  const proposing = (command: Command): Command => command.requiredOption("--intent <text>", "what it is for");
  const waiting = (command: Command): Command =>
    command
      .option("--wait", "if it is held, block until it is decided")
      .option("--wait-ms <n>", "as --wait, for at most this long", wholeNumber(0));

  add("whoami", "show this login's registration and limits", "");
  add("discover", "list the tables that this agent may use", "orders").argument("[filter]", "part of a table's name");
  proposing(add("propose", "check a statement and record it as a proposal", example));
  ofProposal(add("dry_run", "run a proposal, show its effect and roll it back", "12"));
  waiting(ofProposal(add("commit", "run a proposal and keep it", "12 --wait")));
  waiting(proposing(add("propose_and_commit", "propose a statement, then commit it", example)));
  ofProposal(add("state", "show where a proposal stands", "12"));
  add("acts", "list this agent's latest entries in the record", "--limit 5").addOption(limit(20));
}

function addApproverCommands(add: Add): void {
  add("pending", "list the proposals that wait for a decision", "")
    .option("--after <proposal>", "only later proposals", proposalId)
    .option("--only-new", "leave out those that were put on hold")
    .addOption(limit(100));
  ofProposal(add("rows", "show every row that a held proposal changes", "12"))
    .option("--after <n>", "leave out the first n rows", wholeNumber(0))
    .option("--limit <n>", "how many (default: all)", wholeNumber(0));
  ofProposal(add("approve", "let the agent commit a proposal", "12")).option("--reason <text>", "for the record");
  for (const command of [
    add("deny", "refuse a proposal, or take an approval back", "12 --reason 'Wrong customer'"),
    add("hold", "say why a proposal is left to a person", "12 --reason 'Needs finance'"),
  ]) {
    ofProposal(command).requiredOption("--reason <text>", "for the agent and the record");
  }
  add("audit", "export the record, an entry a line", "--agent support --since 2030-01-01 --outcome kept")
    .option("--agent <name>", "only this agent's entries")
    .option("--since <time>", "only from this time on")
    .option("--until <time>", "only before this time")
    .addOption(new Option("--outcome <outcome>", "only entries with this outcome").choices(GATE_OUTCOMES))
    .option("--values", "add the parameters and row values that have not been pruned");
}

function addAdministratorCommands(add: Add): void {
  const write = "--permission write";
  const ofAgent: Add = (action, description, example) =>
    add(action, description, `support ${example} ${write}`.replace("  ", " ")).argument("<name>", "the agent's name");
  const budgeted = (command: Command): Command =>
    command
      .option("--max-rows-per-window <n>", "rows in any one window (default: no budget)", wholeNumber(0))
      .option("--window-seconds <n>", "the length of that window (default: 3600)", wholeNumber(1));

  add("install", "install or upgrade the gate", write).option("--print", "print the SQL, and run nothing");
  add("status", "look for ways in which an agent could write around the gate", "");
  add("uninstall", "remove the gate and its agents", write).option("--drop-record", "delete the record as well");
  budgeted(ofAgent("register_agent", "put a login behind the gate", "--role support_bot --requires-approval"))
    .requiredOption("--role <role>", "the agent's login")
    .option("--description <text>", "shown to approvers")
    .option("--max-rows <n>", "rows in one change, cascades included (default: 1000)", wholeNumber(0))
    .option("--allow-ddl", "allow CREATE TABLE, ALTER TABLE, CREATE INDEX and COMMENT")
    .option("--requires-approval", "hold every change until it is approved");
  ofAgent("unregister_agent", "take an agent's access away", "");
  ofAgent("set_row_limit", "change an agent's limit for one change", "--max-rows 50").requiredOption(
    "--max-rows <n>",
    "rows in one change, cascades included",
    wholeNumber(0),
  );
  budgeted(ofAgent("set_budget", "set or lift an agent's sliding budget", "--max-rows-per-window 500"));
  for (const command of [
    ofAgent("allow_ddl", "add a command to an agent's DDL allow-list", "'DROP INDEX'"),
    ofAgent("disallow_ddl", "take a command off an agent's DDL allow-list", "'ALTER TABLE'"),
  ]) {
    command.argument("<command>", "a command tag, such as CREATE INDEX");
  }
  add(
    "bind_assertion",
    "require --sql to be true after every change",
    `in_credit --sql 'select min(balance) >= 0 from accounts' ${write}`,
  )
    .argument("<name>", "the assertion's name")
    .option("--agent <name>", "bind it to one agent (default: all)");
  add("unbind_assertion", "remove an assertion", `in_credit ${write}`).argument("<name>", "the assertion's name");
  const setting = "a custom setting, such as app.tenant";
  ofAgent("fix_setting", "choose a setting's value for an agent's statements", "app.tenant 42")
    .argument("<setting>", setting)
    .argument("<value>", "its value");
  ofAgent("unfix_setting", "take that value away", "app.tenant").argument("<setting>", setting);
  const objects = "functions, tables, extensions and the like, as status names them";
  add("trust", "let agents use objects, as they are now, without the gate", `'extension pg_net' ${write}`)
    .argument("<objects...>", objects)
    .option("--reason <text>", "for status and the record");
  add("untrust", "take that back", `'extension pg_net' ${write}`).argument("<objects...>", objects);
  for (const command of [
    add("add_approver", "let a role approve in this database", `support_lead ${write}`),
    add("remove_approver", "take that back", `support_lead ${write}`),
  ]) {
    command.argument("<role>", "a login, or a role whose members count");
  }
  add("prune", "delete old parameters and row values", `--older-than '30 days' ${write}`).requiredOption(
    "--older-than <interval>",
    "a PostgreSQL interval",
  );
}

function limit(usual: number): Option {
  return new Option("--limit <n>", `how many (default: ${usual})`).argParser(wholeNumber(0, 1000));
}

function ofProposal(command: Command): Command {
  return command.argument("<proposal>", "the proposal's number", proposalId);
}

function proposalId(text: string): string {
  if (PROPOSAL_ID.test(text)) return text;
  throw new InvalidArgumentError("Expected a proposal's number.");
}

async function requestOf(action: string, command: Command): Promise<GateRequest> {
  const values = command.opts();
  const fields: OptionValues = Object.fromEntries([
    ...command.registeredArguments.map((argument, index) => [argument.name(), command.processedArgs[index]]),
    ...command.options.map((option) => [option.name().replaceAll("-", "_"), values[option.attributeName()]]),
  ]);
  if (TAKE_SQL.includes(action)) {
    const { sql, params } = await sqlInputOf(command.optsWithGlobals());
    Object.assign(fields, { sql }, action === "bind_assertion" ? {} : { params });
  }
  return { code: "gate", action, ...fields } as GateRequest;
}

async function send(request: GateRequest, command: Command, cli: Cli): Promise<void> {
  // Like help, the script is text for a person or for psql, unless a format is asked for.
  if (
    request.action === "install" &&
    request.print &&
    command.getOptionValueSourceWithGlobals("output") === "default"
  ) {
    process.stdout.write((await import("../../../features/gate/scripts.ts")).installScript());
  } else {
    await cli.send(request);
  }
}
