// Has PostgreSQL read each value as its column's type. It takes no more than a read permission.
import type { Context } from "../../core/context.ts";
import type { Statement } from "../../db/statement.ts";
import { screenedScope } from "../../reach/screen.ts";
import { failingRows, isOfRow, type RowCheck, serverFault } from "./bad-rows.ts";
import type { FileColumn } from "./csv/columns.ts";
import type { BadRow, FileRow } from "./csv/reader.ts";

type Send = (statements: readonly Statement[]) => Promise<unknown>;

/** The type of a user's column can run functions, so the read guard looks at it. */
export function sendAsRead({ session, guard }: Context): Send {
  return (statements) => screenedScope(session, { ...guard, access: "read" }, (tx) => tx.finish(statements));
}

/** A cast would cut text down to a varchar's length, where a record's field refuses it. But JSON needs the cast. */
function reading({ type, kind }: FileColumn, at: number, rows: readonly FileRow[]): Statement {
  const [value, stored] = kind === "json" ? [`cast(v as ${type})`, "pg_catalog.text"] : ["v", type];
  return {
    sql: `select pg_catalog.count(${value}) from pg_catalog.json_to_recordset($1) as file(v ${stored})`,
    params: [JSON.stringify(rows.map(({ values }) => ({ v: values[at] })))],
  };
}

export function valueCheck(columns: readonly FileColumn[], send: Send): RowCheck {
  const typed = [...columns.entries()].filter(([, { type }]) => !/^(pg_catalog\.)?text$/.test(type));
  return async (rows, most) => {
    try {
      if (typed.length > 0) await send(typed.map(([at, column]) => reading(column, at, rows)));
      return [];
    } catch (error) {
      if (!isOfRow(error)) throw error;
    }
    const bad: BadRow[] = [];
    for (const [at, column] of typed) {
      const failed = await failingRows(rows, most, (some) => send([reading(column, at, some)]));
      bad.push(...failed.map(({ row, error }) => serverFault(row.line, column.name, error)));
    }
    return bad;
  };
}
