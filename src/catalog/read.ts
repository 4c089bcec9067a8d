import { type Available, withAvailableParts, withoutParts } from "../db/optional-parts.ts";
import type { Session } from "../db/session.ts";
import type { Guard, Replies, Statement } from "../db/statement.ts";

/** A request's context is one. */
export interface CatalogReader {
  readonly session: Session;
  readonly guard: Guard;
}

/** One round trip, which is read-only and rolled back whatever the request's permission. */
export function readCatalog<const T extends readonly Statement[]>(
  { session, guard }: CatalogReader,
  statements: T,
): Promise<Replies<T>> {
  return session.run({ ...guard, access: "read" }, statements);
}

/**
 * Like `readCatalog`, but does without the optional parts that the server can't give. `probes` are the same queries in the
 * form in which each part is tried, for statements whose rows go somewhere.
 */
export function readAvailable<const T extends readonly Statement[]>(
  reader: CatalogReader,
  statements: T,
  probes: readonly Statement[] = statements,
): Promise<Available<Replies<T>>> {
  const without = (all: readonly Statement[], omitted: readonly string[]): Statement[] =>
    all.map((statement) => ({ ...statement, sql: withoutParts(statement.sql, omitted) }));
  return withAvailableParts(
    statements.map(({ sql }) => sql).join("\n"),
    (omitted) => readCatalog(reader, without(statements, omitted)) as Promise<Replies<T>>,
    (omitted) => readCatalog(reader, without(probes, omitted)),
  );
}
