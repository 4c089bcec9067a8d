import type { Node } from "libpg-query";
import { whyUnsafe } from "../../sql/builtins.ts";
import { callsIn, type FunctionCall } from "../../sql/calls.ts";
import type { Traits } from "../../sql/classify.ts";
import { as, kindOf, type NodeKind } from "../../sql/parser.ts";
import { codeRunBy } from "../dry-run/code.ts";
import { nameOf, nodeFields, type ObjectName } from "../dry-run/names.ts";
import type { Knowledge } from "../dry-run/pending-changes.ts";
import { relationInConstant } from "../dry-run/references.ts";

const LASTING: Partial<Record<NodeKind, string>> = {
  VacuumStmt: "ANALYZE overwrites a table's row estimate for good, with a count of the rehearsal's rows",
  CheckPointStmt: "a checkpoint acts on the whole server",
  LoadStmt: "a loaded library stays in the session",
  PrepareStmt: "a prepared statement stays in the session",
  DeallocateStmt: "a prepared statement belongs to the session",
  CreateSubscriptionStmt: "a subscription acts on another server",
  AlterSubscriptionStmt: "a subscription acts on another server",
  DropSubscriptionStmt: "a subscription acts on another server",
};

/** A read permission refuses these, but a rollback undoes them or they change nothing. */
const UNDONE = /^(pg_notify|lo_(?!export)\w+|lowrite|pg_read_\w+|pg_stat_file|pg_ls_dir)$/;

/** These store the calls in them without running any. */
const ONLY_DEFINES = /^(Create(Function|Policy|Trig)?|AlterPolicy|View|Rule)Stmt$/;

const CALL = /(\w+)"?\s*\(/g;
const ANALYZES = /(^|[;']|\b(begin|then|else|loop))\s*analy[sz]e\b/im;

/** Why a rollback would not undo the statement, or undefined if it would. */
export function whyIrreversible(statement: Node, traits: Traits, knowledge: Knowledge): string | undefined {
  const kind = kindOf(statement);
  if (traits.standalone) return "it can't run inside a transaction";
  const copy = as("CopyStmt", statement);
  if (copy && !traits.copy && (copy.is_program || !copy.is_from)) return "COPY writes a file or runs a program";
  const analyzed = as("VacuumStmt", statement)?.rels?.map((node) => nameOf("relation", nodeFields(node).relation));
  if (analyzed?.every((table) => isFilesOwn(table, knowledge))) return undefined;

  const code = codeRunBy(statement, knowledge.inventory);
  const direct = ONLY_DEFINES.test(kind)
    ? []
    : callsIn(statement).filter((call) => !isFilesOwn(sequenceSetBy(call), knowledge));
  const reasons = [
    LASTING[ANALYZES.test(code) ? "VacuumStmt" : kind],
    ...direct.map(({ name, args }) => whyCallLasts(name, args.length)),
    ...[...code.matchAll(CALL)].map(([, name = ""]) => whyCallLasts(name.toLowerCase(), 0)),
  ];
  return reasons.find(Boolean);
}

/** Whether only the file itself makes a relation of this name, so that whatever is done to it goes at the rollback. */
function isFilesOwn(relation: ObjectName | undefined, { inventory, pending }: Knowledge): boolean {
  if (!relation || pending.suspects.has(relation.name) || pending.untracked.has("anything")) return false;
  const family = new Set(inventory.named(relation.name).filter(({ kind }) => kind === "relation"));
  for (const { children, owner } of family) for (const kin of [...children, owner]) if (kin) family.add(kin);
  return ![...family].some(({ isReal }) => isReal);
}

function sequenceSetBy({ name, args }: FunctionCall): ObjectName | undefined {
  if (name !== "setval") return undefined;
  const call = { FuncCall: { funcname: [{ String: { sval: name } }], args: [...args] } };
  return relationInConstant(call) ?? relationInConstant(args[0]);
}

function whyCallLasts(name: string, argumentCount: number): string | undefined {
  if (name === "setval") return "setval() moves a sequence for good, unlike ALTER SEQUENCE … RESTART";
  const why = UNDONE.test(name) ? undefined : whyUnsafe(name, argumentCount);
  return why && `${name}() ${why}`;
}
