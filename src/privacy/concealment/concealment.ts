// The catalog as a caller under privacy rules may see it. SQL whose rows are shown starts with these definitions.
import { catalogQuery } from "../../catalog/query.ts";
import { type CatalogReader, readCatalog } from "../../catalog/read.ts";
import { type Guard, rowsOf, type TransactionScope } from "../../db/statement.ts";
import { literal } from "../../sql/quote.ts";
import type { Privacy } from "../privacy.ts";
import type { RelationPrivacy } from "../relation.ts";
import { whyUnreadable } from "../system.ts";
import hiddenNamesSql from "./hidden-names.sql?raw";
import { shownPart } from "./others-sql.ts";
import privateSql from "./private.sql?raw";
import { expanded, wordOf } from "./spelling.ts";
import standInsSql from "./stand-ins.sql?raw";
import withinReachSql from "./within-reach.sql?raw";

/** A request's context is one. */
export interface RuledReader extends CatalogReader {
  readonly privacy?: Privacy;
  /** It shows sessions and no schema, so hidden names are all that it needs. Following views would wait for locks. */
  readonly showsOnlySessions?: boolean;
}

export interface Concealment {
  readonly hasRules: boolean;
  /** The items of a WITH clause, for a statement that is `own`. */
  readonly definitions: string;
}

const concealed = (facts: object): string =>
  `concealed(facts) as materialized (select ${literal(JSON.stringify(facts))}::jsonb)`;

const NO_RULES: Concealment = { hasRules: false, definitions: `${concealed({})}, ${expanded(privateSql, false)}` };

const BY_OID = ["class", "constraint", "rewrite", "policy", "statistic_ext", "type", "proc", "operator", "cast"].map(
  (name) =>
    `pg_${name} as not materialized (select tableoid, * from pg_catalog.pg_${name} where oid not in (table absent))`,
);
const ACTIVITY = `pg_stat_activity as not materialized (
  select pid, datid, datname, usesysid, usename, application_name, client_addr, backend_type, state, wait_event_type,
    wait_event, xact_start, state_change, ${shownPart("query")} as query
  from pg_catalog.pg_stat_activity)`;

const withStandIns = (facts: object): Concealment => ({
  hasRules: true,
  definitions: [concealed(facts), expanded(`${privateSql}, ${standInsSql}`, true), ...BY_OID, ACTIVITY].join(",\n"),
});

/** Each request has a guard of its own, and so reads the catalog afresh. */
const known = new WeakMap<Guard, { readonly privacy: Privacy; readonly concealment: Concealment }>();

export async function concealmentFor(reader: RuledReader): Promise<Concealment> {
  const { session, guard, privacy } = reader;
  if (!privacy) return NO_RULES;
  if (reader.showsOnlySessions) return byNames(privacy, reader);
  const seen = known.get(guard);
  if (seen?.privacy === privacy) return seen.concealment;
  const judged = await session.transact({ ...guard, access: "read" }, async (tx) =>
    privacy.relations(tx, await withinReach(tx, privacy)),
  );
  const concealment = withStandIns(factsOf([...judged.values()]));
  known.set(guard, { privacy, concealment });
  return concealment;
}

/** `sql` is a SELECT that writes no schema before a catalog's name. */
export async function concealing(sql: string, reader: RuledReader): Promise<string> {
  return `with ${(await concealmentFor(reader)).definitions} select * from (${sql}) visible`;
}

/** To judge every relation would be slow, and would wait for a lock on any table that a view reads. */
async function withinReach(tx: TransactionScope, { matcher }: Privacy): Promise<number[]> {
  const [reply] = await tx.send([{ ...matcher.matching, sql: withinReachSql }]);
  return rowsOf<{ oid: number; schema: string; name: string; is_reached: boolean }>(reply)
    .filter(({ schema, name, is_reached }) => is_reached || whyUnreadable(schema, name))
    .map(({ oid }) => oid);
}

async function byNames({ matcher }: Privacy, reader: CatalogReader): Promise<Concealment> {
  const patterns = [0, 1, 2].map((at) => matcher.hiddenPatterns.map((parts) => parts[at] ?? null));
  const [reply] = await readCatalog(reader, [catalogQuery(hiddenNamesSql, patterns)]);
  const names = rowsOf<{ oid: string | null; name: string }>(reply);
  const facts = { hidden: names.flatMap(({ oid }) => oid ?? []), words: names.map(({ name }) => wordOf(name)) };
  return withStandIns(facts);
}

function factsOf(all: readonly RelationPrivacy[]): object {
  const oids = (relations: readonly RelationPrivacy[]): string[] => relations.map(({ oid }) => String(oid));
  const hidden = all.filter(({ isHidden }) => isHidden);
  const shown = all.filter(({ isPrivate, isHidden }) => isPrivate && !isHidden);
  const columns = shown.flatMap(({ oid, columns }) =>
    columns.filter(({ level }) => level !== "clear").map((column) => ({ ...column, oid })),
  );
  return {
    hidden: oids(hidden),
    private: oids([...hidden, ...shown]),
    refused: oids([...hidden, ...shown.filter(({ refusal }) => refusal)]),
    columns: columns.map(({ oid, number, level, salt = "" }) => [oid, number, level, salt]),
    uncounted: columns
      .filter(({ level, family }) => level === "withheld" || family === "blank")
      .map(({ oid, number }) => [oid, number]),
    words: [
      ...new Set([...hidden, ...columns.filter(({ level }) => level === "hidden")].map(({ name }) => wordOf(name))),
    ],
  };
}
