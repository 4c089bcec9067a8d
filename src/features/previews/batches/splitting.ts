// What keeps a statement from being split: anything by which one batch could change the outcome of another.
import { rowsOf, type Statement, type TransactionScope } from "../../../db/statement.ts";
import { Failure, type FailureFields, SqlError } from "../../../protocol/errors.ts";
import { advice, flag } from "../../../protocol/hint.ts";
import { as, nodesOf } from "../../../sql/parser.ts";
import { ident } from "../../../sql/quote.ts";
import type { AnyDelta, Change } from "../changes/delta.ts";
import { cascadeTargets } from "../predict/cascades.ts";
import { knows } from "../predict/constraints/check.ts";
import { indexed } from "../predict/constraints/unique-conflicts.ts";
import { type Derivation, type Draft, oldName } from "../predict/derive/derivation.ts";
import type { WriteStatement } from "../predict/statement/writes.ts";
import { unionAll } from "../queries/builder.ts";
import { equal, infix, oidOf, shown } from "../queries/sql-text.ts";
import { readsOthers } from "../recheck/reads.ts";
import type { Catalog } from "../tables/catalog.ts";
import { type Index, type MemberTable, overlaps } from "../tables/table.ts";

/** The batches are at fault, rather than the reading that any preview does. Its kind is no part of the frame. */
class Unsplittable extends Failure {
  override with(fields: FailureFields): Unsplittable {
    return new Unsplittable(this.code, this.message, { ...this.fields, ...fields });
  }
}

export const cannotSplit = (reason: string): Failure =>
  new Unsplittable("unsupported_statement", `the statement can't be split into batches: ${reason}`, {
    hint: advice`Nothing was written. Reword it, or preview it without ${flag("in_batches")}.`,
  });

/** For a caller who may rehearse: without batches, a run would stand in for the reading that was refused. */
export function blamingBatches(error: unknown): unknown {
  if (!(error instanceof Failure && error.code === "unsupported_statement") || error instanceof Unsplittable)
    return error;
  return error.with({
    hint: advice`Nothing was written. Batches are worked out by reading, even in a rehearsal. To preview it from a run, leave out ${flag("in_batches")}.`,
  });
}

export function refuseForm({ writes, main }: WriteStatement): void {
  if (writes.length > 1 || !main) throw cannotSplit("it writes in a WITH clause");
  if (as("MergeStmt", main.node) || as("InsertStmt", main.node)?.onConflictClause) {
    throw cannotSplit("MERGE and ON CONFLICT choose each row's operation by the rows that earlier batches would write");
  }
}

export function refuseDependence(statement: WriteStatement, changes: readonly Change[], catalog: Catalog): void {
  const { table, operation } = changes[0] as Change;
  const rule = table.rules.find((each) => each.operation === operation);
  if (rule) throw cannotSplit(`the rule ${rule.name} on ${shown(table)} rewrites it as a whole`);
  if (operation === "insert" && readsOthers(statement, changes, catalog.routines)) {
    throw cannotSplit("a new row has no key by which to check, batch by batch, the rows that it was made from");
  }
  // A read through a view or a function goes unnoticed here. Each batch's recheck then skips the rows that it affects.
  const names = [table, ...(table.root ? [table.root] : [])];
  const isRead = [...nodesOf(statement.node)].some((each) => {
    const relation = as("RangeVar", each);
    return names.some(({ schema, name }) => relation?.relname === name && (relation.schemaname ?? schema) === schema);
  });
  if (isRead) throw cannotSplit(`it reads other rows of ${shown(table)}, which earlier batches would have changed`);
}

/** A foreign key that fails within one batch may hold for the statement, if other batches change the rows in its way. */
export function ofBatchCheck(error: unknown, change: Change): unknown {
  if (!(error instanceof SqlError && ["23503", "23001"].includes(error.fields.sqlstate))) return error;
  const { table } = change;
  const refersToItself = table.foreignKeys.some(
    ({ name, child, parent }) => name === error.fields.constraint && child.oid === parent.oid,
  );
  const { message, sqlstate, detail } = error.fields;
  if (!refersToItself && cascadeTargets([change]).length === 0) return error;
  return cannotSplit(`a batch would fail on its own: ${message}`).with({ sqlstate, detail });
}

