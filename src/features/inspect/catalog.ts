import type { Context } from "../../core/context.ts";
import { type Available, withAvailableParts } from "../../db/optional-parts.ts";
import { type Reply, type RowsWanted, rowsOf } from "../../db/statement.ts";
import { type CatalogQuery, statementsOf } from "./query.ts";

/** One reply for each query, in one round trip that is read-only whatever the request's permission. */
export async function ask<const T extends readonly CatalogQuery[]>(
  context: Context,
  queries: T,
): Promise<{ -readonly [K in keyof T]: Reply }> {
  const replies = await context.session.run({ ...context.guard, access: "read" }, statementsOf(queries));
  return replies.slice(-queries.length) as { [K in keyof T]: Reply };
}

const NO_ROWS: RowsWanted = { rows: "arrays", numbers: "exact", maxRows: 0, maxBytes: 0 };

/** Like `ask`, but does without the optional parts that the server can't give. A query that streams must come last. */
export function askForAvailable<const T extends readonly CatalogQuery[]>(
  context: Context,
  queries: T,
): Promise<Available<{ -readonly [K in keyof T]: Reply }>> {
  const sql = queries.flatMap(({ sql, uses = {} }) => [sql, ...Object.values(uses)]).join("\n");
  const repeatable = queries.map((query) => ({ ...query, rows: query.rows && startingOnce(query.rows) }));
  return withAvailableParts(
    sql,
    (omitted) =>
      ask(
        context,
        repeatable.map((query) => ({ ...query, omitted })),
      ),
    (omitted) =>
      ask(
        context,
        queries.map((query) => ({ ...query, omitted, isEager: true, rows: NO_ROWS })),
      ),
  ) as Promise<Available<{ -readonly [K in keyof T]: Reply }>>;
}

/** FETCH names its columns, then works out every row, then sends them. So a stream that failed has at most started. */
function startingOnce(rows: RowsWanted): RowsWanted {
  const { stream } = rows;
  if (!stream) return rows;
  let hasStarted = false;
  const start: typeof stream.start = (columns) => {
    if (!hasStarted) stream.start(columns);
    hasStarted = true;
  };
  return { ...rows, stream: { ...stream, start } };
}

export async function lookUp<Row>(context: Context, query: CatalogQuery): Promise<Row[]> {
  const [reply] = await ask(context, [query]);
  return rowsOf<Row>(reply);
}
