// The actions whose answer is the rows of one query.

import type { Context } from "../../core/context.ts";
import { rowsWanted, terminalFrame } from "../../core/results.ts";
import { partNames } from "../../db/optional-parts.ts";
import { type Reply, rowsOf } from "../../db/statement.ts";
import { advice, flag, type Hint } from "../../protocol/hint.ts";
import { hinted, whatWasCut } from "./answer.ts";
import { askForAvailable } from "./catalog.ts";
import type { InspectFrame } from "./frames.ts";
import { DEFAULT_SCHEMA } from "./frames.ts";
import type { InspectRequest } from "./inputs.ts";
import { QUERIES } from "./queries.ts";
import { marked } from "./query.ts";
import { noSuchSchema } from "./suggest.ts";

interface SchemaName {
  readonly name: string;
  readonly has_relations: boolean;
}

interface BlindSpots {
  readonly sessions: number;
  readonly is_activity_untracked: boolean;
  readonly is_use_untracked: boolean;
  readonly unreadable_sequences: number;
  readonly unread_sequences: number;
  readonly unread_keys: number;
}

const LEGEND = "? nullable; -> foreign key, to same-named columns unless listed; = spells a type out once";
const PRIVACY_LEGEND =
  "masked: a pseudonym (one that ends in zeros stands for any value); lookup: that, and = finds a row by its value; withheld: can't be read";
const ABOUT_SESSIONS = ["connections", "locks"];
const ABOUT_THE_SERVER = [...ABOUT_SESSIONS, "health"];
/** Programs written for 0.6.3 expect no rows, not an error, from a schema that isn't there. */
const LENIENT = ["tables", "views"];
const SCHEMAS_NAMED = 10;

export async function listing(request: InspectRequest, given: Context): Promise<InspectFrame> {
  const { action, takes, ...inputs } = request;
  const context = { ...given, showsOnlySessions: ABOUT_SESSIONS.includes(action) };
  const isDefault = takes.includes("all_schemas") && !request.all_schemas && !request.schema;
  const schema = isDefault ? DEFAULT_SCHEMA : request.schema;
  const asked = { ...inputs, action, schema };
  const listed = QUERIES[request.stats ? "indexStats" : (action as keyof typeof QUERIES)];
  const query = {
    ...listed,
    sql: marked(listed.sql, context),
    asked,
    rows: rowsWanted(context),
  };
  const beside = ABOUT_THE_SERVER.includes(action) ? [{ ...QUERIES.blindSpots, asked }] : [];
  const { value, leftOut } = await askForAvailable(context, [QUERIES.schemaNames, ...beside, query]);
  const [names, ...blindSpots] = value;
  const reply = blindSpots.pop() as Reply;

  const schemas = rowsOf<SchemaName>(names);
  const isMissing = request.schema !== undefined && !schemas.some(({ name }) => name === schema);
  if (isMissing && !LENIENT.includes(action)) throw await noSuchSchema(request.schema, context);
  const legend = action !== "schema" ? undefined : context.privacy ? `${LEGEND}; ${PRIVACY_LEGEND}` : LEGEND;
  const frame = { ...terminalFrame(reply, context), legend, left_out: leftOut };
  return hinted(frame, context, [
    await whatWasCut(request, { ...query, omitted: partNames(leftOut) }, reply, context),
    isMissing && `There is no schema "${schema}".`,
    (isMissing || (isDefault && (action === "schema" || reply.rowCount === 0))) && otherSchemas(schemas, schema),
    ...blindSpots.flatMap(rowsOf<BlindSpots>).flatMap(unseen),
  ]);
}

function otherSchemas(schemas: readonly SchemaName[], own?: string): Hint | undefined {
  const others = schemas.filter(({ name, has_relations }) => has_relations && name !== own).map(({ name }) => name);
  if (others.length === 0) return undefined;
  const more = others.length > SCHEMAS_NAMED ? ` and ${others.length - SCHEMAS_NAMED} more` : "";
  return advice`Other schemas: ${others.slice(0, SCHEMAS_NAMED).join(", ")}${more}. Use ${flag("schema", "NAME")} or ${flag("all_schemas")}.`;
}

function unseen({ sessions, unreadable_sequences, unread_sequences, ...spots }: BlindSpots): (Hint | false)[] {
  return [
    spots.is_activity_untracked && "track_activities is off, so sessions show neither statements nor transactions.",
    spots.is_use_untracked && "track_counts is off, so unused indexes and dead rows can't be found.",
    sessions > 0 && `This role can't see what ${sessions} other session(s) are doing: that takes pg_read_all_stats.`,
    unreadable_sequences > 0 && `${unreadable_sequences} sequence(s) were not checked: that takes SELECT on them.`,
    spots.unread_keys > 0 &&
      `${spots.unread_keys} serial key(s) were not compared with their rows: that takes SELECT on the table and the sequence, no row security, and room in the lock table.`,
    unread_sequences > 0 &&
      advice`${unread_sequences} sequence(s) were not checked, to spare the lock table: narrow it with ${flag("schema")} or ${flag("like")}.`,
  ];
}
