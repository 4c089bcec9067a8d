import type { Context } from "../../core/context.ts";
import { rowsWanted, terminalFrame } from "../../core/results.ts";
import { hinted, whatWasCut } from "./answer.ts";
import { ask, lookUp } from "./catalog.ts";
import type { InspectFrame } from "./frames.ts";
import type { InspectRequest } from "./inputs.ts";
import { type JoinKey, joinPaths, MAX_PATHS } from "./join-paths.ts";
import { QUERIES } from "./queries.ts";
import { relationNamed } from "./relation.ts";

export async function inspectJoins(request: InspectRequest, context: Context): Promise<InspectFrame> {
  const from = await relationNamed(request.from as string, request.schema, context);
  const to = await relationNamed(request.to as string, request.schema, context);
  const paths = joinPaths(await lookUp<JoinKey>(context, QUERIES.foreignKeys), from, to);
  const query = { ...QUERIES.joins, asked: { paths: paths.slice(0, MAX_PATHS) }, rows: rowsWanted(context) };
  const [reply] = await ask(context, [query]);
  return hinted(terminalFrame(reply, context), context, [
    await whatWasCut(request, query, reply, context, "paths"),
    paths.length === 0 && `No foreign keys lead from the ${from.kind} ${from.path} to the ${to.kind} ${to.path}.`,
    paths.length > MAX_PATHS && `More than ${MAX_PATHS} paths are as short. Ask for each half, by a table in between.`,
  ]);
}
