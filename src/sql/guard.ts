// The first layer of the read guard: what may not even be sent under a read permission.
import type { CopyStmt, ExplainStmt, Node } from "libpg-query";
import { Failure } from "../protocol/errors.ts";
import { advice, flag } from "../protocol/hint.ts";
import { whyUnsafe } from "./builtins.ts";
import { callsIn, type FunctionCall, settingOf } from "./calls.ts";
import { as, kindOf, type NodeKind, nodesOf, textOf } from "./parser.ts";
import { isPinnedSetting, isReadOnlySwitch, liftsReadOnly } from "./settings.ts";

/** Statements that only read, and those that PostgreSQL itself turns down in a read-only transaction, with 25006. */
const SENDABLE = new RegExp(
  `^(${[
    "Select|VariableShow|VariableSet|Explain|Prepare|Execute|Deallocate|DeclareCursor|Fetch|ClosePortal",
    "Insert|Update|Delete|Merge",
    "Create\\w*|Alter(?!System)\\w*|Drop\\w*|Comment|CompositeType|Define|Grant|GrantRole|ImportForeignSchema",
    "Index|ReassignOwned|RefreshMatView|Rename|Rule|SecLabel|Truncate|View",
  ].join("|")})Stmt$`,
);

const KIND_NAMES: Partial<Record<NodeKind, string>> = {
  VacuumStmt: "VACUUM or ANALYZE",
  CopyStmt: "COPY with a server file or program",
  ConstraintsSetStmt: "SET CONSTRAINTS",
  CheckPointStmt: "CHECKPOINT",
};

const CURSOR_WITH_HOLD = 0x20;

export function holdsCursor(statement: Node): boolean {
  return ((as("DeclareCursorStmt", statement)?.options ?? 0) & CURSOR_WITH_HOLD) !== 0;
}

/** A COPY to or from the client. */
export function clientCopy(statement: Node): CopyStmt | undefined {
  const copy = as("CopyStmt", statement);
  return copy?.filename === undefined && !copy?.is_program ? copy : undefined;
}

/** Why a read permission doesn't cover this statement, or undefined if it may go to the server. */
export function readRefusal(statement: Node, calls: readonly FunctionCall[] = callsIn(statement)): string | undefined {
  return kindRefusal(statement) ?? callRefusal(calls);
}

export function callRefusal(calls: readonly FunctionCall[]): string | undefined {
  for (const call of calls) {
    const why = call.name === "set_config" ? whyUnsafeSetting(call) : whyUnsafe(call.name, call.args.length);
    if (why) return `${call.name}() ${why}`;
  }
  return undefined;
}

export function writeRefused(reason: string, writePermission: string): Failure {
  return new Failure("write_refused", `refused under a read permission: ${reason}`, {
    hint: advice`If that is intended, add ${flag("permission", writePermission)}.`,
  });
}

function kindRefusal(statement: Node): string | undefined {
  const copy = clientCopy(statement);
  if (copy) return copy.is_from ? "COPY FROM is not a read" : undefined;
  const kind = kindOf(statement);
  if (!SENDABLE.test(kind)) {
    const name =
      KIND_NAMES[kind] ??
      kind
        .replace(/Stmt$/, "")
        .replace(/\B[A-Z]/g, " $&")
        .toUpperCase();
    return `${name} is not a read`;
  }
  if (holdsCursor(statement)) return "a cursor WITH HOLD runs its query at commit";
  const set = as("VariableSetStmt", statement);
  if (set && liftsReadOnly(set)) return "the statement would turn off read-only mode";
  const explain = as("ExplainStmt", statement);
  if (explain && analyzes(explain) && fillsRelation(explain)) return "EXPLAIN ANALYZE would create or fill a relation";
  return undefined;
}

function analyzes(explain: ExplainStmt): boolean {
  const option = explain.options?.map((node) => as("DefElem", node)).findLast((each) => each?.defname === "analyze");
  return option !== undefined && !/^(off|false)$/i.test(textOf(option.arg) ?? "");
}

/** EXPLAIN ANALYZE runs these without PostgreSQL's read-only check. */
function fillsRelation(explain: ExplainStmt): boolean {
  const fillers = ["CreateTableAsStmt", "RefreshMatViewStmt", "intoClause"];
  return [...nodesOf(explain)].some((node) => fillers.some((key) => key in node));
}

function whyUnsafeSetting(call: FunctionCall): string | undefined {
  if (call.args.length === 0) return undefined;
  const name = settingOf(call);
  if (name === undefined) return "must name its setting with a literal";
  return isPinnedSetting(name) || isReadOnlySwitch(name) ? `would change ${name}` : undefined;
}
