import type { Node, RawStmt, TransactionStmt } from "libpg-query";
import { Failure } from "../protocol/errors.ts";
import { advice, flag, sentences, shellOnly } from "../protocol/hint.ts";
import { MAX_STATEMENT_BYTES, tooLarge } from "../protocol/limits.ts";
import { assignsXid, hasNotableName, isSessionLock } from "./builtins.ts";
import { callsIn, type FunctionCall } from "./calls.ts";
import { clientCopy, holdsCursor, readRefusal } from "./guard.ts";
import { as, kindOf, loadParser, type NodeKind, nodesOf, textOf } from "./parser.ts";
import { breaksPin, isTrue, modeOf } from "./settings.ts";
import { checkOperatorRuns } from "./split.ts";

/** What running a statement needs to know of it. */
export interface Traits {
  /** Absent for a plain query or row write, which is not parsed here. */
  readonly kind?: NodeKind;
  /** Set for BEGIN, COMMIT, SAVEPOINT and the like. */
  readonly control?: TransactionStmt;
  /** It is SET TRANSACTION. */
  readonly setsTransaction?: boolean;
  /** Certain only where true: a plain row write without RETURNING. */
  readonly returnsNoRows?: boolean;
  readonly setsTimeout?: boolean;
  readonly readRefusal?: string;
  /** The refusal is for a function's name, which may be that of one that a profile trusts. */
  readonly mayBeTrusted?: boolean;
  /** PostgreSQL won't run it inside a transaction block. */
  readonly standalone?: boolean;
  /** It leaves something in the backend that outlives its transaction. */
  readonly leavesSessionState?: boolean;
  readonly assignsXid?: boolean;
  /** It is `select lo_open(…)`. */
  readonly opensLargeObject?: boolean;
  /** Set for a COPY to or from the client. */
  readonly copy?: { readonly direction: "in" | "out"; readonly isBinary: boolean };
}

const PLAIN_START = /^\s*(select|with|values|table|show|insert|update|delete|merge)\b/i;
const ROW_WRITE = /^\s*(insert|update|delete|merge)/i;
const NEEDS_PARSER = /;\s*\S|u&|temp(orary)?\b|lo_open/i;

/**
 * Saves loading the parser. A call must spell out its function's name, unless it uses U& escapes, so text without a
 * notable name has no traits.
 */
function isPlain(sql: string): boolean {
  return PLAIN_START.test(sql) && !NEEDS_PARSER.test(sql) && !hasNotableName(sql);
}

/** Throws for text that is not exactly one statement, and for what no permission allows. */
export async function classify(sql: string): Promise<Traits> {
  checkText(sql);
  return isPlain(sql)
    ? { returnsNoRows: ROW_WRITE.test(sql) && !/returning/i.test(sql) }
    : traitsOf(await parseOne(sql));
}

export async function parseOne(sql: string): Promise<Node> {
  checkText(sql);
  const parser = await loadParser();
  let statements: RawStmt[];
  try {
    statements = parser.parse(sql);
  } catch (error) {
    throw (await import("./foreign-syntax.ts")).withSyntaxHint(error, sql);
  }
  const [first] = statements;
  if (!first?.stmt) throw new Failure("invalid_request", "the SQL holds no statement");
  if (statements.length > 1) {
    throw new Failure("invalid_request", `expected exactly one statement, found ${statements.length}`, {
      hint: sentences(
        "Send one at a time.",
        advice`Run several with ${flag("sql_file")}, or in pipe mode between begin and commit requests.`,
      ),
    });
  }
  return first.stmt;
}

function checkText(sql: string): void {
  if (Buffer.byteLength(sql) > MAX_STATEMENT_BYTES) throw tooLarge("the statement", MAX_STATEMENT_BYTES);
  if (sql.includes("\0")) throw new Failure("invalid_request", "the SQL holds a NUL character");
  if (!sql.isWellFormed()) throw new Failure("invalid_request", "the SQL holds an unpaired UTF-16 surrogate");
  checkOperatorRuns(sql);
}

