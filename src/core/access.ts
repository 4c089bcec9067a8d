import type { Destination } from "../connect/target.ts";
import type { Session } from "../db/session.ts";
import type { Privacy } from "../privacy/privacy.ts";
import { Failure } from "../protocol/errors.ts";
import { advice, commandLine, firstOf, flag, onTransaction } from "../protocol/hint.ts";
import { type Access, isWritePermission, type Permission, permissionFor } from "../protocol/options.ts";
import { privacyRefused } from "../protocol/privacy-rules.ts";
import { type Command, wordsOf } from "./command.ts";
import { type Context, READ_ONLY_HINT, requireWrite } from "./context.ts";
import type { Request } from "./request.ts";

export const notAnAction = (command: Command): Failure =>
  new Failure("forbidden", `only named actions are offered here, and ${wordsOf(command)} is not one`, {
    hint: firstOf(advice`List them with ${commandLine("actions")}.`, "Use the tools that are listed."),
  });

export function requirePermission(command: Command, context: Context): void {
  if (context.destination.actions?.isOnly && !command.besideActions) throw notAnAction(command);
  if (command.permission === "required") requireWrite(context, wordsOf(command));
}

/** Throws unless the command keeps to privacy rules, and each rule matches something. */
export async function requirePrivacy(command: Command, context: Context, privacy: Privacy): Promise<void> {
  if (!command.underPrivacy) throw privacyRefused(`${wordsOf(command)} is not available under privacy rules`);
  await privacy.verifyRules(context);
}

/** A request's access: what it asks for, else its transaction's, else the front end's default. */
export function accessOf(
  { command, options }: Partial<Request>,
  fallback: Permission | undefined,
  session: Session,
  destination: Destination,
): Access {
  const { transaction } = session;
  const permission = options?.permission ?? (transaction ? undefined : fallback);
  if (!permission) return (command?.permission && transaction?.access) || "read";

  const { transport } = session.target;
  const access = isWritePermission(permission) ? "write" : "read";
  if (access === "write" && destination.ceiling === "read") {
    throw new Failure(
      "invalid_request",
      `the permission "${permission}" is not available: this connection is read-only`,
      { hint: READ_ONLY_HINT },
    );
  }
  if (permission !== permissionFor(transport, access)) {
    throw new Failure("invalid_request", `the permission "${permission}" does not match the ${transport} transport`, {
      hint: advice`Use ${flag("permission", permissionFor(transport, access))}.`,
    });
  }
  if (access === "write" && destination.policy && command?.permission && !command.underPolicy) {
    throw new Failure("policy_denied", "this profile has a policy, so it takes writes only through preview and apply", {
      hint: "Run preview with the statement, then apply the proposal.",
    });
  }
  if (access === "write" && transaction?.access === "read" && !transaction.lostBecause) {
    throw new Failure("invalid_request", "the open transaction is read-only", {
      hint: onTransaction(
        `Send rollback, then begin with the permission "${permission}".`,
        `Give transaction the option permission: "${permission}", without read_only.`,
      ),
    });
  }
  return command && !command.permission ? "read" : access;
}
