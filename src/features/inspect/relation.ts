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
  const given = readingsOf(text);
  const inSchema = given.map((reading) => ({ ...reading, schema: reading.schema ?? schema ?? DEFAULT_SCHEMA }));
  // Our replies leave out a schema that is on the search path, and their names must be found again.
  const readings = schema ? inSchema : [...inSchema, ...given];
  const [found] = await relationsAmong(readings, context);
  if (found) return found;
  const [{ name, schema: meant = schema }] = given;
  const message = `relation "${meant ?? DEFAULT_SCHEMA}.${name}" does not exist`;
  throw await withNearest(new SqlError({ sqlstate: "42P01", message }), unknownRelation(name, meant), context);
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
  const [{ name, schema }] = readings;
  const message = `relation "${schema ? `${schema}.${name}` : name}" does not exist`;
  throw await withNearest(new SqlError({ sqlstate: "42P01", message }), unknownRelation(name, schema), context);
}

/** The tables and views that the readings name, the likeliest first. */
async function relationsAmong(readings: readonly NameReading[], context: Context): Promise<Relation[]> {
  const found = await catalogRows<Relation>(context, { ...QUERIES.resolve, asked: { readings } });
  const [first] = found;
  if (first && !first.kind)
    throw new SqlError({ sqlstate: "42809", message: `${first.path} is not a table or a view` });
  return found.filter(({ kind }) => kind);
}
