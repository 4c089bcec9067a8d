import type { Group } from "../../core/command.ts";
import { defineCommand } from "../../core/define-command.ts";
import type { Inputs, ValuesOf } from "../../core/inputs.ts";

const group = {
  name: "inspect",
  summary: "look at the schema and the server without writing catalog SQL",
  examples: [
    "afpsql inspect schema --like 'order%'",
    "afpsql inspect table public.orders --full",
    "afpsql inspect joins customers products",
  ],
  tool: {
    description:
      "Learn the database before writing SQL. Start with schema: all tables, columns and keys. " +
      "table needs name; search needs term; joins needs from and to.",
  },
} as const satisfies Group;

const INPUTS = {
  schema: {
    kind: "text",
    placeholder: "name",
    help: "the schema to look in (default: public; all for search, snapshot and health)",
  },
  all_schemas: { kind: "flag", help: "look in every schema but PostgreSQL's own" },
  like: { kind: "text", placeholder: "pattern", help: "a LIKE pattern for names" },
  partitions: { kind: "flag", help: "list partitions too" },
  full: { kind: "flag", help: "add constraints, indexes, keys, triggers, policies, grants, partitions and size" },
  stats: { kind: "flag", help: "add each index's size and use" },
  long_transaction_ms: { kind: "count", help: "report transactions open for this long (default: 60000)" },
  name: { kind: "text", required: true, alias: "table", help: "[SCHEMA.]NAME of a table or view" },
  term: { kind: "text", required: true, help: "words to find, in any letter case" },
  from: { kind: "text", required: true, help: "[SCHEMA.]NAME of the table to start from" },
  to: { kind: "text", required: true, help: "[SCHEMA.]NAME of the table to reach" },
} as const satisfies Inputs;

type InspectInputs = Partial<ValuesOf<typeof INPUTS>>;
type InputName = keyof typeof INPUTS;

const LISTING = ["schema", "all_schemas", "like"] as const;

/** Its required inputs are its arguments on the command line. */
function action<const Name extends string, const Taken extends InputName = never>(
  name: Name,
  summary: string,
  takes: readonly Taken[] = [],
  example = "",
) {
  const inputs = Object.fromEntries(takes.map((input) => [input, INPUTS[input]])) as Pick<typeof INPUTS, Taken>;
  const positional = takes.filter((input) => "required" in INPUTS[input]);
  const examples = [`afpsql inspect ${name} ${example}`.trim()];
  return defineCommand({ group, name, summary, examples, inputs, positional }, async () => {
    const { inspect } = await import("./inspect.ts");
    return (given, context) => inspect({ ...given, action: name, takes }, context);
  });
}

export const INSPECT_COMMANDS = [
  action("schema", "a whole schema, one line for each relation", LISTING, "--like 'order%'"),
  action("table", "the columns of a table or view", ["name", "schema", "full"], "public.orders --full"),
  action("search", "find words in names and comments", ["term", "schema"], "email"),
  action(
    "joins",
    "the shortest foreign-key paths between two tables, as JOIN clauses",
    ["from", "to", "schema"],
    "customers products",
  ),
  action("databases", "the server's databases", ["like"]),
  action("database", "this database: version, size, settings, extensions and your role"),
  action("schemas", "the schemas of this database", ["like"]),
  action(
    "tables",
    "tables, partitioned tables and foreign tables",
    [...LISTING, "partitions"],
    "--schema public --like 'order%'",
  ),
  action("views", "views and materialized views", LISTING, "--all-schemas"),
  action(
    "indexes",
    "indexes; --like matches the index or its table",
    [...LISTING, "partitions", "stats"],
    "--like orders --stats",
  ),
  action("functions", "functions, procedures and aggregates", LISTING, "--schema pg_catalog --like 'jsonb_path%'"),
  action("snapshot", "every definition in a fixed order, for diffing", ["schema", "like"], "| jq .rows > schema.json"),
  action("connections", "who is connected, and what they are doing"),
  action("locks", "who blocks whom"),
  action("health", "what needs attention, with the evidence and a next step", [
    "schema",
    "like",
    "long_transaction_ms",
  ]),
] as const;

export interface InspectRequest extends InspectInputs {
  readonly action: string;
  /** The names of the action's inputs. */
  readonly takes: readonly InputName[];
}
