import type { Command } from "commander";
import {
  INSPECT_ACTIONS,
  INSPECT_SIGNATURES,
  type InspectAction,
  type InspectField,
} from "../../../protocol/families/inspect.ts";
import type { Cli } from "../cli.ts";
import { examples } from "../examples.ts";
import { wholeNumber } from "../options.ts";

const FIELDS: Readonly<Record<InspectField, readonly [syntax: string, help: string]>> = {
  schema: ["--schema <name>", "the schema to look in (default: public; all for search, snapshot and health)"],
  all_schemas: ["--all-schemas", "look in every schema but PostgreSQL's own"],
  like: ["--like <pattern>", "a LIKE pattern for names"],
  partitions: ["--partitions", "list partitions too"],
  full: ["--full", "add constraints, indexes, keys, triggers, policies, grants, partitions and size"],
  stats: ["--stats", "add each index's size and use"],
  long_transaction_ms: ["--long-transaction-ms <n>", "report transactions open for this long (default: 60000)"],
  name: ["<name>", "[SCHEMA.]NAME of a table or view"],
  term: ["<term>", "words to find, in any letter case"],
  from: ["<from>", "[SCHEMA.]NAME of the table to start from"],
  to: ["<to>", "[SCHEMA.]NAME of the table to reach"],
};

const ACTIONS: Readonly<Record<InspectAction, readonly [help: string, example?: string]>> = {
  schema: ["a whole schema, one line for each relation", "--like 'order%'"],
  table: ["the columns of a table or view", "public.orders --full"],
  search: ["find words in names and comments", "email"],
  joins: ["the shortest foreign-key paths between two tables, as JOIN clauses", "customers products"],
  databases: ["the server's databases"],
  database: ["this database: version, size, settings, extensions and your role"],
  schemas: ["the schemas of this database"],
  tables: ["tables, partitioned tables and foreign tables", "--schema public --like 'order%'"],
  views: ["views and materialized views", "--all-schemas"],
  indexes: ["indexes; --like matches the index or its table", "--like orders --stats"],
  functions: ["functions, procedures and aggregates", "--schema pg_catalog --like 'jsonb_path%'"],
  snapshot: ["every definition in a fixed order, for diffing", "| jq .rows > schema.json"],
  connections: ["who is connected, and what they are doing"],
  locks: ["who blocks whom"],
  health: ["what needs attention, with the evidence and a next step"],
};

const exampleOf = (action: InspectAction): string => `afpsql inspect ${action} ${ACTIONS[action][1] ?? ""}`.trim();

export function addInspectCommands(program: Command, cli: Cli): void {
  const inspect = program
    .command("inspect")
    .description("look at the schema and the server without writing catalog SQL")
    .addHelpText("after", examples(exampleOf("schema"), exampleOf("table"), exampleOf("joins")));
  for (const action of INSPECT_ACTIONS) {
    const { needs = [], takes = [] } = INSPECT_SIGNATURES[action];
    const command = inspect.command(action).description(ACTIONS[action][0]);
    for (const field of needs) command.argument(...FIELDS[field]);
    for (const field of takes) {
      const option = command.createOption(...FIELDS[field]);
      command.addOption(field === "long_transaction_ms" ? option.argParser(wholeNumber(0)) : option);
    }
    command.addHelpText("after", examples(exampleOf(action))).action(async () => {
      const { allSchemas: all_schemas, longTransactionMs: long_transaction_ms, ...options } = command.opts();
      const named = Object.fromEntries(needs.map((field, index) => [field, command.args[index]]));
      await cli.send({ code: "inspect", action, ...named, ...options, all_schemas, long_transaction_ms });
    });
  }
}
