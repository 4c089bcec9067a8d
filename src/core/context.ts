import type { Destination } from "../connect/target.ts";
import type { Session } from "../db/session.ts";
import type { Guard } from "../db/statement.ts";
import type { Emit } from "../output/emitter.ts";
import { Failure } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import { type Access, type Options, type Permission, permissionFor } from "../protocol/options.ts";

/** Everything that an executor knows besides its request. */
export interface Context {
  readonly sessionName: string;
  readonly session: Session;
  /** The session on the read connection, if the destination has one. */
  readonly readSession?: Session;
  readonly destination: Destination;
  /** The profile's own ceiling. `destination.ceiling` is that of afpsql-readonly too. */
  readonly profileCeiling?: Access;
  readonly options: Options;
  /** The options that someone chose, without the built-in defaults. */
  readonly chosen: Partial<Options>;
  /** The request's access, timeouts and cancel signal. */
  readonly guard: Guard & { readonly access: Access };
  /** Writes a frame ahead of the terminal one. */
  readonly emit: Emit;
}

/** Each executor returns its request's terminal frame, or throws a Failure or a SqlError. */
export type Executors<R extends { readonly code: string }> = {
  readonly [Code in R["code"]]: (request: R & { readonly code: Code }, context: Context) => Promise<Frame>;
};

export function writePermission({ session }: Context): Permission {
  return permissionFor(session.target.transport, "write");
}

/** `what` completes "… needs a write permission". */
export function requireWrite(context: Context, what: string): void {
  if (context.guard.access === "write") return;
  const isBarred = context.destination.ceiling === "read";
  throw new Failure("invalid_request", `${what} needs a write permission`, {
    hint: isBarred ? "This connection is limited to reading." : `Use the permission "${writePermission(context)}".`,
  });
}
