// The statement that writes a list of rows. Its text comes from quoted names only, and every value is a parameter.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import type { Operation } from "../../../protocol/effect.ts";
import { ident, qualified } from "../../../sql/quote.ts";
import { type AnyDelta, countRows, type GeneratedKey, newValue, type Reader } from "../changes/delta.ts";
import { jsonTexts } from "../changes/detail.ts";
import { ALL_ROWS } from "../predict/derive/derivation.ts";
import { allRows, digestOf, locators, matchesUnchangedRow, versions } from "../queries/row-identity.ts";
import { builtIn, type RowSetColumn, rowSet, rowSetColumns } from "../queries/row-set.ts";
import { allOf, type Bindings, bound, type Cell, cellArray, equal, infix } from "../queries/sql-text.ts";
import { raise, stateChanged } from "../refusals.ts";
import { columnOf, identityColumns, type StoredColumn } from "../tables/table.ts";

export const MAX_RECEIPT_KEYS = 1000;

/** What to return of each row: nothing, where it is now, or all that a receipt needs of it. */
export type Returning = "nothing" | "places" | "receipts";

/** One row as it was written. */
export interface WrittenRow {
  readonly delta: AnyDelta;
  /** Its number in the delta, from 1. Null for a new row. */
  readonly position: number | null;
  /** The table that stores it, for places and for a new row. */
  readonly leaf: string | null;
  readonly ctid: string | null;
  readonly digest: Cell;
  /** The values of its table's identity columns, where the delta can't tell them. */
  readonly identity: readonly Cell[] | null;
  /** The JSON of those, for the first rows. */
  readonly keyTexts: readonly Cell[] | null;
}

/** Rows come as arrays, which take far less time to send and parse. */
const RETURNED = ["delta", "position", "leaf", "ctid", "digest", "identity", "keyTexts"] as const;

/** Keys are given up before they are taken. */
const ORDER: readonly Operation[] = ["delete", "update", "insert"];

const partName = (at: number): string => `afpsql_${at}`;

export class RowWrites {
  /** In the order in which they are written. */
  readonly #deltas: readonly AnyDelta[];

  constructor(
    readonly given: readonly AnyDelta[],
    readonly returning: Returning,
  ) {
    this.#deltas = given.toSorted((one, other) => ORDER.indexOf(one.operation) - ORDER.indexOf(other.operation));
  }

  /** One statement, so that foreign keys are checked at its end. */
  get statement(): Statement {
    const statement = bound((bindings) => {
      const parts = this.#deltas.map((delta, at) => `${this.#write(bindings, delta)} ${this.#returning(delta, at)}`);
      // Rules don't work inside WITH.
      if (parts.length === 1) return parts.join();
      const rows = parts.map((_, at) => `table ${partName(at)}`).join(" union all ");
      // RECURSIVE lets a part take keys from one that is listed after it.
      return `with recursive ${parts.map((sql, at) => `${partName(at)} as (${sql})`).join(", ")}
        ${this.returning === "nothing" ? "select" : rows}`;
    });
    return { ...statement, rows: { ...ALL_ROWS, maxBytes: Infinity } };
  }

