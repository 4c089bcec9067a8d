import type { Context } from "../../core/context.ts";
import { rowsWanted, terminalFrame } from "../../core/results.ts";
import { rowsOf } from "../../db/statement.ts";
import { hinted, whatWasCut } from "./answer.ts";
import { ask } from "./catalog.ts";
import type { InspectFrame } from "./frames.ts";
import type { InspectRequest } from "./inputs.ts";
import { type JoinKey, joinPaths, MAX_PATHS } from "./join-paths.ts";
import { type KeyColumn, likelyKeys } from "./likely-keys.ts";
import { QUERIES } from "./queries.ts";
import { relationNamed } from "./relation.ts";

export async function inspectJoins(request: InspectRequest, context: Context): Promise<InspectFrame> {
  const from = await relationNamed(request.from as string, request.schema, context);
  const to = await relationNamed(request.to as string, request.schema, context);
  const [keys, columns] = await ask(context, [QUERIES.foreignKeys, QUERIES.likelyKeys]);
  const declared = rowsOf<JoinKey>(keys);
  const sure = joinPaths(declared, from, to);
  const likely = joinPaths([...declared, ...likelyKeys(rowsOf<KeyColumn>(columns), declared)], from, to);
  const paths = [...sure, ...likely.filter(({ steps }) => steps < (sure[0]?.steps ?? Infinity))];
  const query = { ...QUERIES.joins, asked: { paths: paths.slice(0, MAX_PATHS) }, rows: rowsWanted(context) };
  const [reply] = await ask(context, [query]);
  return hinted(terminalFrame(reply, context), context, [
    await whatWasCut(request, query, reply, context, "paths"),
    paths.length === 0 && `No foreign keys lead from the ${from.kind} ${from.path} to the ${to.kind} ${to.path}.`,
    paths.some(({ guessed }) => guessed) &&
      "A guessed path follows names and types, not declared keys. Check it against the data.",
    paths.length > MAX_PATHS && `More than ${MAX_PATHS} paths are as short. Ask for each half, by a table in between.`,
  ]);
}
