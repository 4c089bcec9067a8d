// Keys that a WITH item draws from a sequence and hands to another write, as when a parent and its children are inserted
// together. No read can know them, so each row's number stands in, and the apply exchanges it for the key.
import type { Node, SelectStmt } from "libpg-query";
import { as, nodesOf } from "../../../../sql/parser.ts";
import type { GeneratedKey } from "../../changes/delta.ts";
import { unsupported } from "../../refusals.ts";
import { isStar } from "../statement/clauses.ts";
import type { WriteStatement } from "../statement/writes.ts";
import { dottedNames, mentioned, readersOf } from "./mentions.ts";

/** A WITH item that returns such a key under the name `output`. */
export interface KeySource extends Omit<GeneratedKey, "column"> {
  readonly item: string;
  readonly output: string;
}

/** For each write, the source of each place in its list of values that takes a key. */
export type KeyTargets = Map<Node, Map<number, KeySource>>;

/** Records where the key goes. Throws if the statement does anything with it but copy it into a column. */
export function traceKey(
  keySource: KeySource,
  statement: WriteStatement,
  deciding: object,
  keyTargets: KeyTargets,
): void {
  let traced = 0;
  for (const { node } of statement.recursive ? [] : statement.writes) {
    const source = valuesOf(node);
    if (!source || !keepsRows(source)) continue;
    const copies = copiesIn(source, keySource);
    const rows = source.valuesLists?.map((list) => as("List", list)?.items ?? []) ?? [outputsOf(source)];
    const subqueries = rows.flat().flatMap((value) => subqueryOf(value) ?? []);
    const isCopy = (value: Node): boolean => {
      const subquery = subqueryOf(value);
      return subquery ? !!copiesIn(subquery, keySource)?.length : !!copies?.includes(value);
    };
    const places = [...new Set(rows.flatMap((row) => row.flatMap((value, at) => (isCopy(value) ? at : []))))];
    if (
      rows.some(
        (row) => row.slice(0, Math.max(0, ...places)).some(isStar) || !places.every((at) => isCopy(row[at] as Node)),
      )
    )
      continue;
    traced += [source, ...subqueries].filter((select) => copiesIn(select, keySource)).length;
    keyTargets.set(node, new Map([...(keyTargets.get(node) ?? []), ...places.map((at) => [at, keySource] as const)]));
  }
  if (traced < readersOf(keySource.item, deciding).length) {
    throw unsupported(
      `RETURNING passes on ${keySource.key}, which comes from a sequence, so a plain INSERT or UPDATE can only copy it as it is`,
    );
  }
}

/** The query that gives a plain write its values. */
function valuesOf(write: Node): SelectStmt | undefined {
  const insert = as("InsertStmt", write);
  if (insert) return insert.onConflictClause ? undefined : as("SelectStmt", insert.selectStmt);
  const { targetList, fromClause, whereClause } = as("UpdateStmt", write) ?? {};
  const setsPart = targetList?.some((target) => as("ResTarget", target)?.indirection);
  return targetList && !setsPart ? { targetList, fromClause, whereClause } : undefined;
}

const outputsOf = ({ targetList = [] }: SelectStmt): Node[] =>
  targetList.map((target) => as("ResTarget", target)?.val as Node);

function subqueryOf(value: Node): SelectStmt | undefined {
  const link = as("SubLink", value);
  return link?.subLinkType === "EXPR_SUBLINK" ? as("SelectStmt", link.subselect) : undefined;
}

/** No clause can pick or merge rows by an output's value. */
const keepsRows = (select: SelectStmt): boolean =>
  !(select.distinctClause || select.groupClause || select.withClause) &&
  !(select.sortClause && (select.limitCount || select.limitOffset));

/** The tables of a FROM clause, less those whose join compares columns without a mention that we could see. */
function tablesIn(from: readonly (Node | undefined)[], output: string): Node[] {
  return from.flatMap((node) => {
    const join = as("JoinExpr", node);
    if (!join) return node ?? [];
    const isOpaque =
      join.isNatural || join.alias || join.usingClause?.some((name) => as("String", name)?.sval === output);
    return isOpaque ? [] : tablesIn([join.larg, join.rarg], output);
  });
}

/** The outputs that are the key, if the query has the source in its own FROM and uses the key for nothing else. */
function copiesIn(select: SelectStmt, { item, output }: KeySource): Node[] | undefined {
  const table = as(
    "RangeVar",
    readersOf(item, select).find((node) => tablesIn(select.fromClause ?? [], output).includes(node)),
  );
  if (!table || table.alias?.colnames || !keepsRows(select)) return undefined;
  const row = table.alias?.aliasname ?? item;
  const mentions = (node: Node): boolean => {
    const names = dottedNames(node);
    return names !== undefined && mentioned(node, [output], row, names.length > 1) !== undefined;
  };
  const copies = outputsOf(select).filter((value) => mentions(value) && dottedNames(value)?.at(-1) === output);
  return [...nodesOf(select)].filter(mentions).length === copies.length ? copies : undefined;
}
