// Restates a whole statement as one read.
import type { InsertStmt } from "libpg-query";
import type { Statement, TransactionScope } from "../../../../db/statement.ts";
import { as } from "../../../../sql/parser.ts";
import { ident, qualified } from "../../../../sql/quote.ts";
import { unsupported } from "../../refusals.ts";
import type { TableInfo } from "../../tables/table.ts";
import { assignmentsOf } from "../statement/clauses.ts";
import { cut, sourceText, startingAt, type TokenTrees } from "../statement/token-trees.ts";
import { aliasOf, type WriteClause, type WriteStatement } from "../statement/writes.ts";
import { arbitersOf } from "./arbiters.ts";
import { decidingDefaults, deriveConflict } from "./conflicts.ts";
import type { Derivation } from "./derivation.ts";
import { deriveDelete, deriveUpdate, type Match, setClause } from "./existing.ts";
import { type KeyTargets, traceKey } from "./generated-keys.ts";
import { fromQuery, fromValues, insertionOf, insertParts, insertWidth, valueLists } from "./inserted.ts";
import { readersOf } from "./mentions.ts";
import { deriveMerge } from "./merge.ts";
import { joinedColumns, returned } from "./returning.ts";

interface Setting {
  readonly tx: TransactionScope;
  readonly derivation: Derivation;
  readonly paramTypes: Statement["paramTypes"];
  readonly keyTargets: KeyTargets;
}

/** Fills `derivation`. `tables` has the table of each of the statement's writes. */
export async function derive(
  tx: TransactionScope,
  derivation: Derivation,
  statement: WriteStatement,
  tables: readonly TableInfo[],
  paramTypes: Statement["paramTypes"],
): Promise<void> {
  const keyTargets: KeyTargets = new Map();
  // A closing SELECT decides nothing.
  const deciding = statement.main ? statement.node : (as("SelectStmt", statement.node)?.withClause ?? {});
  const add = (write: WriteClause, wantsWholeRows: boolean): Promise<void> => {
    derivation.wantsWholeRows = wantsWholeRows;
    derivation.origin = statement.writes.indexOf(write);
    return deriveWrite({ tx, derivation, paramTypes, keyTargets }, write, tables[derivation.origin] as TableInfo);
  };
  for (const item of statement.items) {
    if (!item.write) derivation.include(item.text);
    else {
      await add(item.write, readersOf(item.name, deciding).length > 0);
      if (!derivation.wantsWholeRows) continue;
      const { sql, keySources } = returned(derivation, item, item.write, deciding);
      for (const keySource of keySources) traceKey(keySource, statement, deciding, keyTargets);
      derivation.include(`${item.text} as (${sql})`);
    }
  }
  if (statement.main) await add(statement.main, false);
  if (derivation.drafts.length === 0) throw unsupported("the statement has no clause that writes");
}

async function deriveWrite(setting: Setting, write: WriteClause, table: TableInfo): Promise<void> {
  const { derivation } = setting;
  const { node, relation, pieces } = write;
  const insert = as("InsertStmt", node);
  if (insert) return deriveInsert(setting, write, table, insert);

  const alias = ident(aliasOf(write));
  // The catalog's name can't be taken for an item of the WITH clause. Without an alias, schema.table.column still works.
  const clauses = `${relation.inh ? "" : "only "}${qualified(table)}${relation.alias ? ` ${alias}` : ""}`;
  const merge = as("MergeStmt", node);
  if (merge) return deriveMerge(derivation, { table, alias, clauses }, merge, pieces);

  const update = as("UpdateStmt", node);
  if (as("CurrentOfExpr", (update ?? as("DeleteStmt", node))?.whereClause)) {
    throw unsupported("WHERE CURRENT OF depends on a cursor, which a preview doesn't have");
  }
  const [head, condition] = cut(pieces, "where");
  const [list, others] = cut(head, update ? "from" : "using");
  const part = (prefix: string, run?: TokenTrees): string => (run ? `${prefix}${sourceText(run)}` : "");
  const match: Match = {
    table,
    alias,
    clauses: `${clauses}${part(", ", others)}${part(" where ", condition)}`,
    mayRepeat: others !== undefined,
    carried: derivation.wantsWholeRows
      ? joinedColumns(write).map(({ from, column }) => `${ident(from)}.${ident(column)}`)
      : [],
  };
  if (!update) return deriveDelete(derivation, match);
  const targets = update.targetList ?? [];
  const assignments = assignmentsOf(targets, startingAt(list, as("ResTarget", targets[0])?.location));
  const generatedKeys = [...(setting.keyTargets.get(node) ?? [])].map(([at, { origin, key }]) => ({
    column: as("ResTarget", targets[at])?.name as string,
    origin,
    key,
  }));
  deriveUpdate(derivation, match, setClause(derivation, table, assignments, generatedKeys), generatedKeys);
}

async function deriveInsert(setting: Setting, write: WriteClause, table: TableInfo, insert: InsertStmt): Promise<void> {
  const { tx, derivation, paramTypes, keyTargets } = setting;
  const { source, conflict } = insertParts(write);
  const clause = insert.onConflictClause;
  const alias = ident(aliasOf(write));
  const lists = valueLists(insert, source);
  const width = insertWidth(insert);
  const arbiters = clause && conflict && arbitersOf(table, alias, clause, conflict);
  const describe = {
    sql: derivation.around(`select * from (${sourceText(source)}) afpsql_q`),
    paramTypes,
    describeOnly: true,
  };
  const lookups = [...(arbiters?.statements ?? []), ...(lists || width !== undefined ? [] : [describe])];
  const known = lookups.length > 0 ? derivation.repeats?.answers[derivation.answers.length] : [];
  const replies = known ?? (await tx.send(lookups));
  derivation.answers.push(replies);

  const onConflict = clause &&
    conflict &&
    arbiters && { table, alias, clause, pieces: conflict, arbiters: arbiters.answer(replies) };
  const insertion = {
    ...insertionOf(derivation, table, insert.cols, insert.override),
    keySources: keyTargets.get(write.node),
    estimated: onConflict && decidingDefaults(onConflict),
  };
  const proposed = lists
    ? fromValues(insertion, lists)
    : fromQuery(insertion, insert, source, width ?? replies.at(-1)?.columns?.length ?? 0);
  if (onConflict) deriveConflict(derivation, proposed, onConflict);
  else derivation.add(proposed.sql, proposed.variants);
}
