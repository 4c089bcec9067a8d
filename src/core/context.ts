import type { SessionFlags } from "../connect/destination.ts";
import type { Destination } from "../connect/target.ts";
import type { Session } from "../db/session.ts";
import type { Guard } from "../db/statement.ts";
import type { Emit } from "../output/emitter.ts";
import type { Log } from "../output/log.ts";
import type { Privacy } from "../privacy/privacy.ts";
import { Failure } from "../protocol/errors.ts";
import { advice, flag } from "../protocol/hint.ts";
import { type Access, type Options, type Permission, permissionFor } from "../protocol/options.ts";
import type { Outlet } from "./outlet.ts";
import type { Origin } from "./request.ts";

/** What a command that uses no database knows besides its inputs. */
export interface LocalContext extends Origin {
  /** The connection flags, as they were given. */
  readonly flags: SessionFlags;
  readonly signal?: AbortSignal;
  /** Writes a frame ahead of the terminal one. */
  readonly emit: Emit;
}

/** Everything that an executor knows besides its inputs. */
export interface Context extends LocalContext {
  readonly log?: Log;
  readonly sessionName: string;
  readonly session: Session;
  /** The session on the read connection, if the destination has one. */
  readonly readSession?: Session;
  readonly destination: Destination;
  /** Present under privacy rules. */
  readonly privacy?: Privacy;
  /** The profile's own ceiling. `destination.ceiling` is that of afpsql-readonly too. */
  readonly profileCeiling?: Access;
  readonly options: Options;
  /** Set by an executor whose rows are not to come in frames. */
  readonly outlet?: Outlet;
  /** Set by an executor that runs more statements after this one, in other transactions. */
  readonly isFollowed?: boolean;
  /** The request itself names its permission, rather than taking the front end's. */
  readonly isPermissionAsked: boolean;
  /** The request has a write permission, but its front end runs it as a read. */
  readonly isWriteWithheld?: boolean;
  /** The options that someone chose, without the built-in defaults. */
  readonly chosen: Partial<Options>;
  /** The request's access, timeouts and cancel signal. */
  readonly guard: Guard & { readonly access: Access };
}

export function writePermission({ session }: Context): Permission {
  return permissionFor(session.target.transport, "write");
}

export const READ_ONLY_HINT =
  'A profile writes only if the user gives it max_permission = "write". afpsql-readonly never writes, nor does a profile that a pipe names after starting under a restricted one.';

/** `what` completes "… needs a write permission". */
export function requireWrite(context: Context, what: string): void {
  if (context.guard.access === "write") return;
  // In these two cases, a permission would not help.
  const { transaction } = context.session;
  if (transaction?.lostBecause) throw transaction.lostError();
  if (context.isWriteWithheld) throw new Failure("write_refused", `${what} can't be run as a read`);
  const isBarred = context.destination.ceiling === "read";
  throw new Failure("invalid_request", `${what} needs a write permission`, {
    hint: isBarred
      ? `This connection is limited to reading. ${READ_ONLY_HINT}`
      : advice`Add ${flag("permission", writePermission(context))}.`,
  });
}
