// Points a receipt at its tables in a database that has moved. After a dump and restore, only their names are the same.

import { catalogQuery } from "../../../catalog/query.ts";
import { rowsOf } from "../../../db/statement.ts";
import { IDENTITY, type Identity } from "../../../proposals/identity.ts";
import { qualified } from "../../../sql/quote.ts";
import type { Applied } from "../apply/record.ts";
import { inSnapshot, type Reading } from "../predict/assess.ts";
import { shown } from "../queries/sql-text.ts";
import { stateChanged } from "../refusals.ts";
import { SHAPE } from "../tables/shape.ts";
import { columnNames } from "../tables/table.ts";
import type { Undoable } from "./undo.ts";

interface Found {
  readonly oid: string | null;
  readonly shape: string;
  readonly columns: readonly string[];
}

const TABLES = `select c.oid::text, ${SHAPE} as shape,
    array(select attname::text from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum) as columns
  from unnest($1::text[]) with ordinality given(name, n) left join pg_class c on c.oid = to_regclass(given.name) order by n`;

/** No row has this transaction id, so each must be recognised by its values. */
const NO_TRANSACTION = "0";

export async function relocated(applied: Undoable, how: Reading): Promise<Undoable> {
  const names = applied.changes.map(({ table }) => qualified(table));
  const [identity, tables] = await inSnapshot(how, (tx) =>
    tx.finish([catalogQuery(`select * from ${IDENTITY} identity`), catalogQuery(TABLES, [names])]),
  );
  const here = rowsOf<Identity>(identity)[0] as Identity;
  const server = { ...applied.server, ...here };
  const isPhysicalCopy = here.cluster === applied.server.cluster && here.oid === applied.server.oid;
  if (isPhysicalCopy) return { ...applied, server };
  const found = rowsOf<Found>(tables);
  const changes = applied.changes.map((change, at) => onTable(change, found[at] as Found));
  return { ...applied, server, xid: NO_TRANSACTION, changes };
}

function onTable({ table, rows, ...change }: Applied, { oid, shape, columns }: Found): Applied {
  const isSame = oid !== null && JSON.stringify(columns) === JSON.stringify(columnNames(table.columns));
  if (!isSame) throw stateChanged(`this database has no table ${shown(table)} with the columns that the apply wrote`);
  // A partition takes its rows from its parent, but a child by inheritance can only be known by its OID.
  if (table.inherited && rows.some(({ leaf }) => leaf !== table.oid)) {
    throw stateChanged(
      `the receipt knows the child tables of ${shown(table)} only by OIDs, which this database doesn't share`,
    );
  }
  return {
    ...change,
    xids: undefined,
    table: { ...table, oid, shape },
    rows: rows.map((row) => ({ ...row, leaf: oid })),
  };
}
