import type { Inputs, ValuesOf } from "../../core/inputs.ts";

export const INSPECT_INPUTS = {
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
  top: { kind: "count", least: 1, most: 10_000, omit: ["mcp"], help: "how many statements to list (default: 20)" },
  against: { kind: "text", placeholder: "profile", help: "the profile of the database to compare with" },
  against_dsn_secret_env: {
    kind: "text",
    placeholder: "name",
    omit: ["mcp"],
    help: "the variable that holds the other database's connection string",
  },
  key: { kind: "json", placeholder: "json", help: `count what depends on these rows, such as {"id":7} or a list` },
  name: { kind: "text", required: true, alias: "table", help: "[SCHEMA.]NAME of a table or view" },
  term: { kind: "text", required: true, help: "words to find, in any letter case" },
  from: { kind: "text", required: true, help: "[SCHEMA.]NAME of the table to start from" },
  to: { kind: "text", required: true, help: "[SCHEMA.]NAME of the table to reach" },
} as const satisfies Inputs;

type InspectInputs = Partial<ValuesOf<typeof INSPECT_INPUTS>>;

export type InputName = keyof typeof INSPECT_INPUTS;

export interface InspectRequest extends InspectInputs {
  readonly action: string;
  /** The names of the action's inputs. */
  readonly takes: readonly InputName[];
}
