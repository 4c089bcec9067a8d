// Which part of a verdict's check a watch can stand in for.
import type { Statement } from "../db/statement.ts";
import { ident } from "../sql/quote.ts";
import { KeySet, type SeenCatalog } from "./catalog.ts";
import type { MentionedName } from "./mention-kinds.ts";
import type { Reach } from "./reach.ts";
import type { SourceName } from "./rows.ts";
import type { Keys } from "./statements.ts";

/** These change only with the relation whose OID is their key. */
const OF_RELATION: readonly SourceName[] = ["rule", "policy", "folded", "foreign", "child"];
const BY_FUNCTION_NAME: readonly SourceName[] = ["functionName", "anyFunctionName"];
const WATCHED = new Set([...OF_RELATION, ...BY_FUNCTION_NAME, "readRelation", "operatorName", "cast", "domainCheck"]);

interface Read {
  readonly reach: Reach;
  readonly named: readonly MentionedName[];
  readonly hasConstants: boolean;
}

/** One check that is watchable, and one for the rest if there is any. */
export function watchableChecks(catalog: SeenCatalog, keys: Keys, { reach, named, hasConstants }: Read): Statement[] {
  const [watched, others] = [new KeySet(), new KeySet()];
  for (const [source, each] of keys) {
    for (const key of each) {
      // Whom a policy binds depends on roles, whose changes the server's plans don't follow.
      const isWatched = WATCHED.has(source) && (source !== "policy" || catalog.rows(source, key).length === 0);
      (isWatched ? watched : others).add(source, key);
    }
  }
  if (watched.size === 0) return [catalog.check(others)];
  const check = catalog.check(watched);
  const keysOf = (...sources: SourceName[]): string[] => sources.flatMap((source) => [...(watched.get(source) ?? [])]);
  const names = named.map(({ schema, name }) => (schema === undefined ? "" : `${ident(schema)}.`) + ident(name));
  const watchable = {
    id: JSON.stringify([[...watched.keys()], check.params, names]),
    names,
    oids: [...new Set(keysOf(...OF_RELATION))].map(Number),
    functions: keysOf(...BY_FUNCTION_NAME),
    operators: keysOf("operatorName"),
    isPlainRead: !hasConstants && named.length === 1 && reach.relations.length + reach.functions.length === 0,
  };
  return [{ ...check, watchable }, ...(others.size > 0 ? [catalog.check(others)] : [])];
}
