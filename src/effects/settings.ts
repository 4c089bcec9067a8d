// The settings that bear on what a statement means, and on how a value's text is read.
import type { Statement } from "../db/statement.ts";
import { literal } from "./sql-text.ts";

export type Settings = Readonly<Record<string, string>>;

/** Otherwise a null in an array would be read as four letters, and a fragment of XML not at all. */
export const EXACT_INPUT: Settings = { array_nulls: "on", xmloption: "content" };

/** Compiling our one-off queries would take far longer than running them. */
export const WITHOUT_JIT: Settings = { jit: "off" };

/** Until the transaction ends, or is rolled back to a savepoint. */
export function setLocally(settings: Settings): Statement {
  const calls = Object.entries(settings).map(
    ([name, value]) => `pg_catalog.set_config(${literal(name)}, ${literal(value)}, true)`,
  );
  return { sql: `select ${calls.join(", ")}` };
}
