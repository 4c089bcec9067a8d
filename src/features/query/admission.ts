// What must hold before a user's statement is sent.

import { type Context, writePermission } from "../../core/context.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Sequel } from "../../reach/lasting-settings.ts";
import type { Traits } from "../../sql/classify.ts";
import { writeRefused } from "../../sql/guard.ts";

export const STATELESS_HINT = "Each call runs in a transaction of its own, and leaves nothing behind.";

export function checkAccess(traits: Traits, context: Context): void {
  // SET and PREPARE would outlast the rollback, and a SET could undo the operator's role or limits.
  if (context.caller.stateless && (traits.kind === "VariableSetStmt" || traits.kind === "PrepareStmt")) {
    throw new Failure("invalid_request", "SET, RESET and PREPARE are not available", { hint: STATELESS_HINT });
  }
  const { access, trustedFunctions = [] } = context.guard;
  // Only the catalog can tell whether a name means a trusted function, so that is left to the look at what it reaches.
  if (access !== "read" || !traits.readRefusal || (traits.mayBeTrusted && trustedFunctions.length > 0)) return;
  throw writeRefused(traits.readRefusal, writePermission(context));
}

/** Whether a read is kept and not rolled back, since all that it does is change the session. */
export function keepsSessionState({ kind }: Traits, { session }: Context): boolean {
  return kind === "VariableSetStmt" || (session.transaction !== undefined && kind === "DeclareCursorStmt");
}

/** Undefined if nothing comes after a read that could notice what it sets. */
export function sequelOf({ session, caller, isFollowed }: Context, isScript: boolean): Sequel | undefined {
  // Through a server, a script is the way to give statements a setting.
  if (caller.stateless)
    return !isScript && (isFollowed || caller.frontEnd === "pipe" || caller.frontEnd === "library")
      ? "stateless"
      : undefined;
  if (session.isOneShot && !isFollowed) return undefined;
  return isScript ? "afterScript" : "afterStatement";
}

/**
 * The SQL to send. Behind a pooler, session state would pass to other clients: there a SET inside a transaction lasts
 * only as long as that transaction, and anything else of the kind is refused.
 */
export async function confined(sql: string, traits: Traits, context: Context, inTransaction: boolean): Promise<string> {
  if (!touchesSession(traits)) return sql;
  const { signal } = context.guard;
  if (!(await (await context.session.connection(signal)).backend.isShared(signal))) return sql;
  const local = inTransaction && (await (await import("../../sql/local-set.ts")).asLocalSet(sql));
  if (local) return local;
  throw leavesState();
}

/** It leaves state in the backend, or takes away state that may be other clients'. */
export function touchesSession({ leavesSessionState, kind }: Traits): boolean {
  return leavesSessionState === true || /^(Discard|Deallocate|Unlisten)Stmt$/.test(kind ?? "");
}

export function leavesState(): Failure {
  return new Failure(
    "invalid_request",
    "behind a pooler, this statement would change a session that other clients share",
    {
      hint: "Use SET inside a transaction or a SQL file, ON COMMIT DROP for temporary tables, or a direct connection.",
    },
  );
}
