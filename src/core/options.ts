// The options that every request takes, declared as a command's inputs are.
import { DEFAULT_OPTIONS, type Limits, NUMBER_STYLES, PERMISSIONS, ROW_SHAPES } from "../protocol/options.ts";
import type { Input, Inputs } from "./inputs.ts";

/** The default is only in the help, so that a profile's limits can stand in for it. */
const limit = (name: keyof Limits, least: number, help: string): Input => ({
  kind: "count",
  least,
  help: `${help} (default: ${DEFAULT_OPTIONS[name]})`,
});

/** By the heading under which help lists them. */
export const OPTION_GROUPS = {
  Statement: {
    permission: { kind: "choice", choices: PERMISSIONS, help: "what may happen; the default is to read" },
  },
  "Size and time": {
    inline_max_rows: limit("inline_max_rows", 0, "rows in a result"),
    inline_max_bytes: limit("inline_max_bytes", 0, "bytes of rows in a result"),
    stream_rows: { kind: "flag", help: "send every row, in batches" },
    batch_rows: limit("batch_rows", 1, "rows in a batch"),
    batch_bytes: limit("batch_bytes", 1, "bytes of rows in a batch"),
    statement_timeout_ms: limit("statement_timeout_ms", 0, "time for a statement; 0 is no limit"),
    lock_timeout_ms: limit("lock_timeout_ms", 0, "time to wait for a lock; 0 is no limit"),
  },
  Output: {
    brief: {
      kind: "flag",
      help: "replies for a model: about 30 KB, rows as arrays, compact plans (or AFPSQL_BRIEF=1)",
    },
    rows: {
      kind: "choice",
      choices: ROW_SHAPES,
      placeholder: "shape",
      help: "each row as an object (the default) or an array",
    },
    numbers: {
      kind: "choice",
      choices: NUMBER_STYLES,
      placeholder: "style",
      help: "int8 and numeric with every digit (the default), or quoted",
    },
  },
} as const satisfies Readonly<Record<string, Inputs>>;

export const OPTION_INPUTS: Inputs = Object.assign({}, ...Object.values(OPTION_GROUPS));
