// What a write in the WITH clause gives the rest of the statement.
import type { Node, ResTarget } from "libpg-query";
import { as, nodesOf } from "../../../../sql/parser.ts";
import { ident, qualified } from "../../../../sql/quote.ts";
import type { Change } from "../../changes/delta.ts";
import { groupedBy } from "../../grouped.ts";
import { equal } from "../../queries/sql-text.ts";
import { unsupported } from "../../refusals.ts";
import { columnNames, columnOf, type TableInfo } from "../../tables/table.ts";
import { columnsSetBy, triggersOf } from "../../tables/triggers.ts";
import { aliasOf, hasJoin, type WithItem, type WriteClause } from "../statement/writes.ts";
import type { Derivation, Draft } from "./derivation.ts";
import type { KeySource } from "./generated-keys.ts";
import { dottedNames, mentioned, readersOf } from "./mentions.ts";

const outputsOf = ({ fields }: WriteClause): ResTarget[] =>
  (fields.returningClause?.exprs ?? []).map((node) => as("ResTarget", node) as ResTarget);

/** The columns of other tables that the RETURNING of an UPDATE or a DELETE names. Its draft has them as afpsql_c0… */
export function joinedColumns(write: WriteClause): { from: string; column: string }[] {
  const nodes = [...nodesOf(outputsOf(write))];
  if (!hasJoin(write) || as("MergeStmt", write.node) || nodes.some((node) => as("SubLink", node))) return [];
  const columns = nodes.flatMap((node) => {
    const [from, column, ...more] = dottedNames(node) ?? [];
    return from && column && more.length === 0 && from !== aliasOf(write) && column !== "*" ? { from, column } : [];
  });
  return [...new Map(columns.map((each) => [JSON.stringify(each), each])).values()];
}

/**
 * The query for RETURNING of the write that was derived last, and the keys that it passes on. `deciding` is the part
 * of the statement that may read it.
 */
export function returned(
  derivation: Derivation,
  item: WithItem,
  write: WriteClause,
  deciding: object,
): { sql: string; keySources: KeySource[] } {
  const { origin } = derivation;
  const drafts = derivation.drafts.filter((draft) => draft.origin === origin && !draft.isProbe);
  const changes = drafts.flatMap(({ variants }) => variants);
  const { table } = changes[0] as Change;
  const triggers = changes.flatMap(({ operation, written, columns }) =>
    triggersOf(table, operation, [...written, ...columns]),
  );
  // It may change any column, or skip the row.
  const opaque = triggers.find(({ before, perRow, onlyStamps }) => before && perRow && !onlyStamps);
  const unknown = opaque
    ? columnNames(table.columns)
    : [...changes.flatMap(({ deferred }) => deferred), ...(as("DeleteStmt", write.node) ? [] : columnsSetBy(triggers))];
  const isDrawn = (column: string): boolean => unknown.includes(column) && !!columnOf(table, column).sequence;
  const canPassKey = as("InsertStmt", write.node) && !item.hasColumnList;
  const key = canPassKey ? table.key.map(({ column }) => column).find(isDrawn) : undefined;

  const keySources = outputsOf(write).flatMap(({ name, val }): KeySource[] => {
    const names = dottedNames(val) ?? [];
    if (hasJoin(write) && names.join() === "*")
      throw unsupported("RETURNING * over a join can't be previewed; name the table");
    const isStar = names.at(-1) === "*";
    const isKey = key !== undefined && (isStar || names.at(-1) === key);
    const passed = unknown.filter(
      (column) => !(isKey && column === key) && (!isStar || mayRead(deciding, item, column)),
    );
    const used = mentioned(val as Node, passed, aliasOf(write), false);
    if (used) {
      throw unsupported(`RETURNING passes on ${used}, which a default or a trigger may set; preview each write apart`);
    }
    return isKey ? [{ item: item.name, output: name ?? key, origin, key }] : [];
  });
  // The apply counts the rows whose keys it passes on, and would miss any other that is skipped.
  if (opaque && keySources.length === 0)
    throw unsupported(`the trigger ${opaque.name} may skip rows that RETURNING passes on`);
  return { sql: returningQuery(write, table, drafts, key), keySources };
}

/** Tells whether anything but the item itself could read one of its columns, by name or unnamed. */
function mayRead(deciding: object, item: WithItem, column: string): boolean {
  const aliases = readersOf(item.name, deciding).map((node) => as("RangeVar", node)?.alias);
  if (item.hasColumnList || aliases.some((alias) => alias?.colnames)) return true;
  const reaching = [column, "*", item.name, ...aliases.map((alias) => alias?.aliasname)];
  const own = new Set(nodesOf(item.write ?? {}));
  return [...nodesOf(deciding)].some((node) => {
    const join = as("JoinExpr", node);
    const names = [
      ...(dottedNames(node)?.slice(-1) ?? []),
      ...(join?.usingClause ?? []).map((name) => as("String", name)?.sval),
    ];
    return !own.has(node) && (join?.isNatural || join?.alias || names.some((name) => reaching.includes(name)));
  });
}

/** The column `key` is given as the row's number, counted in the order in which the plan lists the rows. */
function returningQuery(write: WriteClause, table: TableInfo, drafts: readonly Draft[], key?: string): string {
  const joined = joinedColumns(write).map((each, at) => ({ ...each, source: `afpsql_c${at}` }));
  const own = table.columns.map(({ name }) => ({ from: aliasOf(write), column: name, source: ident(name) }));
  const sources = [...own, ...joined].map(({ source }) => source).join(", ");
  const parts = drafts.flatMap(({ cte, variants }) =>
    variants.map((_, at) => `select ${sources} from ${cte} where ${equal("afpsql_variant", at)}`),
  );
  const rows = `select *, pg_catalog.row_number() over () as afpsql_n from (${parts.join(" union all ")}) afpsql_s`;
  const tables = [...groupedBy([...own, ...joined], ({ from }) => from)].map(([from, columns]) => {
    const outputs = columns.map(({ column, source }) => {
      const value = column === key ? `afpsql_n::${qualified(columnOf(table, key).plain)}` : source;
      return `afpsql_s.${value} as ${ident(column)}`;
    });
    return `(select ${outputs.join(", ")}) ${ident(from)}`;
  });
  return `select afpsql_r.* from (${rows}) afpsql_s, lateral (select ${write.returning} from ${tables.join(", ")}) afpsql_r`;
}
