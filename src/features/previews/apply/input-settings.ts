// An apply reads its values under EXACT_INPUT, but triggers should read theirs as the session does.
import type { Statement } from "../../../db/statement.ts";
import type { AnyDelta } from "../changes/delta.ts";
import { EXACT_INPUT } from "../queries/settings.ts";
import { columnOf, identityColumns } from "../tables/table.ts";

const stashed = (name: string): string => `afpsql.${name}`;

function copying(pairs: readonly (readonly [from: string, to: string])[]): Statement {
  const calls = pairs.map(
    ([from, to]) => `pg_catalog.set_config('${to}', pg_catalog.current_setting('${from}'), true)`,
  );
  return { sql: `select ${calls.join(", ")}`, unscreened: true };
}

/** To be sent before EXACT_INPUT is set. */
export const STASH_SESSION_INPUT = copying(Object.keys(EXACT_INPUT).map((name) => [name, stashed(name)]));

/** Values are cast while the rows are written, so a setting stays as it is if one of them may depend on it. */
export function sessionInputFor(deltas: readonly AnyDelta[]): Statement {
  const needed = new Set(deltas.flatMap(settingsNeededBy));
  const free = Object.keys(EXACT_INPUT).filter((name) => !needed.has(name));
  return copying(free.map((name) => [stashed(name), name]));
}

function settingsNeededBy({ table, columns, rows }: AnyDelta): string[] {
  const types = [...columns, ...identityColumns(table)].map((name) => columnOf(table, name).plain);
  const mayHold = (builtIns: RegExp): boolean =>
    types.some(({ schema, name }) => schema !== "pg_catalog" || builtIns.test(name));
  const hasNullElement = (): boolean =>
    rows.some(({ before, after }) => [...before, ...after].some((cell) => cell?.includes("NULL")));
  return [...(mayHold(/^_/) && hasNullElement() ? ["array_nulls"] : []), ...(mayHold(/^_?xml$/) ? ["xmloption"] : [])];
}
