import type { Context } from "../../core/context.ts";
import { SqlError } from "../../protocol/errors.ts";
import { readingsOf } from "../../sql/names.ts";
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
  const [found] = await catalogRows<Relation>(context, { ...QUERIES.resolve, asked: { readings } });
  if (found?.kind) return found;
  if (found) throw new SqlError({ sqlstate: "42809", message: `${found.path} is not a table or a view` });
  const [{ name, schema: meant = schema }] = given;
  const message = `relation "${meant ?? DEFAULT_SCHEMA}.${name}" does not exist`;
  throw await withNearest(new SqlError({ sqlstate: "42P01", message }), unknownRelation(name, meant), context);
}
