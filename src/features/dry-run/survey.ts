import type { Node } from "libpg-query";
import { asKnownError, type Failure, type SqlError } from "../../protocol/errors.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import { opensLargeObject, parseOne, type Traits, traitsOf } from "../../sql/classify.ts";
import { transactionsOf } from "../../sql/files/script.ts";
import { piecesIn, type ScriptStatement } from "../../sql/files/statements.ts";
import { as } from "../../sql/parser.ts";
import { namesToLookUp } from "./code.ts";
import type { FollowedKeys } from "./impact/load.ts";
import { tablesEmptiedBy } from "./impact/row-removal.ts";
import { isAboutRows, isIncidental } from "./impact/rules.ts";
import { commandsOf, creationOf } from "./subjects.ts";

type Text = Pick<SqlFile, "text">;

/** What must be known of all the statements before the first is checked. It keeps no trees, which might not fit in memory. */
export class Survey {
  readonly names = new Set<string>();
  readonly followedKeys: FollowedKeys = { all: false, cascading: false };
  /** For each name, the last statement that gives it to something. A column's is `table.column`. */
  readonly lastGiven = new Map<string, number>();
  /** Why a run would not take a file. */
  readonly refusals = new Map<Text, Failure | SqlError>();
  /** The statements that a run would have inside a transaction block, numbered as in `lastGiven`. */
  readonly inTransaction = new Set<number>();
  statements = 0;
  /** Some statement has an impact to foretell. */
  isMigration = false;
  #order = 0;

  static async ofFiles(files: readonly Text[], autocommit = false): Promise<Survey> {
    const survey = new Survey();
    for (const file of files) await survey.#read(file, autocommit);
    return survey;
  }

  add(statement: Node | undefined): this {
    this.#order++;
    if (!statement || "TransactionStmt" in statement) return this;
    this.statements++;
    for (const name of namesToLookUp(statement)) this.names.add(name);
    for (const name of namesGivenBy(statement)) if (name) this.lastGiven.set(name, this.#order);
    const deletesAll = tablesEmptiedBy(statement).length > 0;
    this.followedKeys.cascading ||= deletesAll;
    this.followedKeys.all ||= as("TruncateStmt", statement)?.behavior === "DROP_CASCADE";
    this.isMigration ||= deletesAll || !(isAboutRows(statement) || isIncidental(statement));
    return this;
  }

  async #read(file: Text, autocommit: boolean): Promise<void> {
    const outline: ScriptStatement[] = [];
    const before = this.#order;
    let isWhole = true;
    for (const piece of piecesIn(file.text)) {
      const statement = piece instanceof Error ? undefined : await parseOne(piece.sql).catch(() => undefined);
      this.add(statement);
      if (piece instanceof Error) isWhole = false;
      else
        outline.push({
          sql: "",
          statement: piece.statement,
          line: piece.line,
          column: piece.column,
          traits: transactionTraits(statement),
        });
    }
    try {
      for (const { body, begin } of isWhole && outline.length > 0 ? transactionsOf(outline, autocommit) : [])
        if (begin || body.length > 1) for (const { statement } of body) this.inTransaction.add(before + statement);
    } catch (error) {
      this.refusals.set(file, asKnownError(error));
    }
  }
}

const ORDINARY: Traits = {};

function transactionTraits(statement: Node | undefined): Traits {
  if (statement && opensLargeObject(statement)) return { opensLargeObject: true };
  // These may be refused for other reasons, which the check itself reports.
  if (!statement || isAboutRows(statement) || "VariableSetStmt" in statement) return ORDINARY;
  const { control, standalone } = traitsOf(statement);
  return { control, standalone };
}

function namesGivenBy(statement: Node): (string | undefined)[] {
  const { relation, subname, newname } = as("RenameStmt", statement) ?? {};
  const table = as("AlterTableStmt", statement)?.relation?.relname;
  const added = commandsOf(statement).map(({ def }) => as("ColumnDef", def)?.colname);
  return [
    creationOf(statement)?.name,
    relation && subname ? `${relation.relname}.${newname}` : newname,
    ...added.map((column) => column && `${table}.${column}`),
  ];
}
