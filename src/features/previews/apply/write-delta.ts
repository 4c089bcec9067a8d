// The INSERT, UPDATE or DELETE of one delta. Its text comes from quoted names only, and every value is a parameter.

import { qualified } from "../../../sql/quote.ts";
import { type AnyDelta, type GeneratedKey, newValue, type Reader } from "../changes/delta.ts";
import { type ColumnValues, deleteFrom, insertInto, type SelectList, select, update } from "../queries/builder.ts";
import { allRows, excludingChildren, locators, matchesUnchangedRow, versions } from "../queries/row-identity.ts";
import { builtIn, type RowSetColumn, rowSet, rowSetColumns } from "../queries/row-set.ts";
import { type Bindings, infix } from "../queries/sql-text.ts";
import { columnOf } from "../tables/table.ts";

/** What one write needs of the statement around it. */
interface Enclosing {
  readonly bindings: Bindings;
  readonly returning?: SelectList;
  /** SQL for a JSON array of the keys that another write has generated, in the preview's order. */
  keysFrom(source: GeneratedKey): string;
}

/** The new values, for the columns that don't take their defaults. */
interface NewValues {
  /** Columns of the row set `v`. */
  readonly inputs: readonly RowSetColumn[];
  readonly values: ColumnValues;
}

export function writeDelta(delta: AnyDelta, enclosing: Enclosing): string {
  const { bindings, returning } = enclosing;
  const { table, operation, written } = delta;
  const { inputs, values } = newValuesOf(delta, enclosing);
  if (operation === "insert") {
    const skipped = integers(delta, "afpsql_skipped", (row) => String(row.skipped ?? 0));
    const where = sequenceGaps(bindings, delta);
    const from = `${rowSet(bindings, [skipped, ...inputs])} v`;
    return insertInto({ table: `${qualified(table)} as t`, values, from, where, returning });
  }
  const matched = {
    table: `${allRows(table)} t`,
    from: `${rowSet(bindings, [...locators(delta), versions(delta), ...inputs], { oneByOne: true })} v`,
    where: [matchesUnchangedRow(table, "t", "v"), ...excludingChildren(bindings, table, "t", locators(delta))],
    returning,
  };
  if (operation === "delete") return deleteFrom(matched);
  return update({ ...matched, values: new Map(written.map((name) => [name, values.get(name) ?? "default"])) });
}

function newValuesOf(delta: AnyDelta, { keysFrom }: Enclosing): NewValues {
  const { table, written, deferred, columns, generatedKeys = [] } = delta;
  const known = written.filter((name) => !deferred.includes(name) && !columnOf(table, name).generated);
  const inputs = rowSetColumns(delta, newValue, known, "afpsql_v");
  const values = new Map(known.map((name, at) => [name, `v.afpsql_v${at}`]));
  for (const [at, source] of generatedKeys.entries()) {
    // In place of the key, a row holds the number of the row that it comes from.
    const sourceRow = integers(delta, `afpsql_g${at}`, ({ after }) => after[columns.length + at] ?? null);
    const key = infix(keysFrom(source), "->>", infix(`v.${sourceRow.name}`, "-", 1));
    inputs.push(sourceRow);
    values.set(source.column, `${key}::${qualified(columnOf(table, source.column).plain)}`);
  }
  return { inputs, values };
}

function integers({ rows }: AnyDelta, name: string, read: Reader): RowSetColumn {
  return { name, type: builtIn("int4"), cells: rows.map(read) };
}

/**
 * Conditions that always hold, and draw a value for each row that ON CONFLICT passed over. The statement itself would
 * draw those too, so the rows after them get the ids that it would give.
 */
function sequenceGaps(bindings: Bindings, { table, rows, deferred }: AnyDelta): string[] {
  if (!rows.some((row) => row.skipped)) return [];
  const sequences = deferred.flatMap((name) => columnOf(table, name).sequence ?? []);
  return sequences.map((sequence) => {
    const oid = `${bindings.text(sequence)}::pg_catalog.oid`;
    const drawn = select({
      outputs: [`pg_catalog.count(pg_catalog.nextval(${oid}))`],
      from: "pg_catalog.generate_series(1, v.afpsql_skipped)",
      where: [`pg_catalog.has_sequence_privilege(${oid}, 'usage')`],
    });
    return `(${drawn}) is not null`;
  });
}