export function traitsOf(statement: Node): Traits {
  const set = as("VariableSetStmt", statement);
  if (set && breaksPin(set)) {
    throw new Failure("invalid_request", `${set.name} cannot be changed`, {
      hint: "afpsql always uses client_encoding = UTF8 and standard_conforming_strings = on.",
    });
  }
  const calls = callsIn(statement);
  const setsTransaction = set?.kind === "VAR_SET_MULTI" && set.name?.startsWith("TRANSACTION");
  const refusal = readRefusal(statement, calls);
  return {
    kind: kindOf(statement),
    control: as("TransactionStmt", statement),
    setsTransaction,
    setsTimeout: set?.name?.toLowerCase() === "statement_timeout",
    readRefusal: refusal,
    mayBeTrusted:
      refusal !== undefined &&
      !readRefusal(
        statement,
        calls.filter(({ name }) => name === "set_config"),
      ),
    standalone: isStandalone(statement),
    leavesSessionState: set ? !set.is_local && !setsTransaction : leavesSessionState(statement, calls),
    assignsXid: calls.some((call) => assignsXid(call.name)),
    opensLargeObject: opensLargeObject(statement),
    copy: copyOf(statement),
  };
}

export function opensLargeObject(statement: Node): boolean {
  const target = as("ResTarget", as("SelectStmt", statement)?.targetList?.[0]);
  return as("String", as("FuncCall", target?.val)?.funcname?.at(-1))?.sval === "lo_open";
}

function copyOf(statement: Node): Traits["copy"] {
  const copy = clientCopy(statement);
  return (
    copy && { direction: copy.is_from ? "in" : "out", isBinary: modeOf(copy.options ?? [], "format") === "binary" }
  );
}

const ALWAYS_STANDALONE: readonly NodeKind[] = [
  "CreatedbStmt",
  "DropdbStmt",
  "CreateTableSpaceStmt",
  "DropTableSpaceStmt",
  "AlterSystemStmt",
];

function isStandalone(statement: Node): boolean {
  const has = (options: readonly Node[] | undefined, name: string): boolean =>
    options?.some((option) => as("DefElem", option)?.defname === name) ?? false;
  const reindex = as("ReindexStmt", statement);
  if (reindex) return !reindex.relation || has(reindex.params, "concurrently");
  const cluster = as("ClusterStmt", statement);
  if (cluster) return !cluster.relation;
  return Boolean(
    ALWAYS_STANDALONE.includes(kindOf(statement)) ||
      as("VacuumStmt", statement)?.is_vacuumcmd ||
      as("IndexStmt", statement)?.concurrent ||
      as("DropStmt", statement)?.concurrent ||
      as("DiscardStmt", statement)?.target === "DISCARD_ALL" ||
      has(as("AlterDatabaseStmt", statement)?.options, "tablespace") ||
      as("AlterTableStmt", statement)?.cmds?.some(
        (cmd) => as("PartitionCmd", as("AlterTableCmd", cmd)?.def)?.concurrent,
      ),
  );
}

const SESSION_KINDS: readonly NodeKind[] = ["PrepareStmt", "ListenStmt", "LoadStmt"];

function leavesSessionState(statement: Node, calls: readonly FunctionCall[]): boolean {
  const lasts = (call: FunctionCall): boolean =>
    isSessionLock(call.name) || (call.name === "set_config" && !isTrue(textOf(call.args[2])));
  return (
    SESSION_KINDS.includes(kindOf(statement)) || holdsCursor(statement) || calls.some(lasts) || makesTemp(statement)
  );
}

function makesTemp(statement: Node): boolean {
  const parts = [...nodesOf(statement)] as Record<string, unknown>[];
  const isTemp = parts.some((part) => part.relpersistence === "t" || part.schemaname === "pg_temp");
  return isTemp && !parts.some((part) => (part.oncommit ?? part.onCommit) === "ONCOMMIT_DROP");
}

/** Transaction control that arrives as one statement of SQL. */
export function refuseControl(traits: Traits): void {
  if (!traits.control && !traits.setsTransaction) return;
  throw new Failure("invalid_request", "transaction control cannot be sent as SQL", {
    hint: sentences(
      "Each statement gets a transaction of its own.",
      shellOnly("In pipe mode use the begin, commit and rollback requests."),
      advice`A ${flag("sql_file")} runs in one transaction.`,
    ),
  });
}
