import type { Json } from "./json.ts";

/** One statement and its parameters. A string parameter reaches PostgreSQL as it is. */
export interface SqlInput {
  readonly sql: string;
  readonly params?: readonly Json[];
}

export interface SqlFile {
  readonly path: string;
  readonly text: string;
}

/** The SQL to which the positions in a request's errors refer. */
export interface SqlSource {
  readonly sql?: string;
  readonly sql_file?: readonly SqlFile[];
}
