import type { Boundary } from "../../db/steps.ts";
import type { Traits } from "../../sql/classify.ts";

export const WRAPPABLE: Boundary = { opens: "keeps", autocommit: "wrappable" };

/** These fail, warn or commit differently inside a transaction block. */
const MINDS_A_BLOCK =
  /^(Call|Lock|DeclareCursor|VariableSet|ConstraintsSet|Vacuum|Reindex|Cluster|\w+Subscription)Stmt$/;
const MAY_COMMIT = /\b(commit|rollback|call)\b/i;

/** What one of a script's statements does to the transaction. */
export function boundaryOf(sql: string, { control, kind, standalone }: Traits): Boundary {
  if (!control) {
    const isBare = standalone || MINDS_A_BLOCK.test(kind ?? "") || (kind === "DoStmt" && MAY_COMMIT.test(sql));
    return isBare ? { opens: "keeps", autocommit: "bare" } : WRAPPABLE;
  }
  if (control.chain) return {};
  if (control.kind === "TRANS_STMT_BEGIN" || control.kind === "TRANS_STMT_START") return { opens: "keeps" };
  if (control.kind === "TRANS_STMT_COMMIT" || control.kind === "TRANS_STMT_PREPARE") return { ends: "commit" };
  return control.kind === "TRANS_STMT_ROLLBACK" ? { ends: "rollback" } : {};
}
