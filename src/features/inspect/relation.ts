import type { Context } from "../../core/context.ts";
import { Failure, SqlError } from "../../protocol/errors.ts";
import { type NameReading, readingsOf } from "../../sql/names.ts";
import { qualified } from "../../sql/quote.ts";
import { catalogRows } from "./catalog.ts";
import { DEFAULT_SCHEMA, type RelationInfo } from "./frames.ts";
import type { JoinTable } from "./join-paths.ts";
import { QUERIES } from "./queries.ts";
import { withNearest } from "./suggest.ts";
import { unknownRelation } from "./unknown-name.ts";

type Relation = JoinTable & RelationInfo;

/** The relation that `[SCHEMA.]NAME` stands for. An unknown one gets the error that a query on it would get. */
export async function relationNamed(text: string, schema: string | undefined, context: Context): Promise<Relation> {
  const [found] = await relationsAmong(readingsIn(schema, text), context);
  if (found) return found;
  const [{ database, name, schema: meant = schema }] = readingsOf(text);
  throw await missing([database, meant ?? DEFAULT_SCHEMA, name], { name, schema: meant }, context);
}

function readingsIn(schema: string | undefined, text: string): NameReading[] {
  const given = readingsOf(text);
  const inSchema = given.map((reading) => ({ ...reading, schema: reading.schema ?? schema ?? DEFAULT_SCHEMA }));
  // Our replies leave out a schema that is on the search path, and their names must be found again.
  return schema ? inSchema : [...inSchema, ...given];
}

/** The same for a write, which takes a name without a schema by the search path alone, and never picks one of two. */
export async function relationToWrite(text: string, context: Context): Promise<Relation> {
  const readings = readingsOf(text);
  const found = await relationsAmong(readings, context);
  const meanings = [...new Set(found.map(qualified))];
  if (meanings.length > 1) {
    throw new Failure("invalid_request", `${text} could mean ${meanings.join(" or ")}`, {
      hint: `Give one of these, with its double quotes. In a shell, write '${meanings[0]}'.`,
    });
  }
  if (found[0]) return found[0];
  const [{ database, schema, name }] = readings;
  throw await missing([database, schema, name], readings[0], context);
}

const ROOT = `select r.schema, r.relname as name, r.oid <> asked.relation as "isOfPartition"
  from asked join class r on r.oid = coalesce(pg_partition_root(asked.relation)::oid, asked.relation)`;

interface Root {
  readonly schema: string;
  readonly name: string;
  readonly isOfPartition: boolean;
}

/** The relation that the text names, or its root if it is a partition. Undefined if there is none. */
export async function rootNamed(text: string, context: Context): Promise<Root | undefined> {
  const [found] = await relationsAmong(readingsIn(undefined, text), context);
  return found && (await catalogRows<Root>(context, { sql: ROOT, asked: { relation: found.oid } }))[0];
}

function missing(parts: (string | undefined)[], { name, schema }: NameReading, context: Context): Promise<unknown> {
  const shown = parts.filter(Boolean).join(".");
  const error = new SqlError({ sqlstate: "42P01", message: `relation "${shown}" does not exist` });
  return withNearest(error, unknownRelation(name, schema), context);
}

/** The tables and views that the readings name, the likeliest first. */
async function relationsAmong(readings: readonly NameReading[], context: Context): Promise<Relation[]> {
  const found = await catalogRows<Relation>(context, { ...QUERIES.resolve, asked: { readings } });
  const [first] = found;
  if (first && !first.kind)
    throw new SqlError({ sqlstate: "42809", message: `${first.path} is not a table or a view` });
  return found.filter(({ kind }) => kind);
}
