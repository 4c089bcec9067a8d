// From the error about an unknown name to the query for what it may have meant.
import type { RangeVar } from "libpg-query";
import type { Candidate } from "../../catalog/nearest.ts";
import type { SqlErrorFields } from "../../protocol/errors.ts";
import { leadingName } from "../../sql/names.ts";
import { as, loadParser, nodesOf, textOf } from "../../sql/parser.ts";
import type { InspectQuery } from "./query.ts";
import columns from "./sql/suggestions/columns.sql?raw";
import functions from "./sql/suggestions/functions.sql?raw";
import relations from "./sql/suggestions/relations.sql?raw";
import schemas from "./sql/suggestions/schemas.sql?raw";

export interface UnknownName {
  readonly name: string;
  readonly schema?: string;
  /** What it may have meant, or the query that gives that. */
  readonly among: InspectQuery | Candidate[];
}

export function unknownRelation(name: string, schema?: string, ctes: readonly string[] = []): UnknownName {
  return { name, schema, among: { sql: relations, asked: { name, ctes } } };
}

export function unknownSchema(name: string): UnknownName {
  return { name, among: { sql: schemas } };
}

/** Messages come in the server's language, so nothing is read from one but the name in it. */
const QUOTED_NAME = /["«»]\s?(.+?)\s?["«»]/;
const CALLED_NAME = /([^\s(]+)\(/;

export async function unknownNameOf(error: SqlErrorFields, sql: string): Promise<UnknownName | undefined> {
  const { sqlstate, message, position } = error;
  const isCall = sqlstate === "42883";
  const mentioned = (isCall ? CALLED_NAME : QUOTED_NAME).exec(message)?.[1];
  // An unknown operator has the code of an unknown function, but no call in its message.
  if (isCall && !mentioned) return undefined;
  if (sqlstate === "3F000") return mentioned ? unknownSchema(mentioned) : undefined;

  // What is written at the position may go on past the unknown name, as `table.column` does for a missing FROM entry.
  const written = position ? leadingName([...sql].slice(Number(position) - 1).join("")) : [];
  const end = written.findLastIndex((part) => (mentioned ? mentioned.endsWith(part) : message.includes(part))) + 1;
  const [name, qualifier] = (end > 0 ? written.slice(0, end) : (mentioned?.split(".") ?? [])).toReversed();
  if (!name) return undefined;
  if (isCall) return { name, schema: qualifier, among: { sql: functions, asked: { name } } };

  const scope = await scopeOf(error.internal_query ?? sql, name);
  if (sqlstate === "42703") return unknownColumn(name, qualifier, scope);
  return end > 0 && end < written.length ? unknownFromEntry(name, scope) : unknownRelation(name, qualifier, scope.ctes);
}

/** The relations that a statement uses, and the names that it makes up itself. */
interface Scope {
  readonly sources: { readonly schema?: string; readonly name: string; readonly alias: string }[];
  readonly ctes: string[];
  readonly aliases: string[];
}

function unknownColumn(name: string, qualifier: string | undefined, { sources, aliases }: Scope): UnknownName {
  const isQualified = sources.some(({ alias }) => alias === qualifier);
  const marked = sources.map((source) => ({ ...source, is_meant: !isQualified || source.alias === qualifier }));
  return { name, among: { sql: columns, asked: { name, sources: marked, aliases } } };
}

/** A relation that has an alias must be called by it, whichever of its names was nearly written. */
function unknownFromEntry(name: string, { sources }: Scope): UnknownName {
  const among = sources
    .filter(({ alias }) => alias !== name)
    .flatMap((source) =>
      [source.name, source.alias].map((each) => ({ name: each, text: source.alias, is_near: true })),
    );
  return { name, among };
}

/** The unknown name itself is left out: the statement may make it up, but not where it is needed. */
async function scopeOf(sql: string, unknown: string): Promise<Scope> {
  const scope: Scope = { sources: [], ctes: [], aliases: [] };
  for (const node of nodesOf((await loadParser()).parse(sql))) {
    const { schemaname, relname, alias } = node as RangeVar;
    if (relname) scope.sources.push({ schema: schemaname, name: relname, alias: alias?.aliasname ?? relname });
    const cte = as("CommonTableExpr", node);
    if (cte?.ctename && cte.ctename !== unknown) scope.ctes.push(cte.ctename);
    const aliases = [
      ...(as("SelectStmt", node)?.targetList ?? []).map((target) => as("ResTarget", target)?.name),
      ...(cte?.aliascolnames ?? alias?.colnames ?? []).map(textOf),
    ];
    for (const each of aliases) if (each && each !== unknown) scope.aliases.push(each);
  }
  return scope;
}