  read(reply: Reply): WrittenRow[] {
    type Returned = [number, number | null, Cell, Cell, Cell, Cell[] | null, Cell[] | null];
    return rowsOf<Returned>(reply).map(([part, position, leaf, ctid, digest, identity, keyTexts]) => {
      return { delta: this.#deltas[part] as AnyDelta, position, leaf, ctid, digest, identity, keyTexts };
    });
  }

  #write(bindings: Bindings, delta: AnyDelta): string {
    const { table, operation, written, deferred, generatedKeys = [], columns } = delta;
    const given = written.filter((name) => !deferred.includes(name) && !columnOf(table, name).generated);
    const fields = [
      ...rowSetColumns(delta, newValue, given, "afpsql_v"),
      ...generatedKeys.map((_, at) =>
        numbers(delta, `afpsql_h${at}`, ({ after }) => after[columns.length + at] ?? null),
      ),
    ];
    const values = new Map(given.map((name, at) => [name, `v.afpsql_v${at}`]));
    for (const [at, generatedKey] of generatedKeys.entries()) {
      const key = infix(this.#keysFrom(generatedKey), "->>", infix(`v.afpsql_h${at}`, "-", 1));
      values.set(generatedKey.column, `${key}::${qualified(columnOf(table, generatedKey.column).plain)}`);
    }
    if (operation === "insert") return insert(bindings, delta, fields, values);

    const rows = rowSet(bindings, [...locators(delta), versions(delta), ...fields], true);
    const matching = `${rows} v where ${matchesUnchangedRow(table, "t", "v")}`;
    if (operation === "delete") return `delete from ${allRows(table)} t using ${matching}`;
    const assignments = written.map((name) => `${ident(name)} = ${values.get(name) ?? "default"}`);
    return `update ${allRows(table)} t set ${assignments.join(", ")} from ${matching}`;
  }

  /** A JSON array of the keys that another write of the statement has given its rows, in the preview's order. */
  #keysFrom({ origin, key }: GeneratedKey): string {
    const keySources = this.given.filter((delta) => delta.origin === origin);
    const lists = keySources.map((delta) => {
      const value = infix("identity", "->", identityColumns(delta.table).indexOf(key));
      const order = delta.operation === "insert" ? "" : 'order by "position"';
      return `(select ${value} as key from ${partName(this.#deltas.indexOf(delta))} ${order})`;
    });
    const skipped = raise(stateChanged("a row whose key is passed on was changed, or skipped by a trigger"));
    return `(select case when ${equal("pg_catalog.count(*)", countRows(keySources))} then pg_catalog.jsonb_agg(key)
      else pg_catalog.to_jsonb(${skipped}) end from (${lists.join(" union all ")}) given)`;
  }

  #returning(delta: AnyDelta, part: number): string {
    if (this.returning === "nothing") return "";
    const { table, operation, deferred } = delta;
    const [isNew, isGone] = [operation === "insert", operation === "delete"];
    const forReceipt = this.returning === "receipts";
    const passesKeys = this.given.some(({ generatedKeys }) => generatedKeys?.length);
    const keepsKnownKey = operation === "update" && table.key.length > 0 && deferred.length === 0;
    const identity = identityColumns(table).map((name) => `t.${ident(name)}`);
    const isAmongFirst = isNew ? "true" : infix("v.afpsql_n", "<=", MAX_RECEIPT_KEYS);
    const [noText, noJson] = ["null::pg_catalog.text", "null::pg_catalog.json"];
    const values: Record<(typeof RETURNED)[number], string> = {
      delta: String(part),
      position: isNew ? "null::bigint" : "v.afpsql_n",
      leaf: isNew || !forReceipt ? "t.tableoid::pg_catalog.text" : noText,
      ctid: forReceipt ? noText : "t.ctid::pg_catalog.text",
      digest: forReceipt && !isGone ? digestOf(table, "t") : noText,
      identity: !isGone && (passesKeys || (forReceipt && !keepsKnownKey)) ? cellArray(identity) : noJson,
      keyTexts: forReceipt ? `case when ${isAmongFirst} then ${jsonTexts(identity)} end` : noJson,
    };
    return `returning ${RETURNED.map((name) => `${values[name]} as ${ident(name)}`).join(", ")}`;
  }
}

function numbers({ rows }: AnyDelta, name: string, read: Reader): RowSetColumn {
  return { name, type: builtIn("int4"), cells: rows.map(read) };
}

/** `values` has the SQL for each column that doesn't take its default. */
function insert(
  bindings: Bindings,
  delta: AnyDelta,
  fields: readonly RowSetColumn[],
  values: Map<string, string>,
): string {
  const { table, rows, deferred } = delta;
  const skipped = numbers(delta, "afpsql_skipped", (row) => String(row.skipped ?? 0));
  const gaps = rows.some((row) => row.skipped)
    ? deferred.flatMap((name) => leaveGap(bindings, columnOf(table, name)))
    : [];
  const list = values.size > 0 ? `(${[...values.keys()].map(ident).join(", ")})` : "";
  return `insert into ${qualified(table)} as t ${list} overriding system value
    select ${[...values.values()].join(", ")} from ${rowSet(bindings, [skipped, ...fields])} v where ${allOf(gaps)}`;
}

/** A row that meets a conflict has drawn from the sequence too, so the rows after it get the ids that they would get. */
function leaveGap(bindings: Bindings, { sequence }: StoredColumn): string[] {
  if (!sequence) return [];
  const oid = `${bindings.text(sequence)}::pg_catalog.oid`;
  return [
    `(select pg_catalog.count(pg_catalog.nextval(${oid})) from pg_catalog.generate_series(1, v.afpsql_skipped)
      where pg_catalog.has_sequence_privilege(${oid}, 'usage')) is not null`,
  ];
}
