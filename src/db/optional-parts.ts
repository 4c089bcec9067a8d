// Providers revoke, remove or disable some of PostgreSQL's functions and views. Our SQL marks the parts that it can do
// without, in comments, so that it runs as written wherever nothing is lacking:
//
//   /* if size */ pg_relation_size(oid) /* else size: null::int8 */
//   /* if slots */ union all select … /* end slots */
//
// A part inside another bears its name first, as in `slots.size`.
import { SqlError } from "../protocol/errors.ts";
import type { LeftOut } from "../protocol/frames.ts";

const PART = /\/\* if ([\w.]+) \*\/(.*?)\/\* (?:end \1|else \1: (.*?)) \*\//gs;

/** Revoked, missing, or failing on purpose. A timeout or a bad argument is none of these. */
const UNAVAILABLE = /^(42501|42883|42P01|42703|0A000|55000|58...|P0001|XX000)$/;

export function isUnavailable(error: unknown): error is SqlError {
  return error instanceof SqlError && UNAVAILABLE.test(error.fields.sqlstate);
}

export function withoutParts(sql: string, omitted: readonly string[]): string {
  if (omitted.length === 0) return sql;
  return sql.replace(PART, (_, part: string, text: string, standIn = "") =>
    omitted.includes(part) ? standIn : withoutParts(text, omitted),
  );
}

/** Outer parts come before those inside them. */
function partsOf(sql: string): string[] {
  return [...sql.matchAll(PART)].flatMap(([, part, text]) => [part as string, ...partsOf(text as string)]);
}

const isInside = (part: string, outer: string): boolean => part.startsWith(`${outer}.`);

export interface Available<T> {
  readonly value: T;
  readonly leftOut?: readonly LeftOut[];
}

/**
 * Runs `sql` whole. If the server lacks something for that, probes each part alone, and runs it again without those that
 * fail. `run` and `probe` get the parts to omit, and must change nothing.
 */
export async function withAvailableParts<T>(
  sql: string,
  run: (omitted: readonly string[]) => Promise<T>,
  probe: (omitted: readonly string[]) => Promise<unknown> = run,
): Promise<Available<T>> {
  try {
    return { value: await run([]) };
  } catch (error) {
    if (!isUnavailable(error)) throw error;
    const leftOut = await unavailableParts([...new Set(partsOf(sql))], probe);
    if (leftOut.length === 0) throw error;
    return { value: await run(partNames(leftOut)), leftOut };
  }
}

async function unavailableParts(
  parts: readonly string[],
  probe: (omitted: readonly string[]) => Promise<unknown>,
): Promise<LeftOut[]> {
  const leftOut: LeftOut[] = [];
  for (const part of parts) {
    if (leftOut.some((outer) => isInside(part, outer.part))) continue;
    try {
      await probe(parts.filter((other) => other !== part && !isInside(part, other)));
    } catch (error) {
      if (!isUnavailable(error)) throw error;
      leftOut.push({ part, sqlstate: error.fields.sqlstate, reason: error.message });
    }
  }
  return leftOut;
}

export function partNames(leftOut: readonly LeftOut[] = []): string[] {
  return leftOut.map(({ part }) => part);
}

/**
 * SQL for the text of `expression`, or for null where the built-in `name()` that it calls is revoked or missing. This is for
 * a statement that can't be sent twice. Such a function fails a statement even in a branch that isn't taken, unless it is
 * called by ts_stat's dynamic SQL.
 */
export function ifExecutable(name: string, expression: string): string {
  const query = `select pg_catalog.array_to_tsvector(array[(${expression})::pg_catalog.text])`;
  return `case when pg_catalog.has_function_privilege(pg_catalog.to_regprocedure('pg_catalog.${name}()'), 'execute')
    then (select word from pg_catalog.ts_stat($call$${query}$call$)) end`;
}
