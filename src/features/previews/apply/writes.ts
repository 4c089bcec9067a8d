// The statement that writes a list of rows. Its text comes from quoted names only, and every value is a parameter.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import type { Operation } from "../../../protocol/effect.ts";
import {
  type AnyBatch,
  allRows,
  builtIn,
  countRows,
  digestOf,
  type Field,
  fieldsOf,
  type Handover,
  locateUnchanged,
  locators,
  newValue,
  type Reader,
  rowSet,
  versions,
} from "../batch.ts";
import { columnOf, identityOf, type StoredColumn } from "../catalog/table.ts";
import { ALL_ROWS } from "../derive/derivation.ts";
import { jsonTexts } from "../detail.ts";
import { stateChanged, trap } from "../refusals.ts";
import { allOf, type Bindings, bound, type Cell, cellArray, equal, ident, infix, qualified } from "../sql-text.ts";

export const MAX_RECEIPT_KEYS = 1000;

/** What to return of each row: nothing, where it is now, or all that a receipt needs of it. */
export type Returning = "nothing" | "places" | "receipts";

/** One row as it was written. */
export interface WrittenRow {
  readonly batch: AnyBatch;
  /** Its number in the batch, from 1. Null for a new row. */
  readonly position: number | null;
  /** The table that stores it, for places and for a new row. */
  readonly leaf: string | null;
  readonly ctid: string | null;
  readonly digest: Cell;
  /** The values of its table's identity columns, where the batch can't tell them. */
  readonly identity: readonly Cell[] | null;
  /** The JSON of those, for the first rows. */
  readonly keyTexts: readonly Cell[] | null;
}

/** Rows come as arrays, which take far less time to send and parse. */
const RETURNED = ["batch", "position", "leaf", "ctid", "digest", "identity", "keyTexts"] as const;

/** Keys are given up before they are taken. */
const ORDER: readonly Operation[] = ["delete", "update", "insert"];

const partName = (at: number): string => `afpsql_${at}`;

export class RowWrites {
  /** In the order in which they are written. */
  readonly #batches: readonly AnyBatch[];

  constructor(
    readonly given: readonly AnyBatch[],
    readonly returning: Returning,
  ) {
    this.#batches = given.toSorted((one, other) => ORDER.indexOf(one.operation) - ORDER.indexOf(other.operation));
  }

  /** One statement, so that foreign keys are checked at its end. */
  get statement(): Statement {
    const statement = bound((bindings) => {
      const parts = this.#batches.map((batch, at) => `${this.#write(bindings, batch)} ${this.#returning(batch, at)}`);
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
      return { batch: this.#batches[part] as AnyBatch, position, leaf, ctid, digest, identity, keyTexts };
    });
  }

  #write(bindings: Bindings, batch: AnyBatch): string {
    const { table, operation, written, deferred, handovers = [], columns } = batch;
    const given = written.filter((name) => !deferred.includes(name) && !columnOf(table, name).generated);
    const fields = [
      ...fieldsOf(batch, newValue, given, "afpsql_v"),
      ...handovers.map((_, at) => numbers(batch, `afpsql_h${at}`, ({ after }) => after[columns.length + at] ?? null)),
    ];
    const values = new Map(given.map((name, at) => [name, `v.afpsql_v${at}`]));
    for (const [at, handover] of handovers.entries()) {
      const key = infix(this.#keysFrom(handover), "->>", infix(`v.afpsql_h${at}`, "-", 1));
      values.set(handover.column, `${key}::${qualified(columnOf(table, handover.column).plain)}`);
    }
    if (operation === "insert") return insert(bindings, batch, fields, values);

    const rows = rowSet(bindings, [...locators(batch), versions(batch), ...fields], true);
    const matching = `${rows} v where ${locateUnchanged(table, "t", "v")}`;
    if (operation === "delete") return `delete from ${allRows(table)} t using ${matching}`;
    const assignments = written.map((name) => `${ident(name)} = ${values.get(name) ?? "default"}`);
    return `update ${allRows(table)} t set ${assignments.join(", ")} from ${matching}`;
  }

  /** A JSON array of the keys that another write of the statement has given its rows, in the preview's order. */
  #keysFrom({ origin, key }: Handover): string {
    const givers = this.given.filter((batch) => batch.origin === origin);
    const lists = givers.map((batch) => {
      const value = infix("identity", "->", identityOf(batch.table).indexOf(key));
      const order = batch.operation === "insert" ? "" : 'order by "position"';
      return `(select ${value} as key from ${partName(this.#batches.indexOf(batch))} ${order})`;
    });
    const skipped = trap(stateChanged("a row whose key is passed on was changed, or skipped by a trigger"));
    return `(select case when ${equal("pg_catalog.count(*)", countRows(givers))} then pg_catalog.jsonb_agg(key)
      else pg_catalog.to_jsonb(${skipped}) end from (${lists.join(" union all ")}) given)`;
  }

  #returning(batch: AnyBatch, part: number): string {
    if (this.returning === "nothing") return "";
    const { table, operation, deferred } = batch;
    const [isNew, isGone] = [operation === "insert", operation === "delete"];
    const forReceipt = this.returning === "receipts";
    const handsOver = this.given.some(({ handovers }) => handovers?.length);
    const keepsKnownKey = operation === "update" && table.key.length > 0 && deferred.length === 0;
    const identity = identityOf(table).map((name) => `t.${ident(name)}`);
    const isAmongFirst = isNew ? "true" : infix("v.afpsql_n", "<=", MAX_RECEIPT_KEYS);
    const [noText, noJson] = ["null::pg_catalog.text", "null::pg_catalog.json"];
    const values: Record<(typeof RETURNED)[number], string> = {
      batch: String(part),
      position: isNew ? "null::bigint" : "v.afpsql_n",
      leaf: isNew || !forReceipt ? "t.tableoid::pg_catalog.text" : noText,
      ctid: forReceipt ? noText : "t.ctid::pg_catalog.text",
      digest: forReceipt && !isGone ? digestOf(table, "t") : noText,
      identity: !isGone && (handsOver || (forReceipt && !keepsKnownKey)) ? cellArray(identity) : noJson,
      keyTexts: forReceipt ? `case when ${isAmongFirst} then ${jsonTexts(identity)} end` : noJson,
    };
    return `returning ${RETURNED.map((name) => `${values[name]} as ${ident(name)}`).join(", ")}`;
  }
}

function numbers({ rows }: AnyBatch, name: string, read: Reader): Field {
  return { name, type: builtIn("int4"), cells: rows.map(read) };
}

/** `values` has the SQL for each column that doesn't take its default. */
function insert(bindings: Bindings, batch: AnyBatch, fields: readonly Field[], values: Map<string, string>): string {
  const { table, rows, deferred } = batch;
  const skipped = numbers(batch, "afpsql_skipped", (row) => String(row.skipped ?? 0));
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