/** The stored rows that earlier batches change, as one bit each. */
export class RowsTaken {
  readonly #pages = new Map<string, bigint>();

  /** Gives a delta with a row that an earlier call took, if there is one. */
  take(deltas: readonly AnyDelta[]): AnyDelta | undefined {
    const places = deltas.flatMap((delta) =>
      delta.rows.flatMap(({ leaf, ctid }) => {
        const [block, offset] = ctid?.slice(1, -1).split(",") ?? [];
        return offset ? { delta, page: `${leaf} ${block}`, bit: 1n << BigInt(offset) } : [];
      }),
    );
    const again = places.find(({ page, bit }) => (this.#pages.get(page) ?? 0n) & bit);
    for (const { page, bit } of places) this.#pages.set(page, (this.#pages.get(page) ?? 0n) | bit);
    return again?.delta;
  }
}

/** A batch's own check sees the stored rows and its own. This one holds all the statement's rows against each other. */
export async function refuseSharedKeys(
  tx: TransactionScope,
  derivation: Derivation,
  bound: Omit<Statement, "sql">,
): Promise<void> {
  const draft = derivation.drafts[0] as Draft;
  const { table, operation, columns } = draft.variants[0] as Change;
  const isEntered = (index: Index): boolean =>
    overlaps(columns, [...index.columns, ...table.partitionColumns]) &&
    draft.variants.every((change) => knows(change, index.columns));
  const indexes = table.members
    .filter(({ kind }) => kind !== "p")
    .flatMap((member) => member.indexes.filter(isEntered).map((index) => ({ member, index })));
  if (operation === "delete" || indexes.length === 0) return;
  const exclusion = indexes.find(({ index }) => index.exclusion);
  if (exclusion) throw cannotSplit(`the exclusion constraint ${exclusion.index.name} can't be checked across them`);

  const queries = indexes.map(({ member, index }, at) => sharedKey(draft, member, index, at));
  const sql = derivation.around(`select * from (with afpsql_numbered as materialized
    (select pg_catalog.row_number() over () as afpsql_n, * from ${draft.cte}) ${unionAll(queries)}) afpsql_s limit 1`);
  const [reply] = await tx.send([{ ...bound, sql, bindsNullElements: true }]);
  const [shared] = rowsOf<{ index: number; twice: boolean }>(reply);
  const { member, index } = indexes[shared?.index ?? -1] ?? {};
  if (!member || !index) return;
  if (!shared?.twice) throw cannotSplit(`rows take over each other's values in the unique index ${index.name}`);
  const message = `duplicate key value violates unique constraint "${index.name}"`;
  throw new SqlError({ sqlstate: "23505", message, schema: member.schema, table: member.name, constraint: index.name });
}

/** Gives a row if two of the statement's rows hold one key, before or after. */
function sharedKey({ variants }: Draft, member: MemberTable, index: Index, number: number): string {
  const { table, operation } = variants[0] as Change;
  const entries = (isNew: boolean): string => {
    const values = index.columns.map((name) => `${isNew ? ident(name) : oldName(table, name)} as ${ident(name)}`);
    const isStoredHere = equal(isNew ? "afpsql_into" : "afpsql_leaf", oidOf(member.oid));
    const source = `(select ${["afpsql_n", ...values].join(", ")} from afpsql_numbered where ${isStoredHere})`;
    return indexed(index, `afpsql_n, ${isNew} as is_new`, `${source} ${ident(member.name)}`);
  };
  const terms = index.terms.map((_, at) => `afpsql_t${at}`).join(", ");
  return `(select ${number} as index, ${infix("pg_catalog.count(*) filter (where is_new)", ">", 1)} as twice
    from (${unionAll([entries(true), ...(operation === "update" ? [entries(false)] : [])])}) afpsql_entries
    where ${index.nullsNotDistinct ? "true" : equal(`pg_catalog.num_nulls(${terms})`, 0)}
    group by ${terms} having ${infix("pg_catalog.min(afpsql_n)", "<", "pg_catalog.max(afpsql_n)")} order by 2 desc limit 1)`;
}
